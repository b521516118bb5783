import { retryOnConflict } from "../../kube/conflicts.ts";
import { describeId, parseId, placeOf } from "../../record/ids.ts";
import { type Item, itemKey } from "../../record/record.ts";
import type { Outcome, Scope } from "../outcome.ts";
import { explained } from "../problems.ts";
import { type ItemTypes, remove, type Run, unknownScope } from "./inventory.ts";
import { mayHaveMoved } from "./moved.ts";
import { absentIfRemoved, scanPlace } from "./scan.ts";

/** The scope that decides about an item: its own, or the nearest around it that this run entered. */
function decidingScope({ root, scopes }: Outcome, { scope = "" }: Item): Scope {
  let nearest = root;
  for (const name of scope.split("/")) {
    const inner = scopes.get(nearest.path ? `${nearest.path}/${name}` : name);
    if (!inner) break;
    nearest = inner;
  }
  return nearest;
}

const nested = (a = "", b = "") => !a || !b || `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);

/** A run that crashed may have made dependents in a place that is announced, and that this run has not used. */
async function scanUnusedPlaces(run: Run): Promise<void> {
  const { snapshot, inventory, outcome } = run;
  const inUse = new Set([...inventory.requested.keys()].map(placeOf));
  const unused = snapshot.intents.places?.filter((place) => !inUse.has(place)) ?? [];
  const scan = (place: string) =>
    scanPlace(run, place).catch((error) => outcome.note(outcome.root, error, parseId(place).cluster));
  await Promise.all(unused.map(scan));
}

/** The items that complete scopes no longer ask for, in waves, last made first. */
function unwantedWaves(run: Run): Item[][] {
  const { inventory, outcome } = run;
  const { complete } = outcome;
  const waves = new Map<number, Item[]>();
  const moved = mayHaveMoved(run);
  for (const [key, item] of inventory.items) {
    const lost = item.scope === unknownScope;
    if (inventory.requested.has(key) || !(lost ? complete : decidingScope(outcome, item).complete)) continue;
    const wave = lost ? Infinity : (item.wave ?? 0);
    if (moved(item)) inventory.amend(key, { scope: unknownScope });
    else if (!waves.get(wave)?.push(item)) waves.set(wave, [item]);
  }
  return [...waves].sort(([a], [b]) => b - a).map(([, items]) => items);
}

/** A cluster may have been left out because its credentials were taken away. Then its objects are to stay. */
function recheckCredentials({ snapshot, cluster: { reader }, outcome }: Run, unwanted: Item[]): void {
  if (snapshot.primary.metadata.deletionTimestamp) return;
  const left = new Set(unwanted.map(({ id }) => parseId(id).cluster));
  for (const { cluster } of outcome.scopes.values()) left.delete(cluster);
  for (const cluster of left) if (cluster) reader.forget(cluster);
}

async function pruneItem(run: Run, types: ItemTypes, item: Item): Promise<void> {
  const type = types[item.type ?? "dependent"];
  const target = type.locate(run, item.id);
  if (!target?.name)
    run.log().warn(`Leaving ${describeId(item.id)} as it is: the reconciler does not declare it.`);
  else
    await retryOnConflict(async () => remove(await type.prove(run, target))).catch(
      item.type === "external" ? undefined : absentIfRemoved,
    );
  run.inventory.drop(itemKey(item));
}

/** Removes what complete scopes no longer ask for. Each wave is gone before the next starts. */
export async function prune(run: Run, types: ItemTypes): Promise<void> {
  const { outcome, signal } = run;
  if (outcome.complete) await scanUnusedPlaces(run);
  const waves = unwantedWaves(run);
  recheckCredentials(run, waves.flat());
  const blocked = new Set<string | undefined>();
  for (const wave of waves) {
    if (signal.aborted) return outcome.note(outcome.root, signal.reason);
    const free = wave.filter(({ scope }) => ![...blocked].some((other) => nested(scope, other)));
    const removals = free.map((item) =>
      pruneItem(run, types, item).catch((error) => {
        blocked.add(item.scope);
        const problem = explained(`remove ${item.title ?? describeId(item.id)}`, error);
        outcome.note(decidingScope(outcome, item), problem, parseId(item.id).cluster);
      }),
    );
    await Promise.all(removals);
  }
}
