import { hasCode } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { describeId, parseId, placeOf, type Target } from "../../record/ids.ts";
import { absent, appliedEntry, deleterOf, namesOwner, readMark, sight } from "../../record/mark.ts";
import { ownerLabel } from "../../record/names.ts";
import { type Item, itemKey } from "../../record/record.ts";
import { recallClaim } from "../externals/claims.ts";
import { contentOf } from "../dependents/content.ts";
import { removeExternal, type Tools } from "../externals/external.ts";
import type { IntentLog } from "../primary/intents.ts";
import { mayHaveMoved } from "./moved.ts";
import { undoPatch } from "../patches/patch.ts";
import { preview } from "../cluster/preview.ts";
import { explained, Waiting } from "../run/problems.ts";
import type { Run } from "../run/run.ts";
import { type Scope, unknownScope } from "../run/scope.ts";
import { project } from "../dependents/shapes.ts";
import { isOutOfExistence, surveyPlace } from "./scan.ts";
import { recall } from "./targets.ts";

const maxAttempts = 6;

/** Acts on an object only if its own mark proves it ours, and only on the version that showed the mark. */
async function withProof(run: Run, target: Target, act: (live: KubeObject) => Promise<void>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    const live = await run.get(target, !run.dry);
    const mark = live && readMark(target, live.metadata);
    if (!live || !namesOwner(mark, run.owner) || deleterOf(mark, live.metadata) !== run.owner.uid) return;
    try {
      return await act(live);
    } catch (error) {
      if (!hasCode(error, 404, 409) || attempt === maxAttempts) throw error;
    }
  }
}

const removeDependent = (run: Run, target: Target) =>
  withProof(run, target, async (live) => {
    const { uid, resourceVersion, deletionTimestamp } = live.metadata;
    let remaining: KubeObject | undefined = deletionTimestamp ? live : undefined;
    if (!remaining) {
      if (!run.dry) {
        remaining = await run.send(target.cluster, (kube, { signal }) =>
          kube.delete(target.kind, target, { preconditions: { uid, resourceVersion }, signal }),
        );
      }
      const owned = () => project(live, {}, appliedEntry(run.owner.reconciler, live.metadata)?.fieldsV1);
      run.changed(
        "delete",
        target,
        preview(run, target.kind, () => ({ before: contentOf(target.kind, owned(), "") })),
      );
    }
    if (!remaining) return;
    run.suspects.add(target.id);
    run.unsettled.set(target.id, remaining);
    const holders = remaining.metadata.finalizers?.join(", ");
    throw new Waiting(
      "Terminating",
      `${describeId(target.id)} is being deleted${holders ? `, and waits for ${holders}` : ""}.`,
    );
  });

/** Leaves a dependent where it is, out of reach of garbage collection. Its mark lets a namesake take it back. */
export const disown = (run: Run, target: Target): Promise<void> =>
  withProof(run, target, async ({ metadata }) => {
    const ownerReferences = metadata.ownerReferences?.filter(({ uid }) => uid !== run.owner.uid);
    const dropped = [ownerLabel(run.owner.reconciler), ...(run.reconciler.dropsOnOrphan ?? [])];
    const labels = Object.fromEntries(dropped.map((label) => [label, null]));
    const patch = { metadata: { resourceVersion: metadata.resourceVersion, labels, ownerReferences } };
    if (!run.dry)
      await run.send(target.cluster, (kube, options) => kube.patch(target.kind, target, patch, options));
    run.changed("update", target);
  });

async function remove(run: Run, item: Item, tools: Tools): Promise<void> {
  const { id, type } = item;
  const target = type === "external" ? recallClaim(run, id) : recall(run, type ? "patches" : "owns", id);
  try {
    if (!target?.name)
      tools.log.warn(`Leaving ${describeId(id)} as it is: the reconciler does not declare it.`);
    else if (type === "external") await removeExternal(run, target, tools);
    else await (type === "patch" ? undoPatch : removeDependent)(run, target);
  } catch (error) {
    if (type === "external" || !isOutOfExistence(error))
      throw explained(`remove ${item.title ?? describeId(id)}`, error);
  }
  run.items.delete(itemKey(item));
}

/** The scope that decides about an item: its own, or the nearest around it that this run entered. */
function judgeOf(run: Run, { scope = "" }: Item): Scope {
  let judge = run.root;
  for (const name of scope.split("/")) {
    const inner = run.scopes.get(judge.path ? `${judge.path}/${name}` : name);
    if (!inner) break;
    judge = inner;
  }
  return judge;
}

const nested = (a = "", b = "") => !a || !b || `${a}/`.startsWith(`${b}/`) || `${b}/`.startsWith(`${a}/`);

/** Removes what complete scopes no longer ask for, last made first. Each wave is gone before the next starts. */
export async function prune(run: Run, intents: IntentLog, tools: Tools): Promise<void> {
  const { complete } = run;
  if (complete) {
    const inUse = new Set([...run.wanted.keys()].map(placeOf));
    const abandoned = [...intents.stored("places")].filter((place) => !inUse.has(place));
    await Promise.all(
      abandoned.map((place) =>
        surveyPlace(run, place).catch((error) => run.note(run.root, error, parseId(place).cluster)),
      ),
    );
  }
  const waves = new Map<number, Item[]>();
  const moved = mayHaveMoved(run);
  for (const [key, item] of run.items) {
    const lost = item.scope === unknownScope;
    if (run.wanted.has(key) || !(lost ? complete : judgeOf(run, item).complete)) continue;
    if (moved(item)) {
      run.items.set(key, { ...item, scope: unknownScope });
      continue;
    }
    const wave = lost ? Infinity : (item.wave ?? 0);
    if (!waves.get(wave)?.push(item)) waves.set(wave, [item]);
  }
  // A cluster may have been left out because its credentials were taken away. Then its objects are to stay.
  if (!run.primary.metadata.deletionTimestamp) {
    const left = new Set([...waves.values()].flat().map(({ id }) => parseId(id).cluster));
    for (const { cluster } of run.scopes.values()) left.delete(cluster);
    for (const cluster of left) if (cluster) run.environment.clusters?.forget(cluster);
  }
  const blocked = new Set<string | undefined>();
  for (const [, items] of [...waves].sort(([a], [b]) => b - a)) {
    const free = items.filter(({ scope }) => ![...blocked].some((other) => nested(scope, other)));
    if (run.stop.signal.aborted) return run.note(run.root, run.stop.signal.reason);
    await Promise.all(
      free.map((item) =>
        remove(run, item, tools).catch((error) => {
          blocked.add(item.scope);
          run.note(judgeOf(run, item), error, parseId(item.id).cluster);
        }),
      ),
    );
  }
}

/**
 * Records how the suspects that the run did not settle look, so that the watcher falls silent.
 * Without a stamp they are applied again when a run does reach them.
 */
export async function acknowledge(run: Run): Promise<void> {
  const { reconciler, uid } = run.owner;
  const look = async (id: string) => {
    const item = run.items.get(id);
    const target = item && recall(run, "owns", id);
    if (!target?.name) return;
    // A second read could record the very change that the run waits for, and then nothing would wake it.
    const live =
      run.unsettled.get(id) ??
      (await run.get(target, true).catch((error) => {
        if (!isOutOfExistence(error)) throw error;
      }));
    const seen = live && sight(reconciler, target, live);
    const ours = seen && namesOwner(seen.mark, run.owner) ? seen : undefined;
    const fingerprint = ours?.fingerprint ?? absent;
    if (item?.scope === unknownScope && ours?.mark.uid !== uid) run.items.delete(id);
    else if (item && fingerprint !== item.fingerprint) {
      const stamp = item.done ? item.stamp : undefined;
      run.items.set(id, { ...item, stamp, fingerprint, at: live?.metadata.resourceVersion });
    }
  };
  // One that cannot be read stays as recorded, and the watcher asks again later.
  await Promise.allSettled([...run.suspects].map(look));
}
