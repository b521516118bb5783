import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { OplessError } from "../../kube/errors.ts";
import type { Run } from "../inventory/inventory.ts";
import type { Scope } from "../outcome.ts";
import { currentScope } from "./scope.ts";
import { graceMs, type Supervisor } from "./supervise.ts";

/** The calls that the author's function has made, so that none outlives the run. */
export class Calls {
  readonly #run: Run;
  readonly #supervisor: Supervisor;
  readonly #open = new Map<Promise<unknown>, "effect" | "scope">();
  #closed = false;

  constructor(run: Run, supervisor: Supervisor) {
    this.#run = run;
    this.#supervisor = supervisor;
  }

  /** The scope of the caller. Throws if the run is over. */
  scope(): Scope {
    this.#run.signal.throwIfAborted();
    if (this.#closed) throw new OplessError("This run has ended. Await every ctx call before returning.");
    return currentScope(this.#run);
  }

  /** An error marks the caller's scope as incomplete, whether or not the author catches it. */
  start<T>(work: (scope: Scope) => Promise<T>, type: "effect" | "scope" = "effect"): Promise<T> {
    const result = (async () => work(this.scope()))();
    const scope = currentScope(this.#run);
    const settled = result
      .catch((error) => !this.#closed && this.#run.outcome.fail(scope, error))
      .then(() => {
        this.#open.delete(settled);
        this.#supervisor.progressed();
      });
    this.#open.set(settled, type);
    return result;
  }

  /** Runs the author's function, and then lets every branch that it started come to its end. */
  async finish(describe: () => unknown): Promise<void> {
    const { outcome, signal } = this.#run;
    const body = async () => {
      try {
        outcome.root.finish(await describe());
      } catch (error) {
        if (!this.#closed) outcome.fail(outcome.root, error);
      }
      // A branch beside a failed one may be between two calls.
      if (!outcome.root.complete) await setImmediate();
      await this.#drain();
    };
    // What a stopped function would have asked for next is unknown, so nothing may be pruned.
    if (!(await this.#untilStopped(body(), () => this.#drain()))) outcome.failAll(signal.reason);
    this.#closed = true;
  }

  /** Waits for work of the engine's own, which may call an external resource that hangs. */
  async settle(work: Promise<void>): Promise<void> {
    const { outcome, signal } = this.#run;
    if (!(await this.#untilStopped(work, () => work))) outcome.note(outcome.root, signal.reason);
  }

  /** Whether `work` ended before the run was stopped. If not, effects have until the deadline to settle. */
  async #untilStopped(work: Promise<void>, effects: () => Promise<void>): Promise<boolean> {
    const { signal, deadline } = this.#supervisor;
    const stopped = new Promise<void>((resolve) => signal.addEventListener("abort", () => resolve()));
    if (!signal.aborted) await Promise.race([work, stopped]);
    if (!signal.aborted) return true;
    work.catch(() => {});
    await Promise.race([effects(), sleep(Math.max(deadline - Date.now(), 0) + graceMs, 0, { ref: false })]);
    return false;
  }

  async #drain(): Promise<void> {
    for (;;) {
      // Once the run is stopped, a scope is only the author's code, which can have no further effect.
      const open = [...this.#open].filter(([, type]) => !this.#run.signal.aborted || type === "effect");
      if (open.length === 0) return;
      await Promise.all(open.map(([settled]) => settled));
      await setImmediate();
    }
  }
}
