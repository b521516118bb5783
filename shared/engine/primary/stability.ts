import type { RunRecord } from "../../record/record.ts";
import { churnThreshold } from "../../record/timers.ts";
import type { Run } from "../inventory/inventory.ts";
import type { Instability } from "../outcome.ts";
import type { Problem } from "../problems.ts";

// Explains why a primary does not settle. It is the watcher that slows its runs down.

/** While it is contested, a primary looks again this often, so that the condition goes when the fight ends. */
const contestedPollMs = 120_000;
const maxChurn = 9;

/** Whether to read a dependent before updating it, so as to name the fields that change. */
export const wantsExplanation = ({ snapshot }: Run): boolean => (snapshot.record?.churn ?? 0) > 1;

/** Notes an update that repairs a recurring drift, or that nothing but a clock or chance explains. */
export function noteUpdate(run: Run, { drifted, describe }: { drifted: boolean; describe(): string }): void {
  const { record, signature, trigger, reconciler } = run.snapshot;
  const sameRun = record?.seen === signature && record.by === reconciler.version?.current;
  if (drifted && trigger.hint?.contested) {
    run.outcome.noteInstability({ cause: "contested", description: describe() });
    run.outcome.recheckEvery(contestedPollMs);
  } else if (
    !drifted &&
    sameRun &&
    !run.inventory.inputChanged &&
    trigger.cause !== "timer" &&
    trigger.cause !== "reload"
  ) {
    run.outcome.noteInstability({ cause: "output", description: describe() });
  }
}

const described = ({ outcome }: Run, wanted: Instability["cause"]) =>
  outcome.instabilities
    .flatMap(({ cause, description }) => (cause === wanted ? description : []))
    .sort()
    .join("; ");

/** How many runs in a row have changed their output with no input changed. */
export const nextChurn = (run: Run): number | undefined =>
  described(run, "output") ? Math.min((run.snapshot.record?.churn ?? 0) + 1, maxChurn) : undefined;

/** The reason and message of the `Unstable` condition, if it holds. */
export function instability(
  run: Run,
  { churn = 0 }: RunRecord,
): Pick<Problem, "reason" | "message"> | undefined {
  const [contested, output] = [described(run, "contested"), described(run, "output")];
  if (contested) {
    const message = `Something else keeps changing ${contested}. Repairs are slowed down. Leave the field out, or use the ignore option.`;
    return { reason: "FieldContested", message };
  }
  if (churn < churnThreshold || !output) return undefined;
  const message = `Each run asks for different content in ${output}. Runs are slowed down. Keep times and random values out of it, or use createOnly.`;
  return { reason: "OutputChanges", message };
}
