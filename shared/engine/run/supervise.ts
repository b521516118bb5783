import { setMaxListeners } from "node:events";
import type { HandleOptions } from "../../events/result.ts";
import type { KubeObject } from "../../kube/object.ts";
import { signatureOf } from "../../record/content.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { Failure, Waiting } from "../problems.ts";
import type { Snapshot } from "../snapshot.ts";

export interface Supervision extends HandleOptions {
  /** Reads the primary again. With it, a run that is stuck is stopped when its primary changes. */
  readPrimary?(): Promise<KubeObject | undefined>;
}

/** How long a stopped run waits for calls that ignore their signal. */
export const graceMs = 1000;
const stallMs = 1000;
/** Kept back from a caller's deadline, to let calls settle and to write the status. */
const reserveMs = graceMs + 2000;
/** Waiting for another cluster counts as stuck after this long, so that it keeps no slot from others. */
const remotePatienceMs = 3000;

/** Stops a run at its deadline, at its caller's wish, or when it is stuck and its primary has changed. */
export class Supervisor {
  /** When the run is stopped, in epoch milliseconds. */
  readonly deadline: number;
  readonly #stop = new AbortController();
  readonly signal: AbortSignal = this.#stop.signal;
  readonly #snapshot: Snapshot;
  readonly #cluster: Cluster;
  readonly #options: Supervision;
  readonly #timers = new Set<NodeJS.Timeout>();
  readonly #interrupt = () =>
    this.#stop.abort(new Failure("Interrupted", "The run was interrupted, and will be repeated."));
  #lastCall: number;
  #stalls = 0;
  #ended = false;

  constructor(snapshot: Snapshot, cluster: Cluster, options: Supervision) {
    const { startedAt, reconciler } = snapshot;
    const left = (options.deadline ?? Infinity) - startedAt;
    [this.#snapshot, this.#cluster, this.#options, this.#lastCall] = [snapshot, cluster, options, startedAt];
    this.deadline = startedAt + Math.min(reconciler.timeoutMs, Math.max(left - reserveMs, left / 2));
    setMaxListeners(0, this.signal);
  }

  start(): void {
    const { signal, readPrimary } = this.#options;
    this.#after(this.deadline - Date.now(), () => this.#timeOut());
    if (readPrimary) this.#after(stallMs, () => this.#checkProgress());
    if (signal?.aborted) this.#interrupt();
    signal?.addEventListener("abort", this.#interrupt);
  }

  /** One of the function's calls has ended. */
  progressed(): void {
    this.#lastCall = Date.now();
  }

  end(): void {
    this.#ended = true;
    this.#timers.forEach(clearTimeout);
    this.#options.signal?.removeEventListener("abort", this.#interrupt);
    this.#cluster.close(this.signal.reason);
  }

  #after(ms: number, step: () => unknown): void {
    if (!this.#ended) this.#timers.add(setTimeout(step, ms));
  }

  #timeOut(): void {
    const seconds = Math.round((this.deadline - this.#snapshot.startedAt) / 1000);
    const message = `The run was stopped after ${seconds} s. Find what hangs, or raise "timeout".`;
    const timeout = new Failure("Timeout", message, { code: "timeout" });
    this.#stop.abort(timeout);
    for (const ms of [graceMs / 2, reserveMs]) this.#after(ms, () => this.#cluster.cutOff(timeout));
  }

  async #checkProgress(): Promise<void> {
    const { reconciler, primary, signature } = this.#snapshot;
    const { inFlight, atHome, lastReply } = this.#cluster.activity;
    const idleMs = Date.now() - Math.max(lastReply, this.#lastCall);
    const awaitsServer = (idleMs < remotePatienceMs ? inFlight : atHome) > 0;
    if (!awaitsServer && idleMs >= stallMs * 0.9) {
      if (this.#stalls++ === 0) this.#options.onStall?.();
      const latest = await this.#options.readPrimary?.().catch(() => primary);
      if (!latest || signatureOf(reconciler.declared.ownStatus, latest) !== signature) {
        const message = "The object changed while the run was stuck. A new run follows.";
        return this.#stop.abort(new Waiting("Superseded", message));
      }
    }
    this.#after(this.#stalls < 30 ? stallMs : stallMs * 5, () => this.#checkProgress());
  }
}
