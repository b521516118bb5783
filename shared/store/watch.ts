import type { Kube, ListOptions as Query } from "../kube/client.ts";
import { hasCode, UnreachableError } from "../kube/errors.ts";
import { apiVersionOf, type Kind, type KubeObject, refKey } from "../kube/object.ts";
import { pause, watch } from "../kube/watch.ts";
import { typedError } from "./errors.ts";
import type { Known, WatchOptions } from "./options.ts";

export type WatchEvent<T> =
  | { type: "ADDED" | "MODIFIED"; object: T }
  /** It is gone, or no longer matches. If that happened in a gap, only its identity is left. */
  | { type: "DELETED"; object: KubeObject & Partial<T> };

/** The version to resume from has expired. Forget what you hold: the objects that exist follow. */
export interface Reset {
  type: "RESET";
  object?: undefined;
}

export interface Watch<Event> extends AsyncIterable<Event> {
  /** Where a later watch can resume, once the last event has been handled. Unset during the first listing. */
  readonly resourceVersion: string | undefined;
}

interface Source<T> {
  kube: Kube;
  kind: Kind;
  stored: Kind;
  query: Query;
  closed: AbortSignal;
  decode(object: KubeObject): T;
}

/** Follows a collection for good. After a gap it lists again, and reports the difference. */
export class Follower<T> implements Watch<WatchEvent<T> | Reset> {
  resourceVersion: string | undefined;
  readonly #source: Source<T>;
  readonly #options: WatchOptions;
  /** What the caller holds. Unknown when resuming from a version alone. */
  #held?: Map<string, Known["metadata"]>;

  constructor(source: Source<T>, options: WatchOptions) {
    this.#source = source;
    this.#options = options;
    this.resourceVersion = options.resourceVersion;
    if (options.known || !options.resourceVersion) this.#held = new Map();
    for (const object of options.known ?? []) this.#hold(object);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<WatchEvent<T> | Reset> {
    const { query, closed, stored } = this.#source;
    const signal = AbortSignal.any(query.signal ? [query.signal, closed] : [closed]);
    let mustList = !this.resourceVersion;
    for (let failures = 0; !signal.aborted; await pause(failures++, signal)) {
      try {
        for await (const event of this.#events(mustList, signal)) {
          if (signal.aborted) return;
          failures = 0;
          yield event;
        }
      } catch (error) {
        if (signal.aborted) return;
        // After a gap, an outage or a failed listing, a new listing shows what has changed.
        if (!(error instanceof UnreachableError) && !hasCode(error, 410, 429, 500, 502, 503, 504)) {
          throw typedError(error, stored);
        }
        this.#options.onError?.(error);
        mustList = true;
      }
    }
  }

  async *#events(mustList: boolean, signal: AbortSignal): AsyncGenerator<WatchEvent<T> | Reset> {
    const { kube, stored, query, decode } = this.#source;
    const { renewSeconds, onError } = this.#options;
    if (mustList) yield* this.#differences(signal);
    const onHealth = (error: unknown) => error && onError?.(error);
    const changes = watch(kube, stored, this.resourceVersion ?? "", {
      ...query,
      signal,
      renewSeconds,
      onHealth,
      stale: !mustList,
      throwOnOutage: this.#held !== undefined,
    });
    for await (const { type, object } of changes) {
      if (signal.aborted) return;
      this.resourceVersion = object.metadata.resourceVersion;
      if (type === "BOOKMARK") continue;
      if (type === "DELETED") this.#held?.delete(refKey(object.metadata));
      else this.#hold(object);
      yield { type, object: decode(object) } as WatchEvent<T>;
    }
  }

  async *#differences(signal: AbortSignal): AsyncGenerator<WatchEvent<T> | Reset> {
    const { kube, kind, stored, query, decode } = this.#source;
    if (!this.#held) {
      this.#held = new Map();
      yield { type: "RESET" };
    }
    const held = this.#held;
    const deleted = (metadata: Known["metadata"]) => {
      held.delete(refKey(metadata));
      const object = { apiVersion: apiVersionOf(kind), kind: kind.kind, metadata };
      return { type: "DELETED", object } as WatchEvent<T>;
    };
    const missing = new Map(held);
    let version: string | undefined;
    for await (const page of kube.pages(stored, { ...query, signal })) {
      version = page.resourceVersion;
      for (const object of page.items) {
        const key = refKey(object.metadata);
        const old = missing.get(key);
        missing.delete(key);
        const isSame = old?.uid === object.metadata.uid;
        if (isSame && old.resourceVersion === object.metadata.resourceVersion) continue;
        if (old && !isSame) yield deleted(old);
        this.#hold(object);
        yield { type: isSame ? "MODIFIED" : "ADDED", object: decode(object) };
      }
    }
    for (const metadata of missing.values()) yield deleted(metadata);
    this.resourceVersion = version;
    this.#options.onSynced?.();
  }

  #hold({ metadata: { name, namespace, uid, resourceVersion } }: Known): void {
    this.#held?.set(refKey({ name, namespace }), { name, namespace, uid, resourceVersion });
  }
}
