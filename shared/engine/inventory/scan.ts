import { ClusterGoneError } from "../../kube/clusters.ts";
import { isKindNotServed } from "../../kube/errors.ts";
import { kindId } from "../../kube/object.ts";
import { requirementsOf } from "../../kube/selector.ts";
import {
  accessTo,
  declaredKind,
  entriesCovering,
  namespacesOf,
  ownedAtHome,
} from "../../record/declarations.ts";
import { describeId, objectId, parseId, placeOf, type Target, targetOf } from "../../record/ids.ts";
import { absent, deleterOf, namesOwner, sight } from "../../record/mark.ts";
import { ownerLabel } from "../../record/names.ts";
import { hasFinalizer, type Item, itemKey } from "../../record/record.ts";
import { claimQuery } from "../externals/claims.ts";
import type { IntentLog } from "../primary/intents.ts";
import { explained } from "../run/problems.ts";
import type { Run } from "../run/run.ts";
import { unknownScope } from "../run/scope.ts";
import { knownKinds, recall } from "./targets.ts";

// Finding out how the cluster differs from the record: from the hint, or by listing.

/** Its kind or its cluster has been removed, and the object with it as far as we can ever know. */
export const isOutOfExistence = (error: unknown): boolean =>
  isKindNotServed(error) || error instanceof ClusterGoneError;

function suspect(run: Run, item: Pick<Item, "id" | "type">): void {
  const key = itemKey(item);
  if (!item.type) run.suspects.add(key);
  if (!run.items.has(key)) run.items.set(key, { ...item, scope: unknownScope });
}

/** The lists that together cover one place, each within what the declarations allow. */
function listsOf(run: Run, place: string): Target[] {
  const { declared } = run.reconciler;
  const { metadata } = run.primary;
  const { kindId: id, cluster } = parseId(place);
  const kind = declaredKind(declared, "owns", id) ?? knownKinds(run)[id];
  if (!kind?.plural || kindId(kind) !== id) return [];
  const lists = entriesCovering(declared, "owns", kind).flatMap((access) =>
    namespacesOf(declared, access, kind, metadata).flatMap((namespace) =>
      (access.names ?? [""]).map((name) => targetOf(kind, { name, namespace }, cluster)),
    ),
  );
  const allowed = lists.filter((target) => accessTo(declared, "owns", metadata, target));
  return [...new Map(allowed.map((target) => [target.id, target])).values()];
}

/** Lists one place by label. Whatever there does not match the record becomes a suspect. */
export async function surveyPlace(run: Run, place: string): Promise<void> {
  if (run.surveyed.has(place)) return;
  const { reconciler, id: ownerId, uid } = run.owner;
  const matching = new Set<string>();
  await Promise.all(
    listsOf(run, place).map(async (list) => {
      const objects = await run
        .list(list, requirementsOf({ [ownerLabel(reconciler)]: ownerId }), true)
        .catch((error) => {
          if (isOutOfExistence(error)) return [];
          throw explained(`list ${describeId(place)}`, error);
        });
      for (const object of objects) {
        const id = objectId(list.kind, object.metadata, list.cluster);
        const seen = sight(reconciler, list, object);
        if (!seen || !namesOwner(seen.mark, run.owner)) continue;
        const recorded = run.items.get(id);
        if (recorded?.fingerprint === seen.fingerprint) matching.add(id);
        else if (recorded || deleterOf(seen.mark, object.metadata) === uid) suspect(run, { id });
      }
    }),
  );
  for (const { id, type, fingerprint } of run.items.values()) {
    if (!type && placeOf(id) === place && !matching.has(id) && fingerprint !== absent) run.suspects.add(id);
  }
  run.surveyed.add(place);
}

/** Every place where this primary may have a dependent. */
function placesOf(run: Run, intents: IntentLog): string[] {
  const declared = ownedAtHome(run.reconciler.declared).map((kind) => objectId(kind, { name: "" }));
  const recorded = [...run.items.values()].filter(({ type }) => !type).map(({ id }) => placeOf(id));
  return [...new Set([...declared, ...recorded, ...intents.stored("places")])];
}

/** Returns the lists that failed. What they would have covered becomes suspect. */
export async function surveyAll(
  run: Run,
  intents: IntentLog,
): Promise<{ error: unknown; cluster?: string }[]> {
  const claims = async () => {
    if (run.reconciler.externals.length === 0) return;
    const [target, selector] = claimQuery(run);
    for (const { metadata } of await run.list(target, selector, true)) {
      suspect(run, { type: "external", id: objectId(target.kind, metadata) });
    }
  };
  const places = placesOf(run, intents);
  const results = await Promise.allSettled([...places.map((place) => surveyPlace(run, place)), claims()]);
  for (const { id, type } of run.items.values())
    if (!type && !run.surveyed.has(placeOf(id))) run.suspects.add(id);
  return results.flatMap((result, i) =>
    result.status === "rejected" ? [{ error: result.reason, cluster: parseId(places[i] ?? "").cluster }] : [],
  );
}

/** A run that crashed may have made these without recording them. */
export function recallIntents(run: Run, intents: IntentLog): void {
  for (const type of ["patch", "external"] as const)
    for (const id of intents.stored(type)) suspect(run, { type, id });
}

/** Works out which dependents may be skipped, and which may be written without a read. */
export async function takeStock(run: Run, intents: IntentLog): Promise<void> {
  const { hint } = run.trigger;
  recallIntents(run, intents);
  const recordLost = !run.before && hasFinalizer(run.owner.reconciler, run.primary);
  if (!hint || recordLost) {
    // A place that cannot be listed fails the scope that uses it, and no other.
    await surveyAll(run, intents);
    run.verified = true;
    return;
  }
  for (const id of hint.differs) if (recall(run, "owns", id)?.name) suspect(run, { id });
  // Against another record the hint proves nothing, so each write is preceded by a read. Skipping is
  // still safe: the watcher asks again for whatever differs from the new record.
  run.verified = hint.record === run.stored.digest;
}
