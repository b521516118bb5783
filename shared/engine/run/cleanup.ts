import type { FinalizeContext } from "../../api/context.ts";
import { digest } from "../../record/hash.ts";
import { describeId } from "../../record/ids.ts";
import { orphan } from "../dependents/ownership.ts";
import type { Run } from "../inventory/inventory.ts";
import { prune } from "../inventory/prune.ts";
import { absentIfRemoved, recordDoubts, scanAll } from "../inventory/scan.ts";
import { recall } from "../inventory/targets.ts";
import { commit, withdraw } from "../primary/commit.ts";
import { isOrphaning } from "../primary/orphan-marker.ts";
import { explained, type Problem } from "../problems.ts";
import { authorsCopy, contextOf, report } from "./context.ts";
import { type Execution, itemTypes } from "./effects.ts";

/** Steps of a cleanup that later runs must not repeat or forget. They are recorded as actions. */
const steps = { finalized: digest("finalized"), orphaned: digest("orphaned") };

async function orphanAll(run: Run): Promise<void> {
  const { inventory, outcome } = run;
  const targets = [...inventory.items.values()].flatMap(
    ({ id, type }) => (!type && recall(run, "owns", id)) || [],
  );
  const orphanings = targets.map((target) =>
    orphan(run, target)
      .catch(absentIfRemoved)
      .catch((error) =>
        outcome.note(outcome.root, explained(`release ${describeId(target.id)}`, error), target.cluster),
      ),
  );
  await Promise.all(orphanings);
}

/** Cleans up after a primary that is being deleted or has left the selector. Returns what holds that up. */
export async function cleanUp(execution: Execution): Promise<Problem | undefined> {
  const { run, calls, intents } = execution;
  const { snapshot, outcome } = run;
  const { record, reconciler } = snapshot;
  const ctx = contextOf(execution);
  const done = (step: string) => record?.actions?.includes(step) ?? false;
  intents.holdFinalizer();
  if ((await isOrphaning(run)) || done(steps.orphaned)) outcome.actionDone(steps.orphaned);

  await calls.finish(async () => {
    // It runs again after an edit, as an annotation that is added meanwhile may ask for the dependents to stay.
    if (!reconciler.finalize || (done(steps.finalized) && record?.seen === snapshot.signature)) return;
    const orphaning = { value: outcome.actions.has(steps.orphaned) };
    const answer = await reconciler.finalize(
      authorsCopy(snapshot),
      Object.create(ctx, { orphaning }) as FinalizeContext,
    );
    if (answer === "orphan") outcome.actionDone(steps.orphaned);
  });

  if (outcome.complete) {
    outcome.actionDone(steps.finalized);
    for (const { error, cluster } of await scanAll(run)) outcome.note(outcome.root, error, cluster);
    const orphaned = outcome.actions.has(steps.orphaned);
    await calls.settle(orphaned ? orphanAll(run) : prune(run, itemTypes));
    // The orphan marker may go only once the record says that the dependents are to stay.
    if (outcome.problems.length === 0 && orphaned === done(steps.orphaned))
      return void (await withdraw(run, intents.writer));
  }

  // An incomplete run keeps the status fields, which are to stay while the cleanup lasts.
  outcome.root.interrupt();
  await recordDoubts(run);
  report(run, ctx);
  const problem = await commit(run, intents);
  if (!problem) await withdraw(run, intents.writer);
  return problem;
}
