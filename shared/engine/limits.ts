/** The stated limits of one run. Each is refused with a message that names it. */
export const limits = {
  /** Dependents, patches and external resources of one primary. */
  items: 5000,
  inputs: 5000,
  /** etcd takes 1.5 MiB for a primary with its record. The rest is left for status fields and conditions. */
  primaryBytes: 1_500_000,
  /** A record in `status`. */
  statusRecordBytes: 1_000_000,
  /** All annotations together may take 256 KiB, of which some is left for the intents. */
  annotationsBytes: 250_000,
  /** A record in an annotation. */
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
