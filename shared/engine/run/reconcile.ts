import type { Context } from "../../api/context.ts";
import type { RunResult } from "../../events/result.ts";
import { describeId } from "../../record/ids.ts";
import { eligibility, hasFinalizer } from "../../record/record.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { Cluster, OpenCluster } from "../cluster/cluster.ts";
import { dryCluster } from "../cluster/dry.ts";
import { ownershipFields } from "../dependents/ownership.ts";
import { trackObjects } from "../inventory/inputs.ts";
import { Inventory, type Run } from "../inventory/inventory.ts";
import { prune } from "../inventory/prune.ts";
import { recordDoubts, takeInventory } from "../inventory/scan.ts";
import { Outcome } from "../outcome.ts";
import { commit } from "../primary/commit.ts";
import { sendEvents } from "../primary/events.ts";
import { IntentLog } from "../primary/intents.ts";
import { PrimaryGone } from "../primary/primary.ts";
import { type Problem, Waiting } from "../problems.ts";
import { type Snapshot, snapshotOf } from "../snapshot.ts";
import { Calls } from "./calls.ts";
import { cleanUp } from "./cleanup.ts";
import { authorsCopy, contextOf, report } from "./context.ts";
import { type Execution, itemTypes } from "./effects.ts";
import { handledByNewer, hold } from "./gate.ts";
import { type Supervision, Supervisor } from "./supervise.ts";

/** What the runs of one process share. */
export interface Environment {
  open: OpenCluster;
  log: Logger;
}

type Ending = Pick<RunResult, "outcome" | "reason" | "message" | "code" | "stack">;

function endingOf(problem: Problem | undefined, otherwise: Ending["outcome"]): Ending {
  if (!problem) return { outcome: otherwise };
  const { state, reason, message, code, stack } = problem;
  return { outcome: state, reason, message, code, stack };
}

export function runOf(snapshot: Snapshot, cluster: Cluster, log: Logger, signal: AbortSignal): Run {
  const { reconciler, namespace, name } = snapshot.trigger;
  let masked: Logger | undefined;
  return {
    snapshot,
    cluster,
    inventory: new Inventory(snapshot),
    outcome: new Outcome(cluster.masker),
    signal,
    log: () => (masked ??= cluster.masker.logger(log.child({ reconciler, namespace, name }))),
  };
}

const executionOf = (run: Run, supervisor: Supervisor): Execution => ({
  run,
  calls: new Calls(run, supervisor),
  intents: new IntentLog(run),
});

/** Calls the author's function. Returns when it, and every call that it made, has ended. */
function callFunction({ run: { snapshot }, calls, intents }: Execution, ctx: Context): Promise<void> {
  return calls.finish(async () => {
    const { reconciler } = snapshot;
    const primary = authorsCopy(snapshot);
    if (reconciler.finalize) intents.holdFinalizer();
    // The first object in another cluster needs an intent too, and one write can carry both.
    if (!reconciler.declared.clusters) await intents.finalizer();
    try {
      await reconciler.reconcile(primary, ctx);
    } finally {
      await intents.finalizer();
    }
  });
}

/** Under a minimum version, dependents with no mark are an unknown operator's work. A trial run finds them. */
async function findUnknownWork(run: Run, supervisor: Supervisor): Promise<Waiting | undefined> {
  const { snapshot, cluster } = run;
  if (!snapshot.reconciler.version?.minimum || snapshot.record?.by) return undefined;
  const trial = executionOf(
    runOf(snapshot, dryCluster(cluster.reader)(snapshot), run.log(), run.signal),
    supervisor,
  );
  await callFunction(trial, contextOf(trial));
  const { unmarked } = trial.run.inventory;
  if (!unmarked) return undefined;
  trackObjects(run, unmarked.target, ownershipFields, [unmarked.live]);
  const message = `No operator version is recorded, and ${describeId(unmarked.target.id)} exists without our mark. Delete it, or apply it with the adopt option.`;
  return new Waiting("UnknownOperatorVersion", message);
}

/** The steps of a run, in their order: gates, inventory, the author's function, pruning, commit. */
async function execute(execution: Execution, supervisor: Supervisor): Promise<Ending> {
  const { run, calls, intents } = execution;
  const { snapshot, outcome } = run;
  const work = eligibility(snapshot.reconciler.declared, snapshot.primary, snapshot.stored);
  if (work === "deleting") return { outcome: "skipped", reason: "Deleting" };
  if (work === "notSelected") return { outcome: "skipped", reason: "NotSelected", code: work };

  const newer = handledByNewer(snapshot);
  if (newer) {
    outcome.addEvent({ type: "Warning", reason: "NewerOperator", message: newer });
    await sendEvents(run);
    return { outcome: "skipped", reason: "NewerOperator", message: newer };
  }
  const held = hold(snapshot);
  if (held) {
    outcome.fail(outcome.root, held);
    return { ...endingOf(await commit(run, intents, { held: true }), "skipped"), outcome: "skipped" };
  }
  if (work === "cleanUp") return endingOf(await cleanUp(execution), "finalized");

  const ctx = contextOf(execution);
  await takeInventory(run);
  const unknown = await findUnknownWork(run, supervisor);
  if (unknown) outcome.fail(outcome.root, unknown);
  else await callFunction(execution, ctx);
  if (!run.signal.aborted) await calls.settle(prune(run, itemTypes));
  await recordDoubts(run);
  report(run, ctx);
  return endingOf(await commit(run, intents, { unversioned: unknown !== undefined }), "ready");
}

/** One whole run on a primary that has been read. Rejects only if its outcome could not be recorded. */
export async function reconcile(
  snapshot: Snapshot,
  environment: Environment,
  supervision: Supervision = {},
): Promise<{ result: RunResult; run: Run }> {
  const { reconciler, trigger, primary } = snapshot;
  const cluster = environment.open(snapshot);
  const supervisor = new Supervisor(snapshot, cluster, supervision);
  const run = runOf(snapshot, cluster, environment.log, supervisor.signal);
  const execution = executionOf(run, supervisor);
  let ending: Ending;
  let cleanup: RunResult | undefined;
  supervisor.start();
  try {
    ending = await execute(execution, supervisor);
  } catch (error) {
    if (!(error instanceof PrimaryGone)) throw error;
    ending = { outcome: "skipped", reason: error.reason };
    // The API server lets a delete through that it began before our finalizer landed. No event will bring
    // that primary back, so the run that added the finalizer has to clean up at once.
    const { latest } = execution.intents.writer;
    if (!hasFinalizer(reconciler.name, primary) && hasFinalizer(reconciler.name, latest)) {
      const deleted = {
        ...latest,
        metadata: { ...latest.metadata, deletionTimestamp: new Date().toISOString() },
      };
      cleanup = (await reconcile(snapshotOf(reconciler, trigger, deleted), environment, supervision)).result;
    }
  } finally {
    supervisor.end();
  }
  const { masker } = cluster;
  const result = {
    trigger,
    ...ending,
    message: ending.message && masker.message(ending.message),
    stack: ending.stack && masker.hide(ending.stack),
    changes: masker.hideIn([...cluster.changes, ...(cleanup?.changes ?? [])]),
    durationMs: Date.now() - snapshot.startedAt,
  };
  return { result, run };
}
