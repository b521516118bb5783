import { signatureOf } from "../../record/content.ts";
import { targetOf } from "../../record/ids.ts";
import { graceMs } from "./calls.ts";
import { Failure, Waiting } from "./problems.ts";
import type { HandleOptions } from "../../events/result.ts";
import type { Run } from "./run.ts";

export type Supervision = HandleOptions;

const stallMs = 1000;
/** Kept back from a caller's deadline, to let calls settle and to write the status. */
const reserveMs = graceMs + 2000;

/** Stops a run at its deadline, or when it is stuck and its primary has changed. Returns how to let go. */
export function supervise(run: Run, { deadline = Infinity, signal, onStall }: Supervision): () => void {
  const { stop, reconciler, startedAt } = run;
  const left = deadline - startedAt;
  run.deadline = startedAt + Math.min(reconciler.timeoutMs, Math.max(left - reserveMs, left / 2));
  const timers = new Set<NodeJS.Timeout>();
  const after = (ms: number, step: () => unknown) => !run.ended && timers.add(setTimeout(step, ms));

  after(run.deadline - Date.now(), () => {
    const seconds = Math.round((run.deadline - startedAt) / 1000);
    const timeout = new Failure(
      "Timeout",
      `The run was stopped after ${seconds} s. Find what hangs, or raise "timeout".`,
    );
    stop.abort(timeout);
    after(graceMs / 2, () => run.cutOff(timeout));
    after(reserveMs, () => run.cutOff(timeout));
  });

  let stalls = 0;
  async function check(): Promise<void> {
    if (!run.awaitsServer && Date.now() - run.lastProgress >= stallMs * 0.9) {
      if (stalls++ === 0) onStall?.();
      const target = targetOf(reconciler.for, run.primary.metadata);
      const latest = await run.environment.view.get(target, {}).catch(() => run.primary);
      if (!latest || signatureOf(reconciler.declared.ownStatus, latest) !== run.seen) {
        return stop.abort(
          new Waiting("Superseded", "The object changed while the run was stuck. A new run follows."),
        );
      }
    }
    after(stalls < 30 ? stallMs : stallMs * 5, check);
  }
  if (!run.dry) after(stallMs, check);

  const interrupt = () =>
    stop.abort(new Failure("Interrupted", "The run was interrupted, and will be repeated."));
  if (signal?.aborted) interrupt();
  signal?.addEventListener("abort", interrupt);
  return () => {
    run.ended = true;
    timers.forEach(clearTimeout);
    signal?.removeEventListener("abort", interrupt);
  };
}
