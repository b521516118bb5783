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

/**
 * Follows the promises that the author's code makes, to tell whether it has left work running. Such work
 * always hangs on a promise that was made from nothing: an async function's, or one from `new Promise`.
 */
export class Branches {
  /** Each such promise, and whether anything awaits it. */
  readonly #roots = new Map<Promise<unknown>, boolean>();

  constructor() {
    if (!hooked) hookPromises();
  }

  readonly onPromise: Frame["onPromise"] = (promise, parent) => {
    if (!parent && this.#roots.size < mostFollowed) this.#roots.set(promise, false);
    if (!parent || this.#roots.get(parent) !== false) return undefined;
    this.#roots.set(parent, true);
    return () => void this.#roots.set(parent, false);
  };

  /**
   * Resolves when the branches that nothing awaits have ended, and passes on what they throw. With `all` it
   * waits for any work, such as the loser of a `Promise.race`.
   */
  async ended(all: boolean, onError: (error: unknown) => void): Promise<void> {
    for (;;) {
      const open = [...this.#roots].filter(([, awaited]) => all || !awaited);
      if (open.length === 0) return;
      for (const [promise] of open) this.#roots.delete(promise);
      await Promise.all(
        open.map(([promise, awaited]) => promise.catch((error) => awaited || onError(error))),
      );
    }
  }
}
