import { parseId } from "../../record/ids.ts";
import type { Item } from "../../record/record.ts";
import { changedIds } from "../../events/result.ts";
import type { Run } from "./inventory.ts";

// New code may move a call into a new scope. If that one stops short of the call, the scope that the record
// names would prune what is still wanted. Nothing tells us that the code is new, so this goes by the signs.

/** Whether an input that this run has not itself written differs from last time. */
function inputChanged({
  inventory: { inputs },
  snapshot: { inputs: inputsBefore },
  cluster: { changes },
}: Run): boolean {
  const written = new Set(changedIds(changes));
  return [...inputs].some(
    ([key, { id, version }]) => !written.has(id) && version !== (inputsBefore.get(key)?.version ?? version),
  );
}

/** The incomplete scopes that are new although all else is as it was in the last run. */
function unexplainedScopes(run: Run) {
  if (run.outcome.complete || run.snapshot.record?.seen !== run.snapshot.signature) return [];
  const { closed = [], open = [] } = run.snapshot.record;
  const wasComplete = new Map([
    ...["", ...closed].map((path) => [path, true] as const),
    ...open.map((path) => [path, false] as const),
  ]);
  const scopes = [...run.outcome.scopes.values()];
  const turned = scopes.some(({ path, complete }) => wasComplete.get(path) === !complete);
  if (turned || inputChanged(run)) return [];
  return scopes.filter(({ path, complete }) => !complete && !wasComplete.has(path));
}

/** Tells whether an item that its scope no longer asks for may have moved into one that did not get to it. */
export function mayHaveMoved(run: Run): (item: Item) => boolean {
  const clusters = new Set(unexplainedScopes(run).map(({ cluster }) => cluster));
  // A scope at home may hold scopes in any cluster, and any scope may hold an external resource.
  return ({ id, type }) =>
    clusters.has(undefined) || (type === "external" ? clusters.size > 0 : clusters.has(parseId(id).cluster));
}
