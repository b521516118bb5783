import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { OplessError } from "../../kube/errors.ts";
import type { Run } from "./run.ts";
import { currentScope, type Scope } from "./scope.ts";

/** How long a stopped run waits for calls that ignore their signal. */
export const graceMs = 1000;

/** The calls that the author's function has made, so that none outlives the run. */
export class Calls {
  readonly #run: Run;
  readonly #open = new Map<Promise<unknown>, "effect" | "scope">();
  #closed = false;

  constructor(run: Run) {
    this.#run = run;
  }

  /** The scope of the caller. Throws if the run is over. */
  scope(): Scope {
    this.#run.stop.signal.throwIfAborted();
    if (this.#closed) throw new OplessError("This run has ended. Await every ctx call before returning.");
    return currentScope(this.#run.root);
  }

  /** An error marks the caller's scope as incomplete, whether or not the author catches it. */
  start<T>(work: (scope: Scope) => Promise<T>, holds: "effect" | "scope" = "effect"): Promise<T> {
    const run = this.#run;
    const result = (async () => work(this.scope()))();
    const scope = currentScope(run.root);
    const settled = result
      .catch((error) => !this.#closed && run.fail(scope, error))
      .then(() => {
        this.#open.delete(settled);
        run.lastProgress = Date.now();
      });
    this.#open.set(settled, holds);
    return result;
  }

  /** Runs the author's function, and then lets every branch that it started come to its end. */
  async finish(describe: () => unknown): Promise<void> {
    const run = this.#run;
    const body = async () => {
      try {
        await describe();
        run.root.returned = true;
      } catch (error) {
        if (!this.#closed) run.fail(run.root, error);
      }
      // A branch beside a failed one may be between two calls.
      if (!run.root.complete) await setImmediate();
      await this.#drain();
    };
    if (!(await this.#untilStopped(body(), () => this.#drain()))) {
      // What the function would have asked for next is unknown, so nothing may be pruned.
      for (const scope of run.scopes.values()) scope.broken = true;
    }
    this.#closed = true;
  }

  /** Waits for work of the engine's own, which may call an external resource that hangs. */
  async settle(work: Promise<void>): Promise<void> {
    await this.#untilStopped(work, () => work);
  }

  /** Whether `work` ended before the run was stopped. If not, effects have until the deadline to settle. */
  async #untilStopped(work: Promise<void>, effects: () => Promise<void>): Promise<boolean> {
    const run = this.#run;
    const { signal } = run.stop;
    const stopped = new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()));
    if (!signal.aborted) await Promise.race([work, stopped]);
    if (!signal.aborted) return true;
    work.catch(() => {});
    const patience = Math.max(run.deadline - Date.now(), 0) + graceMs;
    await Promise.race([effects(), sleep(patience, 0, { ref: false })]);
    run.note(run.root, signal.reason);
    return false;
  }

  async #drain(): Promise<void> {
    for (;;) {
      // Once stopped, a scope is only the author's code, which can have no further effect.
      const { aborted } = this.#run.stop.signal;
      const open = [...this.#open].filter(([, holds]) => !aborted || holds === "effect");
      if (open.length === 0) return;
      await Promise.all(open.map(([settled]) => settled));
      await setImmediate();
    }
  }
}
