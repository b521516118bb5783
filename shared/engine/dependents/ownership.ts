import type { ApplyOptions } from "../../api/context.ts";
import { hasCode } from "../../kube/errors.ts";
import { kindId, type KubeObject } from "../../kube/object.ts";
import { describeId, parseId, type Target, targetOf } from "../../record/ids.ts";
import { namesOwner, readMark } from "../../record/mark.ts";
import { markAnnotation, ownerLabel } from "../../record/names.ts";
import { trackObjects } from "../inventory/inputs.ts";
import { Failure, Waiting } from "../run/problems.ts";
import type { Run } from "../run/run.ts";

/** What is watched on an object that we were refused. */
export const refusedView = {
  fields: ["metadata.annotations", "metadata.labels", "metadata.ownerReferences"],
};

/** Whether the primary with this object id still exists. When we cannot tell, it does. */
export async function ownerLives(run: Run, ownerKey: string): Promise<boolean> {
  const { kindId: kind, ...ref } = parseId(ownerKey);
  if (kind !== kindId(run.reconciler.for) || !ref.name) return true;
  try {
    return (await run.get(targetOf(run.reconciler.for, ref), true)) !== undefined;
  } catch (error) {
    if (hasCode(error, 403)) return true;
    throw error;
  }
}

/** Gives up an object that the author says to leave alone. Without our mark it is never written or deleted. */
export async function letGo(run: Run, target: Target, live: KubeObject): Promise<never> {
  if (namesOwner(readMark(target, live.metadata), run.owner) && !run.dry) {
    const metadata = {
      resourceVersion: live.metadata.resourceVersion,
      labels: { [ownerLabel(run.owner.reconciler)]: null },
      annotations: { [markAnnotation]: null },
      ownerReferences: live.metadata.ownerReferences?.filter(({ uid }) => uid !== run.owner.uid),
    };
    live = await run.send(target.cluster, (kube, options) =>
      kube.patch(target.kind, target, { metadata }, options),
    );
    run.changed("update", target);
  }
  run.items.delete(target.id);
  trackObjects(run, target, refusedView, [live]);
  throw new Waiting("LeftAlone", `${describeId(target.id)} is marked to be left alone.`);
}

/** Says whether an existing object is ours or has to be adopted, and throws if it may not be written. */
export async function claim(
  run: Run,
  target: Target,
  live: KubeObject,
  option: ApplyOptions["adopt"],
): Promise<"ours" | "adopt"> {
  const { owner } = run;
  const { metadata } = live;
  const mark = readMark(target, metadata);
  const named = namesOwner(mark, owner) as boolean;
  const when = typeof option === "object" ? option.when : undefined;
  const adopt = when && !named ? await when(live) : option;
  const controller = metadata.ownerReferences?.find((reference) => reference.controller);
  const controlled = controller?.uid === owner.uid;
  // An earlier primary of this name is gone for certain, and a restored backup changes every uid.
  const controlledByOther = controller && !controlled && !(named && controller.uid === mark?.uid);

  const refuse = (problem: string, Verdict: typeof Waiting | typeof Failure = Waiting) => {
    run.items.delete(target.id);
    trackObjects(run, target, refusedView, [live]);
    return new Verdict("NotOwned", `${describeId(target.id)} already exists and ${problem}`);
  };
  if (!mark && !adopt) run.unmarked ??= { target, live };
  if (mark && !named && (!adopt || (await ownerLives(run, mark.owner)))) {
    throw refuse(
      `belongs to ${describeId(mark.owner)} (reconciler "${mark.reconciler}"). Use another name, ` +
        `or, if that owner is gone, delete the object or remove its annotation ${markAnnotation}.`,
      // Nothing is watched for the other owner's end, so adoption looks again with backoff.
      adopt ? Failure : Waiting,
    );
  }
  if (controlledByOther) {
    throw refuse(`is controlled by ${controller.kind} ${controller.name}. Use another name, or delete it.`);
  }
  if (named) return "ours";
  if (adopt) return "adopt";
  const labelled = metadata.labels?.[ownerLabel(owner.reconciler)] === owner.id;
  // An older operator made it for this very primary, or somebody has stripped the mark.
  if (controlled) return labelled ? "ours" : "adopt";
  throw refuse("was not made by this operator. Delete or rename it, or apply it with the adopt option.");
}
