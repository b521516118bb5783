import type { JsonPatchOperation } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import type { JsonMap } from "../../kube/json.ts";
import type { AnyObject, KubeObject } from "../../kube/object.ts";
import { pointer } from "../../kube/paths.ts";
import { same } from "../../record/hash.ts";
import { describeId, type Target } from "../../record/ids.ts";
import { fieldManager, patchAnnotation } from "../../record/names.ts";
import { type Content, contentOf } from "../dependents/content.ts";
import { trackObjects } from "../inventory/inputs.ts";
import { ledgerText, readLedger, revise } from "./ledger.ts";
import { managersOf } from "../dependents/managers.ts";
import { preview } from "../cluster/preview.ts";
import { setAnnotations, unchangedSince } from "../primary/primary.ts";
import { Failure, Waiting } from "../run/problems.ts";
import type { Run } from "../run/run.ts";
import { showPath } from "../dependents/shapes.ts";

const maxAttempts = 8;

function changedFields(before: JsonMap, after: JsonMap, keys: string[], ...parent: string[]) {
  return keys
    .filter((key) => !same(before[key], after[key]))
    .map((key): JsonPatchOperation => {
      const path = pointer(...parent, key);
      return after[key] === undefined ? { op: "remove", path } : { op: "add", path, value: after[key] };
    });
}

/** Brings our additions to the target in line with `fields`. Returns the target as it then is. */
async function revised(run: Run, target: Target, fields: JsonMap, onRead: (live?: KubeObject) => void) {
  const annotation = patchAnnotation(run.owner.id);
  const manager = `${fieldManager(run.owner.reconciler)}/${run.owner.id}`;
  for (let attempt = 1; ; attempt++) {
    const live = await run.get(target);
    onRead(live);
    if (!live) return "missing";
    const { object, added, conflicts } = revise(
      live,
      manager,
      readLedger(live.metadata.annotations?.[annotation]),
      fields,
    );
    if (conflicts.length > 0) {
      const where = conflicts.map(
        (path) => `${showPath(path)} (set by "${managersOf(live, path, manager).join('", "')}")`,
      );
      throw new Waiting(
        "FieldConflict",
        `Cannot patch ${describeId(target.id)}: it has another value for ${where.join(", ")}. Remove that value, or stop asking for it.`,
      );
    }
    const annotations = { ...object.metadata.annotations, [annotation]: ledgerText(added) };
    const dropped = Object.fromEntries(
      Object.keys(live.metadata.annotations ?? {}).map((key) => [key, undefined]),
    );
    const bodyKeys = Object.keys({ ...live, ...object }).filter((key) => key !== "metadata");
    const operations = [
      ...changedFields(live, object as AnyObject, bodyKeys),
      ...changedFields({ ...live.metadata }, { ...object.metadata }, ["labels", "finalizers"], "metadata"),
      ...setAnnotations(live.metadata, { ...dropped, ...annotations }),
    ];
    if (operations.length === 0) return "unchanged";
    try {
      if (!run.dry) {
        const patch = [unchangedSince(live), ...operations];
        const options = { fieldManager: manager, fieldValidation: "Strict" } as const;
        onRead(
          await run.send(target.cluster, (kube, { signal }) =>
            kube.patch(target.kind, target, patch, { ...options, signal }),
          ),
        );
      }
    } catch (error) {
      if (hasCode(error, 404, 409) && attempt < maxAttempts) continue;
      throw error;
    }
    const show = (side: KubeObject) => contentOf(target.kind, side, describeId(target.id));
    const sides = preview(run, target.kind, () => ({ before: show(live), after: show(object) }));
    run.changed(added.length > 0 ? "patch" : "unpatch", target, sides);
    return "updated";
  }
}

/** Adds our fields to somebody else's object, and watches the parts of it that they are in. */
export async function patchTarget(run: Run, target: Target, { metadata, ...body }: Content) {
  const fields = [...Object.keys(body), ...Object.keys(metadata).map((key) => `metadata.${key}`)].sort();
  let latest: [KubeObject | undefined] | undefined;
  try {
    return await revised(run, target, { ...body, metadata }, (live) => (latest = [live]));
  } finally {
    if (latest) trackObjects(run, target, { fields }, latest);
  }
}

export async function undoPatch(run: Run, target: Target): Promise<void> {
  let latest: KubeObject | undefined;
  try {
    await revised(run, target, {}, (live) => (latest = live));
  } catch (error) {
    if (!hasCode(error, 422)) throw error;
    trackObjects(run, target, {}, [latest]);
    throw new Failure(
      "UndoRefused",
      `Cannot take our fields off ${describeId(target.id)}: ${error.message}. ` +
        `Something there has come to depend on them. Remove that, and the undo follows.`,
      error,
    );
  }
}
