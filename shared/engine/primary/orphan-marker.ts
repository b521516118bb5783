import { hasCode } from "../../kube/errors.ts";
import type { KindInfo } from "../../kube/object.ts";
import { hexDigest } from "../../record/hash.ts";
import { describeId, type Target, targetOf } from "../../record/ids.ts";
import { writeState } from "../cluster/state-namespace.ts";
import type { Run } from "../inventory/inventory.ts";
import { explained } from "../problems.ts";
import type { Snapshot } from "../snapshot.ts";

// `kubectl delete --cascade=orphan` shows on the primary for a few milliseconds only: the garbage collector
// takes its `orphan` finalizer off at once. What lasts is that it strips owner references. So a primary with
// anything for us to delete owns one inert object, whose owner reference tells later how it was deleted.
export const orphanMarkerKind: KindInfo = {
  group: "apps",
  version: "v1",
  kind: "ControllerRevision",
  plural: "controllerrevisions",
  namespaced: true,
};

const markerOf = ({ owner, primary, reconciler }: Snapshot): Target =>
  targetOf(orphanMarkerKind, {
    name: `opless-${hexDigest(owner.id, owner.uid)}`,
    namespace: primary.metadata.namespace ?? reconciler.stateNamespace,
  });

/** Returns whether the marker now exists. */
export async function createMarker({ snapshot, cluster }: Run): Promise<boolean> {
  const { id, name, namespace } = markerOf(snapshot);
  const body = {
    metadata: { name, namespace, ownerReferences: [snapshot.reference] },
    revision: 0,
    data: {},
  };
  try {
    const { stateNamespace } = snapshot.reconciler;
    return Boolean(
      await writeState(cluster, stateNamespace, (kube, how) => kube.create(orphanMarkerKind, body, how)),
    );
  } catch (error) {
    if (hasCode(error, 409)) return true;
    throw explained(`create ${describeId(id)}`, error);
  }
}

export async function deleteMarker({ snapshot, cluster }: Run): Promise<void> {
  await cluster.write({}, (kube, { signal }) =>
    kube.delete(orphanMarkerKind, markerOf(snapshot), { signal }),
  );
}

/** Whether the primary is being deleted with `--cascade=orphan`. */
export async function isOrphaning({ snapshot, cluster }: Run): Promise<boolean> {
  const { deletionTimestamp, finalizers } = snapshot.primary.metadata;
  if (!deletionTimestamp) return false;
  if (finalizers?.includes("orphan")) return true;
  const marker = await cluster.get(markerOf(snapshot), true);
  return marker !== undefined && !marker.metadata.ownerReferences?.length;
}
