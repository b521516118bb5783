import pLimit from "p-limit";
import type { Reconciler } from "../../api/reconciler.ts";
import type { Kube } from "../../kube/client.ts";
import { Clusters } from "../../kube/clusters.ts";
import { isKindNotServed, messageOf } from "../../kube/errors.ts";
import { describe, type KubeObject } from "../../kube/object.ts";
import { awaitsCleanup, inReach, namespacesOf } from "../../record/declarations.ts";
import { describeId, placeOf } from "../../record/ids.ts";
import { guardOf } from "../../record/record.ts";
import type { Logger } from "../../telemetry/log.ts";
import { dryCluster } from "../cluster/dry.ts";
import { liveCluster } from "../cluster/live.ts";
import { liveReader } from "../cluster/reader.ts";
import type { Run } from "../inventory/inventory.ts";
import { isCollectable, recall } from "../inventory/targets.ts";
import { removeFinalizer } from "../primary/commit.ts";
import { deleteMarker } from "../primary/orphan-marker.ts";
import { PrimaryGone, PrimaryWriter } from "../primary/primary.ts";
import { explained } from "../problems.ts";
import { runOf } from "../run/reconcile.ts";
import { withSpawned } from "../spawned.ts";
import { snapshotOf } from "../snapshot.ts";

/** A primary that no longer waits for its operator. */
export interface Released {
  reconciler: string;
  object: string;
  /** It was being deleted, and goes now without its cleanup. */
  deleting: boolean;
  /** What nothing will remove when it is deleted. */
  staysBehind: string[];
}

export interface ReleaseOptions {
  reconcilers: Reconciler[];
  kube: Kube;
  log: Logger;
  dry: boolean;
}

/** From the record, and from the intents of a run that crashed before it left one. */
function leftovers(run: Run): string[] {
  const { snapshot } = run;
  const { patch = [], external = [], places = [] } = snapshot.intents;
  const items = [...snapshot.items.values()];
  const recorded = (type: string | undefined) =>
    items.filter((item) => item.type === type).map(({ id }) => id);
  const dependents = recorded(undefined);
  const known = new Set(dependents.map(placeOf));
  const uncollected = dependents.filter((id) => {
    const target = recall(run, "owns", id);
    return !target || !isCollectable(snapshot, target);
  });
  return [
    ...uncollected.map(describeId),
    ...places.filter((place) => !known.has(place)).map((place) => `perhaps a ${describeId(place)}`),
    ...[...new Set([...recorded("patch"), ...patch])].map((id) => `the patch on ${describeId(id)}`),
    ...[...new Set([...recorded("external"), ...external])].map(
      (id) =>
        `${snapshot.items.get(`external:${id}`)?.title ?? "an external resource"}, claimed by ${describeId(id)}`,
    ),
    ...(snapshot.reconciler.finalize ? ["whatever finalize would clean up"] : []),
  ];
}

async function releaseOne(run: Run): Promise<Released> {
  const {
    reconciler,
    primary: { metadata },
  } = run.snapshot;
  const staysBehind = leftovers(run);
  // The finalizer goes last, so that a release that was cut short finds this primary again.
  await deleteMarker(run);
  await removeFinalizer(run, new PrimaryWriter(run)).catch((error) => {
    if (!(error instanceof PrimaryGone)) throw error;
  });
  const object = describe(reconciler.for, metadata);
  return {
    reconciler: reconciler.name,
    object,
    deleting: metadata.deletionTimestamp !== undefined,
    staysBehind,
  };
}

async function guardedPrimaries({ declared }: Reconciler, kube: Kube): Promise<KubeObject[]> {
  const guarded: KubeObject[] = [];
  for (const namespace of namespacesOf(declared, {}, declared.for)) {
    for await (const { items } of kube.pages(declared.for, { namespace })) {
      guarded.push(
        ...items.filter(
          (each) =>
            inReach(declared, each.metadata) &&
            (guardOf(declared.name, each) || awaitsCleanup(declared, each)),
        ),
      );
    }
  }
  return guarded;
}

/** Takes the reconcilers' finalizers off their primaries, and cleans nothing up. One failure stops no other. */
export async function release({ reconcilers, kube, log, dry }: ReleaseOptions) {
  const clusters = new Clusters(kube);
  const open = dry ? dryCluster(liveReader(clusters)) : liveCluster(clusters);
  const released: Released[] = [];
  const errors: string[] = [];
  const fail = (doing: string) => (error: unknown) => {
    // Without its CRD, a kind has no objects to hold up.
    if (!isKindNotServed(error)) errors.push(messageOf(explained(doing, error)));
    return [];
  };
  for (const reconciler of await withSpawned(kube, reconcilers)) {
    const primaries = await guardedPrimaries(reconciler, kube).catch(fail(`list ${reconciler.for.plural}`));
    const results = await pLimit(16).map(primaries, (primary) => {
      const { name, namespace } = primary.metadata;
      const snapshot = snapshotOf(reconciler, { reconciler: reconciler.name, name, namespace }, primary);
      const run = runOf(snapshot, open(snapshot), log, new AbortController().signal);
      return releaseOne(run).catch(fail(`release ${describe(reconciler.for, primary.metadata)}`));
    });
    for (const result of results.flat()) released.push(result);
  }
  return { released, errors };
}
