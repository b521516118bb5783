import { hasCode } from "../../kube/errors.ts";
import { apiVersionOf, type KindInfo, type OwnerReference } from "../../kube/object.ts";
import { hexDigest } from "../../record/hash.ts";
import { type Target, targetOf } from "../../record/ids.ts";
import { explained } from "../run/problems.ts";
import type { Run } from "../run/run.ts";
import { withStateNamespace } from "../cluster/state-namespace.ts";

// `kubectl delete --cascade=orphan` shows on the primary for a few milliseconds only: the garbage collector
// takes its `orphan` finalizer off at once. What lasts is that it strips owner references. So a primary with
// anything for us to delete owns one inert object, whose owner reference tells later how it was deleted.
export const witnessKind: KindInfo = {
  group: "apps",
  version: "v1",
  kind: "ControllerRevision",
  plural: "controllerrevisions",
  namespaced: true,
};

const witnessOf = ({ owner, primary, reconciler }: Run): Target =>
  targetOf(witnessKind, {
    name: `opless-${hexDigest(owner.id, owner.uid)}`,
    namespace: primary.metadata.namespace ?? reconciler.stateNamespace,
  });

export function referenceTo({ primary, reconciler }: Run): OwnerReference {
  const { name, uid } = primary.metadata;
  return { apiVersion: apiVersionOf(reconciler.for), kind: reconciler.for.kind, name, uid };
}

export async function ensureWitness(run: Run): Promise<void> {
  if (run.witness || run.dry) return;
  const { name, namespace } = witnessOf(run);
  const body = { metadata: { name, namespace, ownerReferences: [referenceTo(run)] }, revision: 0, data: {} };
  try {
    await withStateNamespace(run, () =>
      run.send(undefined, (kube, options) => kube.create(witnessKind, body, options)),
    );
  } catch (error) {
    if (!hasCode(error, 409)) throw explained(`create ControllerRevision ${namespace}/${name}`, error);
  }
  run.witness = true;
}

export async function isOrphaning(run: Run): Promise<boolean> {
  const { deletionTimestamp, finalizers } = run.primary.metadata;
  if (!deletionTimestamp) return false;
  if (finalizers?.includes("orphan")) return true;
  const witness = await run.get(witnessOf(run), true);
  return witness !== undefined && !witness.metadata.ownerReferences?.length;
}

export async function removeWitness(run: Run): Promise<void> {
  if (run.dry) return;
  await run.send(undefined, (kube, { signal }) => kube.delete(witnessKind, witnessOf(run), { signal }));
  run.witness = false;
}
