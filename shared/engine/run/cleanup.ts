import type { FinalizeContext } from "../../api/context.ts";
import { digest } from "../../record/hash.ts";
import { describeId } from "../../record/ids.ts";
import { commit, withdraw } from "../primary/commit.ts";
import { explained, type Problem } from "./problems.ts";
import { acknowledge, disown, prune } from "../inventory/prune.ts";
import { report } from "../primary/report.ts";
import type { Session } from "./session.ts";
import { isOutOfExistence, recallIntents, surveyAll } from "../inventory/scan.ts";
import { recall } from "../inventory/targets.ts";
import { isOrphaning } from "../primary/orphan-marker.ts";

/** Steps of a cleanup that later runs must not repeat or forget. They are recorded as actions. */
const steps = { finalized: digest("finalized"), orphaned: digest("orphaned") };

async function disownAll({ run }: Session): Promise<void> {
  const targets = [...run.items.values()].flatMap(({ id, type }) => (!type && recall(run, "owns", id)) || []);
  const disowning = targets.map((target) =>
    disown(run, target).catch((error) => {
      if (!isOutOfExistence(error))
        run.note(run.root, explained(`release ${describeId(target.id)}`, error), target.cluster);
    }),
  );
  await Promise.all(disowning);
}

/** Cleans up after a primary that is being deleted or has left the selector. Returns what holds that up. */
export async function cleanUp(session: Session): Promise<Problem | undefined> {
  const { run, calls, intents, tools, ctx } = session;
  const done = (step: string) => run.before?.actions?.includes(step) ?? false;
  intents.holdFinalizer();
  const cascade = await isOrphaning(run);
  if (cascade || done(steps.orphaned)) run.actions.add(steps.orphaned);

  await calls.finish(async () => {
    const { finalize } = run.reconciler;
    // An annotation that is added while the cleanup waits may ask for the dependents to stay.
    if (finalize && !(done(steps.finalized) && run.before?.seen === run.seen)) {
      const finalizing = Object.create(ctx, {
        orphaning: { value: run.actions.has(steps.orphaned) },
      }) as FinalizeContext;
      if ((await finalize(session.primary(), finalizing)) === "orphan") run.actions.add(steps.orphaned);
    }
  });

  if (run.complete) {
    run.actions.add(steps.finalized);
    recallIntents(run, intents);
    for (const { error, cluster } of await surveyAll(run, intents)) run.note(run.root, error, cluster);
    const orphaned = run.actions.has(steps.orphaned);
    await calls.settle(orphaned ? disownAll(session) : prune(run, intents, tools));
    if (run.problems.length === 0 && !(orphaned && !done(steps.orphaned))) return void (await withdraw(run));
  }

  // The status fields stay while the cleanup lasts.
  run.root.broken = true;
  await acknowledge(run);
  report(session);
  const problem = await commit(run, intents);
  // The witness may go only now that the record says that the dependents are to stay.
  if (!problem) await withdraw(run);
  return problem;
}
