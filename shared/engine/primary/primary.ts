import type { Body, JsonPatchOperation, Kube, WriteOptions } from "../../kube/client.ts";
import { hasCode } from "../../kube/errors.ts";
import type { AnyObject, KubeObject, ObjectMeta } from "../../kube/object.ts";
import { same } from "../../record/hash.ts";
import { targetOf } from "../../record/ids.ts";
import { finalizerName } from "../../record/names.ts";
import { Waiting } from "../run/problems.ts";
import type { Run } from "../run/run.ts";

/** The primary was deleted, or replaced by a namesake, while the run was under way. */
export class PrimaryGone extends Waiting {
  constructor() {
    super("PrimaryGone", "The object was deleted during the run.");
  }
}

const maxAttempts = 8;

/** With this first, a patch lands only on the version that it was worked out from. */
export const unchangedSince = ({ metadata }: KubeObject): JsonPatchOperation => ({
  op: "replace",
  path: "/metadata/resourceVersion",
  value: metadata.resourceVersion,
});

type Write = (kube: Kube, options: WriteOptions) => Promise<KubeObject>;

/**
 * Sends the write that `plan` makes of the primary's latest version, again after a conflict. So the write
 * never lands on a namesake and never undoes another's. Returns whether anything was written.
 */
async function writePrimary(run: Run, plan: (primary: KubeObject) => Write | undefined): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    const write = plan(run.primary);
    if (!write || run.dry) return write !== undefined;
    try {
      run.primary = await run.send(undefined, write);
      return true;
    } catch (error) {
      if (!hasCode(error, 404, 409, 422) || attempt === maxAttempts) throw error;
      const latest = await run.get(targetOf(run.reconciler.for, run.primary.metadata));
      if (latest?.metadata.uid !== run.owner.uid) throw new PrimaryGone();
      if (latest.metadata.resourceVersion === run.primary.metadata.resourceVersion) throw error;
      run.primary = latest;
    }
  }
}

export const patchPrimary = (
  run: Run,
  plan: (primary: KubeObject) => JsonPatchOperation[],
): Promise<boolean> =>
  writePrimary(run, (primary) => {
    const operations = plan(primary);
    if (operations.length === 0) return undefined;
    return (kube, options) =>
      kube.patch(run.reconciler.for, primary.metadata, [unchangedSince(primary), ...operations], options);
  });

/** An update costs the API server a quarter less than a patch. Only its status is read, so it drops nothing. */
export const updateStatus = (run: Run, plan: (primary: KubeObject) => object | undefined): Promise<boolean> =>
  writePrimary(run, (primary) => {
    const status = plan(primary);
    if (!status || same(status, (primary as AnyObject).status ?? {})) return undefined;
    const body = { ...primary, metadata: { ...primary.metadata, managedFields: undefined }, status };
    const how = { subresource: "status", fieldValidation: "Ignore", repeatable: true } as const;
    return (kube, options) => {
      const send = (object: Body) => kube.update(run.reconciler.for, object, { ...options, ...how });
      // The spec goes along, as a conversion webhook may be shown it, unless it is nested too deep to be sent.
      return send(body).catch((error) => {
        if (!(error instanceof RangeError)) throw error;
        return send({ ...body, spec: undefined });
      });
    };
  });

/** Operations that set annotations, or remove those given as `undefined`. */
export function setAnnotations(metadata: ObjectMeta, wanted: Record<string, string | undefined>) {
  const value = { ...metadata.annotations, ...wanted };
  const operation: JsonPatchOperation = { op: "add", path: "/metadata/annotations", value };
  return same(value, metadata.annotations ?? {}) ? [] : [operation];
}

export function setFinalizer(
  { finalizers = [] }: ObjectMeta,
  reconciler: string,
  wanted: boolean,
  replaced: string[] = [],
) {
  const ours = finalizerName(reconciler);
  const kept = finalizers.filter((each) => !replaced.includes(each) && (wanted || each !== ours));
  const value = wanted && !kept.includes(ours) ? [...kept, ours] : kept;
  const operation: JsonPatchOperation = { op: "add", path: "/metadata/finalizers", value };
  return same(value, finalizers) ? [] : [operation];
}
