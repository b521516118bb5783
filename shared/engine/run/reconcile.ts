import { awaitsCleanup, isSelected } from "../../record/declarations.ts";
import { describeId } from "../../record/ids.ts";
import { guardOf, hasFinalizer } from "../../record/record.ts";
import { cleanUp } from "./cleanup.ts";
import { commit } from "../primary/commit.ts";
import { hold, newerWork } from "./gate.ts";
import { trackObjects } from "../inventory/inputs.ts";
import { distinctEvents, sendEvents } from "../primary/events.ts";
import { refusedView } from "../dependents/ownership.ts";
import { PrimaryGone } from "../primary/primary.ts";
import { type Problem, Waiting } from "./problems.ts";
import { acknowledge, prune } from "../inventory/prune.ts";
import { report } from "../primary/report.ts";
import type { RunResult } from "../../events/result.ts";
import { Run } from "./run.ts";
import { openSession, type Session } from "./session.ts";
import { presentable } from "../primary/status.ts";
import { supervise, type Supervision } from "./supervise.ts";
import { takeStock } from "../inventory/scan.ts";

type Verdict = Pick<RunResult, "outcome" | "reason" | "message" | "stack">;

const verdictOf = (problem: Problem | undefined, otherwise: Verdict["outcome"]): Verdict =>
  problem
    ? { outcome: problem.state, reason: problem.reason, message: problem.message, stack: problem.stack }
    : { outcome: otherwise };

/** Calls the author's function. Returns when it, and every call that it made, has ended. */
function describeDesired({ run, calls, intents, ctx, primary }: Session): Promise<void> {
  return calls.finish(async () => {
    const parsed = primary();
    const { finalize, declared } = run.reconciler;
    if (finalize) intents.holdFinalizer();
    // The first object in another cluster needs an intent too, and one write can carry both.
    if (!declared.clusters) await intents.finalizer();
    try {
      await run.reconciler.reconcile(parsed, ctx);
    } finally {
      await intents.finalizer();
    }
  });
}

/** Under a minimum version, dependents with no mark are an unknown operator's work. A dry run finds them. */
async function unknownWork(run: Run): Promise<Waiting | undefined> {
  if (!run.reconciler.version?.minimum || run.before?.by) return undefined;
  const probe = new Run(run.reconciler, { ...run.environment, dry: true }, run.trigger, run.primary);
  probe.deadline = run.deadline;
  run.stop.signal.addEventListener("abort", () => probe.stop.abort(run.stop.signal.reason));
  await describeDesired(openSession(probe));
  if (!probe.unmarked) return undefined;
  const { target, live } = probe.unmarked;
  trackObjects(run, target, refusedView, [live]);
  return new Waiting(
    "UnknownOperatorVersion",
    `No operator version is recorded, and ${describeId(target.id)} exists without our mark. Delete it, or apply it with the adopt option.`,
  );
}

async function decide(run: Run): Promise<Verdict> {
  const { declared } = run.reconciler;
  const { primary, stored } = run;
  const deleting = primary.metadata.deletionTimestamp !== undefined;
  const leaving = !isSelected(declared, primary);
  if (deleting && !awaitsCleanup(declared, primary)) return { outcome: "skipped", reason: "Deleting" };
  if (leaving && !stored.digest && !guardOf(declared.name, primary))
    return { outcome: "skipped", reason: "NotSelected" };

  const newer = newerWork(run);
  if (newer) {
    run.events.push({ type: "Warning", reason: newer.reason, message: newer.message });
    await sendEvents(run, distinctEvents(run));
    return { outcome: "skipped", reason: newer.reason, message: newer.message };
  }

  const session = openSession(run);
  const { calls, intents, tools } = session;
  const held = hold(run);
  if (held) {
    run.fail(run.root, held);
    return { ...verdictOf(await commit(run, intents, { held: true }), "skipped"), outcome: "skipped" };
  }
  if (deleting || leaving) return verdictOf(await cleanUp(session), "finalized");

  await takeStock(run, intents);
  const unknown = await unknownWork(run);
  if (unknown) run.fail(run.root, unknown);
  else await describeDesired(session);
  if (!run.stop.signal.aborted) await calls.settle(prune(run, intents, tools));
  await acknowledge(run);
  report(session);
  return verdictOf(await commit(run, intents, { unversioned: unknown !== undefined }), "ready");
}

/**
 * The API server lets a delete through that it began before our finalizer landed. No event will bring that
 * primary back, so the run that added the finalizer has to clean up at once.
 */
async function cleanUpAfterVanished(run: Run, supervision: Supervision): Promise<void> {
  const metadata = { ...run.primary.metadata, deletionTimestamp: new Date().toISOString() };
  const last = new Run(run.reconciler, run.environment, run.trigger, { ...run.primary, metadata });
  await reconcile(last, supervision);
  run.changes.push(...last.secrets.hideIn(last.changes));
}

/** One whole run on a primary that has been read. Rejects only if its outcome could not be recorded. */
export async function reconcile(run: Run, supervision: Supervision = {}): Promise<RunResult> {
  const release = supervise(run, supervision);
  const guarded = () => hasFinalizer(run.owner.reconciler, run.primary);
  const guardedBefore = guarded();
  let verdict: Verdict;
  try {
    verdict = await decide(run);
  } catch (error) {
    if (!(error instanceof PrimaryGone)) throw error;
    if (!guardedBefore && guarded()) await cleanUpAfterVanished(run, supervision);
    verdict = { outcome: "skipped", reason: error.reason };
  } finally {
    release();
  }
  return {
    trigger: run.trigger,
    ...verdict,
    message: verdict.message && presentable(run, verdict.message),
    stack: verdict.stack && run.secrets.hide(verdict.stack),
    changes: run.secrets.hideIn(run.changes),
    durationMs: Date.now() - run.startedAt,
  };
}
