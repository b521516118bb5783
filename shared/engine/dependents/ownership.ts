import type { ApplyOptions } from "../../api/context.ts";
import { retryOnConflict } from "../../kube/conflicts.ts";
import { hasCode } from "../../kube/errors.ts";
import { kindId, type KubeObject } from "../../kube/object.ts";
import { describeId, parseId, type Target, targetOf } from "../../record/ids.ts";
import { deleterOf, isDeleter, namesOwner, type Owner, readMark } from "../../record/mark.ts";
import { markAnnotation, ownerLabel } from "../../record/names.ts";
import { isLaterFormat } from "../../record/record.ts";
import { trackObjects } from "../inventory/inputs.ts";
import type { Run } from "../inventory/inventory.ts";
import { Failure, Waiting } from "../problems.ts";

/** What is watched on an object that we may not write, so that a change of its ownership wakes the primary. */
export const ownershipFields = {
  fields: ["metadata.annotations", "metadata.labels", "metadata.ownerReferences"],
};

/** Whether the object's own mark proves that this very primary may delete it. */
export function mayDelete(owner: Owner, target: Target, { metadata }: KubeObject): boolean {
  const mark = readMark(target, metadata);
  return namesOwner(mark, owner) && isDeleter(deleterOf(mark, metadata), owner.uid);
}

/** Whether the primary with this object id still exists. When we cannot tell, it does. */
export async function ownerExists({ snapshot: { reconciler }, cluster }: Run, id: string): Promise<boolean> {
  const { kindId: kind, ...ref } = parseId(id);
  if (kind !== kindId(reconciler.for) || !ref.name) return true;
  try {
    return (await cluster.get(targetOf(reconciler.for, ref), true)) !== undefined;
  } catch (error) {
    if (hasCode(error, 403)) return true;
    throw error;
  }
}

/** Takes our owner reference and label off an object, with the other labels and annotations named. */
async function detach(run: Run, target: Target, live: KubeObject, labels: string[], annotations: string[]) {
  const { owner } = run.snapshot;
  const removed = (keys: string[]) => Object.fromEntries(keys.map((key) => [key, null]));
  const metadata = {
    resourceVersion: live.metadata.resourceVersion,
    labels: removed([ownerLabel(owner.reconciler), ...labels]),
    annotations: removed(annotations),
    ownerReferences: live.metadata.ownerReferences?.filter(({ uid }) => uid !== owner.uid),
  };
  const reply = await run.cluster.write(target, (kube, how) =>
    kube.patch(target.kind, target, { metadata }, how),
  );
  run.cluster.changed("update", target);
  return reply ?? live;
}

/** Leaves a dependent where it is, out of reach of garbage collection. Its mark lets a namesake take it back. */
export const orphan = (run: Run, target: Target): Promise<void> =>
  retryOnConflict(async () => {
    const { owner, reconciler } = run.snapshot;
    const live = await run.cluster.get(target, true);
    if (live && mayDelete(owner, target, live))
      await detach(run, target, live, reconciler.dropsOnOrphan ?? [], []);
  });

/** Without our mark, an object is never written or deleted. */
export const unmark = (run: Run, target: Target, live: KubeObject): Promise<KubeObject> =>
  detach(run, target, live, [], [markAnnotation]);

/** Gives up an object that the author says to leave alone. */
export async function giveUp(run: Run, target: Target, live: KubeObject): Promise<never> {
  const ours = namesOwner(readMark(target, live.metadata), run.snapshot.owner);
  const latest = ours ? await unmark(run, target, live) : live;
  run.inventory.drop(target.id);
  trackObjects(run, target, ownershipFields, [latest]);
  throw new Waiting("LeftAlone", `${describeId(target.id)} is marked to be left alone.`);
}

/** Says whether an existing object is ours or has to be adopted, and throws if it may not be written. */
export async function checkOwnership(
  run: Run,
  target: Target,
  live: KubeObject,
  option: ApplyOptions["adopt"],
): Promise<"ours" | "adopt"> {
  const { owner, reconciler } = run.snapshot;
  const { metadata } = live;
  const mark = readMark(target, metadata);
  const named = namesOwner(mark, owner) as boolean;
  const when = typeof option === "object" ? option.when : undefined;
  const adopt = when && !named ? await when(live) : option;
  const controller = metadata.ownerReferences?.find((reference) => reference.controller);
  const controlled = controller?.uid === owner.uid;
  // An earlier primary of this name is gone for certain, and a restored backup changes every uid.
  const controlledByOther = controller && !controlled && !(named && controller.uid === mark?.uid);

  const refuse = (problem: string, Ending: typeof Waiting | typeof Failure = Waiting) => {
    run.inventory.drop(target.id);
    trackObjects(run, target, ownershipFields, [live]);
    return new Ending("NotOwned", `${describeId(target.id)} already exists and ${problem}`);
  };
  if (isLaterFormat(metadata.annotations?.[markAnnotation])) {
    throw refuse("has a mark from a newer release of opless. Upgrade this operator.");
  }
  const renamed = mark?.owner === owner.key && !named;
  if (renamed && reconciler.formerly.names.includes(mark.reconciler) && (!controller || controlled))
    return "adopt";
  if (!mark && !adopt) run.inventory.noteUnmarked(target, live);
  if (mark && !named && (!adopt || (await ownerExists(run, mark.owner)))) {
    throw refuse(
      `belongs to ${describeId(mark.owner)} (reconciler "${mark.reconciler}"). Use another name, ` +
        `or, if that owner is gone, delete the object or remove its annotation ${markAnnotation}.` +
        (renamed
          ? ` If this is that reconciler under a new name, add formerly: { names: ["${mark.reconciler}"] }.`
          : ""),
      // Nothing watches for the other owner's end, so an adoption is retried with backoff.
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
