import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { collectionPath, type Kube, type ListOptions, metadataAccept } from "./client.ts";
import { ApiError, hasCode, type Status } from "./errors.ts";
import { parseJson } from "./json.ts";
import type { Kind, KubeObject } from "./object.ts";

export type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED" | "DELETED"; object: T }
  | { type: "BOOKMARK"; object: { metadata: { resourceVersion: string } } };

export interface WatchOptions extends Omit<ListOptions, "limit" | "continue"> {
  signal: AbortSignal;
  /**
   * The server is asked to end each watch after this long, so a connection that stays silent
   * for longer is dead. It bounds how long changes can go unseen.
   */
  renewSeconds?: number;
  /** Told of each failure that will be retried, and with `undefined` of each fresh connection. */
  onHealth?(error: unknown): void;
  /** The version to start from is not from a list just made, so it may be from before a restore of etcd. */
  stale?: boolean;
  /**
   * Throw if the server cannot be reached, for a caller that can list again. It may come back from a restore
   * of etcd and pass our version before we reconnect, and then nothing shows that changes were skipped.
   */
  throwOnOutage?: boolean;
}

/** Waits longer after each failure in a row, up to five seconds. Returns early on abort. */
export function pause(failures: number, signal: AbortSignal): Promise<void> {
  const ms = Math.min(100 * 2 ** failures, 5000) * (1 - Math.random() / 4);
  return sleep(ms, undefined, { signal }).catch(() => {});
}

/**
 * Every change after `resourceVersion`, across disconnects, until the signal aborts.
 * Throws when resuming cannot help: a 410 (list again), a 404, or a refusal such as 403.
 * A server whose etcd was restored to before that version counts as a 410.
 */
export async function* watch<T extends KubeObject>(
  kube: Kube,
  kind: Kind<T>,
  resourceVersion: string,
  options: WatchOptions,
): AsyncGenerator<WatchEvent<T>> {
  const { labelSelector, fieldSelector, namespace, signal, renewSeconds = 60 } = options;
  const silenceMs = renewSeconds * 1250;
  let failures = 0;
  let interrupted = options.stale;
  while (!signal.aborted) {
    const opened = Date.now();
    let connected = false;
    try {
      // The field selector stays, as RBAC may allow only one name.
      if (interrupted)
        await assertReached(kube, kind, resourceVersion, { namespace, fieldSelector, signal, silenceMs });
      const response = await kube.transport.open({
        path: collectionPath(kind, namespace),
        query: {
          watch: true,
          allowWatchBookmarks: true,
          timeoutSeconds: renewSeconds,
          resourceVersion,
          labelSelector,
          fieldSelector,
        },
        accept: options.metadataOnly ? metadataAccept() : undefined,
        silenceMs,
        signal,
      });
      connected = true;
      options.onHealth?.(undefined);
      try {
        for await (const line of linesOf(response)) {
          const event = parseJson<WatchEvent<T> | { type: "ERROR"; object: Status }>(line);
          if (event.type === "ERROR") throw new ApiError(event.object.code ?? 500, event.object);
          resourceVersion = event.object.metadata.resourceVersion;
          failures = 0;
          yield event;
        }
      } finally {
        response.on("error", () => {}).destroy();
      }
      interrupted = Date.now() - opened < renewSeconds * 900;
      // A server that hangs up at once must not be asked in a tight loop.
      if (Date.now() - opened < 500) await pause(failures++, signal);
    } catch (error) {
      if (signal.aborted) return;
      if (hasCode(error, 400, 401, 403, 404, 410, 422) || (options.throwOnOutage && !connected)) throw error;
      interrupted = true;
      options.onHealth?.(error);
      await pause(failures++, signal);
    }
  }
}

/** The server's resource versions have gone back, as they do when etcd is restored from a backup. */
export class RewoundError extends ApiError {
  constructor(from: string, to: string) {
    const message = `The cluster went back from resource version ${from} to ${to}, as after a restore of etcd.`;
    super(410, { code: 410, reason: "Expired", message });
  }
}

/** The server accepts a watch from a version that it has not reached, and is silent until it gets there. */
async function assertReached(kube: Kube, kind: Kind, version: string, options: ListOptions): Promise<void> {
  const page = await kube.page(kind, { ...options, limit: 1, metadataOnly: true });
  if (isOlder(page.resourceVersion, version)) throw new RewoundError(version, page.resourceVersion);
}

/** Reads no further ahead than its caller. `readline` would hold up to 1,024 objects. */
async function* linesOf(stream: Readable): AsyncGenerator<string> {
  let unfinished = "";
  for await (const chunk of stream.setEncoding("utf8") as AsyncIterable<string>) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    yield* lines;
  }
}

/** Whether `version` is older than `other`. Both must come from one kind in one cluster. */
export const isOlder = (version: string, other: string): boolean =>
  version.length === other.length ? version < other : version.length < other.length;
