import { hasCode } from "../../kube/errors.ts";
import type { KindInfo } from "../../kube/object.ts";
import { hexDigest } from "../../record/hash.ts";
import { describeId, type Target, targetOf } from "../../record/ids.ts";
import { hasFinalizer } from "../../record/record.ts";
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

/** Set for a primary that has no namespace of its own to hold the marker. */
export const markerNamespace = ({ primary, reconciler }: Snapshot): string | undefined =>
  primary.metadata.namespace ? undefined : reconciler.stateNamespace;

const markerOf = (snapshot: Snapshot, namespace = markerNamespace(snapshot)): Target =>
  targetOf(orphanMarkerKind, {
    name: `opless-${hexDigest(snapshot.owner.id, snapshot.owner.uid)}`,
    namespace: snapshot.primary.metadata.namespace ?? namespace,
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
  await cluster
    .write({}, (kube, { signal }) => kube.delete(orphanMarkerKind, markerOf(snapshot), { signal }))
    .catch((error) => {
      // A release that needs no finalizer has no right to it. Garbage collection removes it with the primary.
      if (!hasCode(error, 403)) throw error;
    });
}

/** Whether earlier runs have left things that only a record would name. `kubectl replace` wipes the rest. */
export async function isRecordLost({ snapshot, cluster }: Run): Promise<boolean> {
  const { record, reconciler, primary } = snapshot;
  if (record || hasFinalizer(reconciler.name, primary)) return !record;
  const { ownStatus, patches } = reconciler.declared;
  return !ownStatus && patches.length > 0 && (await cluster.get(markerOf(snapshot), true)) !== undefined;
}

/**
 * Whether the primary is being deleted with `--cascade=orphan`. It is `"unknown"` if the marker may be in a
 * namespace that is not known, or that the operator may no longer read.
 */
export async function isOrphaning({ snapshot, cluster }: Run): Promise<boolean | "unknown"> {
  const { primary, record, reconciler } = snapshot;
  const { deletionTimestamp, finalizers, namespace } = primary.metadata;
  if (!deletionTimestamp) return false;
  if (finalizers?.includes("orphan")) return true;
  if (!hasFinalizer(reconciler.name, primary)) return false;
  const recorded = /^[a-z0-9-]+$/.exec(record?.markerIn ?? "")?.[0];
  const places = namespace
    ? [namespace]
    : [recorded ?? [], reconciler.stateNamespace, reconciler.formerly.stateNamespaces].flat();
  let unreadable = false;
  for (const place of new Set(places)) {
    const marker = await cluster.get(markerOf(snapshot, place), true).catch((error) => {
      if (!hasCode(error, 403)) throw error;
      unreadable = true;
    });
    if (marker) return !marker.metadata.ownerReferences?.length;
  }
  // A deletion in the foreground removes the marker before we see it.
  return unreadable || (!namespace && !recorded) ? "unknown" : false;
}
