import { ClusterGoneError, secretKind } from "../../kube/clusters.ts";
import { kindId, type KubeObject } from "../../kube/object.ts";
import { type LabelRequirement, requirementsOf } from "../../kube/selector.ts";
import {
  accessTo,
  declaredKind,
  entriesCovering,
  namespacesOf,
  ownedAtHome,
  type Use,
} from "../../record/declarations.ts";
import { describeId, objectId, parseId, placeOf, type Target, targetOf } from "../../record/ids.ts";
import { absent, deleterOf, fingerprintOf, isDeleter, namesOwner } from "../../record/mark.ts";
import { claimLabel, ownerLabel, patchAnnotation } from "../../record/names.ts";
import { explained } from "../problems.ts";
import { type Run, unknownScope } from "./inventory.ts";
import { whereServed } from "./served.ts";
import { recall } from "./targets.ts";

// Finds out how the cluster differs from the record: from the trigger's hint, or by listing.

/** For `.catch`: nothing can be read in a cluster whose credentials are gone. */
export function absentIfClusterGone(error: unknown): undefined {
  if (!(error instanceof ClusterGoneError)) throw error;
}

/** The lists that together cover one place, each within what the declarations allow. */
function listsOf({ snapshot, inventory }: Run, use: Use, place: string): Target[] {
  const { declared } = snapshot.reconciler;
  const { metadata } = snapshot.primary;
  const { kindId: id, cluster } = parseId(place);
  const kind = declaredKind(declared, use, id) ?? inventory.kinds[id];
  if (!kind?.plural || kindId(kind) !== id) return [];
  const lists = entriesCovering(declared, use, kind).flatMap((access) =>
    namespacesOf(declared, access, kind, metadata).flatMap((namespace) =>
      (access.names ?? [""]).map((name) => targetOf(kind, { name, namespace }, cluster)),
    ),
  );
  const allowed = lists.filter((target) => accessTo(declared, use, metadata, target));
  return [...new Map(allowed.map((target) => [target.id, target])).values()];
}

async function listMetadata(run: Run, list: Target, selector: LabelRequirement[]): Promise<KubeObject[]> {
  const listing = whereServed(run, list, (served) => run.cluster.list(served, selector, true));
  return (await listing.catch(absentIfClusterGone)) ?? [];
}

/** Lists one place by label. Whatever there does not match the record is in doubt. */
export async function scanPlace(run: Run, place: string): Promise<void> {
  const { snapshot, inventory } = run;
  const { owner } = snapshot;
  if (inventory.scanned.has(place)) return;
  const selector = requirementsOf({ [ownerLabel(owner.reconciler)]: owner.id });
  const matching = new Set<string>();
  const scan = async (list: Target) => {
    for (const object of await listMetadata(run, list, selector)) {
      const id = objectId(list.kind, object.metadata, list.cluster);
      const marked = fingerprintOf(owner.reconciler, list, object);
      if (!marked || !namesOwner(marked.mark, owner)) continue;
      const recorded = inventory.items.get(id);
      if (recorded?.fingerprint === marked.fingerprint) matching.add(id);
      else if (recorded || isDeleter(deleterOf(marked.mark, object.metadata), owner.uid))
        inventory.doubt({ id });
    }
  };
  await Promise.all(listsOf(run, "owns", place).map(scan)).catch((error) => {
    throw explained(`list ${describeId(place)}`, error);
  });
  for (const { id, type, fingerprint } of inventory.items.values()) {
    if (!type && placeOf(id) === place && !matching.has(id) && fingerprint !== absent)
      inventory.doubt({ id });
  }
  inventory.noteScanned(place);
}

async function scanClaims({ snapshot: { reconciler, owner }, cluster, inventory }: Run): Promise<void> {
  if (reconciler.externals.length === 0) return;
  const claims = targetOf(secretKind, { namespace: reconciler.stateNamespace, name: "" });
  const selector = requirementsOf({ [claimLabel(owner.reconciler)]: owner.id });
  for (const { metadata } of await cluster.list(claims, selector, true)) {
    inventory.doubt({ type: "external", id: objectId(secretKind, metadata) });
  }
}

/** Finds our patches by the ledgers on their targets, which takes a list of all that may be patched. */
async function scanLedgers(run: Run): Promise<void> {
  const { reconciler, owner } = run.snapshot;
  const kinds = reconciler.declared.patches.flatMap(({ kind }) => kind ?? []);
  const places = new Set(kinds.map((kind) => objectId(kind, { name: "" })));
  for (const list of [...places].flatMap((place) => listsOf(run, "patches", place))) {
    for (const { metadata } of await listMetadata(run, list, [])) {
      if (!metadata.annotations?.[patchAnnotation(owner.id)]) continue;
      run.inventory.doubt({ type: "patch", id: objectId(list.kind, metadata) });
    }
  }
}

/** A run that crashed may have made these without recording them. */
function recallIntents({ snapshot, inventory }: Run): void {
  for (const type of ["patch", "external"] as const) {
    for (const id of snapshot.intents[type] ?? []) inventory.doubt({ type, id });
  }
}

/** Lists everywhere that the primary may have an item. Returns the lists that failed. */
export async function scanAll(
  run: Run,
  recordLost = !run.snapshot.record,
): Promise<{ error: unknown; cluster?: string }[]> {
  const { snapshot, inventory } = run;
  recallIntents(run);
  const dependents = () => [...inventory.items.values()].filter(({ type }) => !type);
  const declared = ownedAtHome(snapshot.reconciler.declared).map((kind) => objectId(kind, { name: "" }));
  const recorded = dependents().map(({ id }) => placeOf(id));
  const places = [...new Set([...declared, ...recorded, ...(snapshot.intents.places ?? [])])];
  const results = await Promise.allSettled([
    ...places.map((place) => scanPlace(run, place)),
    scanClaims(run),
    recordLost && scanLedgers(run),
  ]);
  for (const { id } of dependents()) if (!inventory.scanned.has(placeOf(id))) inventory.doubt({ id });
  return results.flatMap((result, i) =>
    result.status === "rejected" ? [{ error: result.reason, cluster: parseId(places[i] ?? "").cluster }] : [],
  );
}

/** Works out which dependents may be skipped, and which may be written without a read. */
export async function takeInventory(run: Run, recordLost: boolean): Promise<void> {
  const { snapshot, inventory } = run;
  const { hint } = snapshot.trigger;
  if (!hint || recordLost) {
    // A place that cannot be listed fails the scope that uses it, and no other.
    await scanAll(run, recordLost);
    return inventory.noteVerified();
  }
  recallIntents(run);
  for (const id of hint.differs) if (recall(run, "owns", id)?.name) inventory.doubt({ id });
  // A hint for another record proves nothing, so each write is preceded by a read. Skipping is still safe,
  // as the watcher asks again for whatever differs from the new record.
  if (hint.record === snapshot.stored.digest) inventory.noteVerified();
}

/**
 * Records the present state of the dependents that are still in doubt, so that the watcher stops asking.
 * They lose their stamp, and so are applied again by a run that reaches them.
 */
export async function recordDoubts(run: Run): Promise<void> {
  const { snapshot, cluster, inventory } = run;
  const { owner } = snapshot;
  const look = async (id: string) => {
    const item = inventory.items.get(id);
    const target = item && recall(run, "owns", id);
    if (!item || !target?.name) return;
    // A second read could record the very change that the run waits for, and then nothing would wake it.
    const live =
      inventory.lastRead.get(id) ??
      (await whereServed(run, target, (served) => cluster.get(served, true)).catch(absentIfClusterGone));
    const marked = live && fingerprintOf(owner.reconciler, target, live);
    const ours = marked && namesOwner(marked.mark, owner) ? marked : undefined;
    const fingerprint = ours?.fingerprint ?? absent;
    const mine =
      live &&
      ours &&
      (ours.mark.uid === owner.uid || isDeleter(deleterOf(ours.mark, live.metadata), owner.uid));
    if (item.scope === unknownScope && !mine) inventory.drop(id);
    else if (fingerprint !== item.fingerprint) {
      inventory.amend(id, {
        stamp: item.done && item.stamp,
        fingerprint,
        at: live?.metadata.resourceVersion,
      });
    }
  };
  // One that cannot be read stays as recorded, and the watcher asks again later.
  await Promise.allSettled([...inventory.inDoubt].map(look));
}
