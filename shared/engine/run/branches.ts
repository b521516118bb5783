import { createHook } from "node:async_hooks";
import { promiseHooks } from "node:v8";
import { currentFrame, type Frame } from "./scope.ts";

/** Past this many promises in one run, no more are followed. */
const mostFollowed = 100_000;

let hooked = false;
/** How to take back the last promise that counted as awaiting another. */
let latest: { promise: Promise<unknown>; retract(): void } | undefined;

function hookPromises(): void {
  hooked = true;
  promiseHooks.createHook({
    init(promise, parent) {
      const retract = currentFrame()?.onPromise?.(promise, parent);
      latest = retract ? { promise, retract } : undefined;
    },
    before: () => (latest = undefined),
    // `await 1` makes a promise that names the async function's own as its parent, and settles it at once.
    settled: (promise) => promise === latest?.promise && latest.retract(),
  });
}

/** Node's names for work that calls back once: timers, files, child processes, requests, lookups and crypto. */
const callsBackOnce = /^(Timeout|Immediate|FSREQCALLBACK|PROCESSWRAP|QUERYWRAP|\w+REQUEST|\w+REQWRAP)$/;

/** Calls `follow` with each such piece of work that starts, until the hook is disabled. */
function hookCallbacks(follow: (start: () => Promise<void>, resource: object) => void) {
  const ends = new Map<number, () => void>();
  return createHook({
    init(id, type, _trigger, resource) {
      if (callsBackOnce.test(type)) follow(() => new Promise((end) => ends.set(id, end)), resource);
    },
    destroy: (id) => ends.get(id)?.(),
  }).enable();
}

/**
 * Follows the promises that the author's code makes, to tell whether it has left work running. An unawaited
 * async function shows in a promise that has no parent and that nothing awaits.
 */
export class Branches {
  /** Each promise that is followed, and whether anything awaits it. */
  readonly #promises = new Map<Promise<unknown>, boolean>();
  /** Work that will call back. A timer that does not keep the process alive is a library's own. */
  readonly #callbacks = new Map<Promise<unknown>, { hasRef?(): boolean }>();
  readonly #thorough: boolean;
  #hook?: { disable(): void };
  #stopped = false;

  /** `thorough` also follows callbacks and `then` chains. That slows the whole process down while it lasts. */
  constructor({ thorough }: { thorough: boolean }) {
    this.#thorough = thorough;
  }

  start(): void {
    if (!hooked) hookPromises();
    if (!this.#thorough) return;
    this.#hook = hookCallbacks((start, resource) => {
      if (currentFrame()?.onPromise === this.onPromise) this.#callbacks.set(start(), resource);
    });
  }

  readonly onPromise: Frame["onPromise"] = (promise, parent) => {
    const promises = this.#promises;
    if (this.#stopped) return undefined;
    if ((!parent || this.#hook) && promises.size < mostFollowed) promises.set(promise, Boolean(parent));
    if (!parent || promises.get(parent) !== false) return undefined;
    promises.set(parent, true);
    return () => void promises.set(parent, false);
  };

  /**
   * Resolves when the branches that nothing awaits have ended, and passes on what they throw. With `all` it
   * waits for any work, such as the loser of a `Promise.race`.
   */
  async ended(all: boolean, onError: (error: unknown) => void): Promise<void> {
    for (;;) {
      const counts = (promise: Promise<unknown>, awaited: boolean) => {
        const callback = this.#callbacks.get(promise);
        return callback ? all && callback.hasRef?.() !== false : all || !awaited;
      };
      const open = [...this.#promises].filter(([promise, awaited]) => counts(promise, awaited));
      if (open.length === 0) return;
      for (const [promise] of open) this.#promises.delete(promise);
      await Promise.all(
        open.map(([promise, awaited]) => promise.catch((error) => awaited || onError(error))),
      );
    }
  }

  /** A connection pool that the run has opened goes on making promises in its context. */
  stop(): void {
    this.#stopped = true;
    this.#hook?.disable();
    this.#promises.clear();
    this.#callbacks.clear();
  }
}
