/** The stated limits of one run. Each is refused with a message that names it. */
export const limits = {
  /** Dependents, patches and external resources of one primary. */
  items: 5000,
  inputs: 5000,
  /** A record in `status`. etcd takes 1.5 MiB for the whole object. */
  statusRecordBytes: 1_000_000,
  /** A record in an annotation. All annotations together may take 256 KiB. */
  annotationRecordBytes: 200_000,
  /** Of a desired object. The API server takes no request over 3 MiB. */
  objectBytes: 3 * 1024 * 1024,
  nesting: 100,
  messageLength: 2000,
  /** API requests that one run has in flight. */
  requests: 32,
  /** The same for all runs of a process, in the home cluster. */
  requestsOfAllRuns: 80,
} as const;
