import type { ReadOptions } from "../../api/context.ts";
import { isKindNotServed } from "../../kube/errors.ts";
import type { AnyObject, KubeObject } from "../../kube/object.ts";
import type { LabelRequirement } from "../../kube/selector.ts";
import { isOlder } from "../../kube/watch.ts";
import { combineVersions, unserved, versionOf } from "../../record/content.ts";
import type { Target } from "../../record/ids.ts";
import type { Input } from "../../record/record.ts";
import { Waiting } from "../run/problems.ts";
import type { Run } from "../run/run.ts";

export type InputView = Pick<Input, "fields" | "ready" | "own" | "selector">;

/** Makes the objects that were found, perhaps none, an input of the run. */
export function trackObjects(run: Run, target: Target, view: InputView, objects: (KubeObject | undefined)[]) {
  const found = objects.filter((object) => object !== undefined);
  const versions = found.map(({ metadata }) => metadata.resourceVersion);
  run.track({
    id: target.id,
    ...view,
    version: combineVersions(found.map((object) => versionOf(target.kind, object, view))),
    at: versions.reduce<string | undefined>((a, b) => (a && isOlder(b, a) ? a : b), undefined),
  });
}

/** Has the watcher ask for a run when the target's kind is installed. */
export function awaitKind(run: Run, target: Target): Waiting {
  run.track({ id: target.id, fields: ["metadata.name"], version: unserved });
  const { kind, group, version } = target.kind;
  return new Waiting(
    "KindNotInstalled",
    `The cluster does not serve ${kind} in ${group}/${version}. Install its CRD.`,
  );
}

/** For `.catch`: a kind that is not installed is a reason to wait, and never means "absent". */
export const waitIfUnserved = (run: Run, target: Target) => (error: unknown) => {
  throw isKindNotServed(error) ? awaitKind(run, target) : error;
};

export async function readInput(run: Run, target: Target, view: InputView): Promise<AnyObject | undefined> {
  const object = await run.get(target).catch(waitIfUnserved(run, target));
  trackObjects(run, target, view, [object]);
  return object;
}

export async function listInput(
  run: Run,
  target: Target,
  selector: LabelRequirement[],
  { fields }: ReadOptions,
): Promise<AnyObject[]> {
  const objects = await run.list(target, selector).catch(waitIfUnserved(run, target));
  trackObjects(run, target, { selector, fields }, objects);
  return objects;
}
