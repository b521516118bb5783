import type { Reconciler } from "../../shared/api/reconciler.ts";
import { withSpawned } from "../../shared/engine/spawned.ts";
import type { Kube } from "../../shared/kube/client.ts";
import { type Counted, countedOf, countsOf } from "../../shared/record/counts.ts";
import { inReach, isSelected, namespacesOf } from "../../shared/record/declarations.ts";
import { readRecord } from "../../shared/record/record.ts";

/** Where the metrics are in CloudWatch. The dimension's value is the operator's id. */
export const cloudWatch = { namespace: "opless", dimension: "Operator" };

/** Reads every primary's record, and returns the values of the metrics. No operator code runs for them. */
export async function measurePrimaries(kube: Kube, reconcilers: Reconciler[]) {
  const counted: Counted[] = [];
  for (const { declared } of await withSpawned(kube, reconcilers)) {
    for (const namespace of namespacesOf(declared, {}, declared.for)) {
      for await (const { items } of kube.pages(declared.for, { namespace })) {
        const ours = items.filter((each) => inReach(declared, each.metadata) && isSelected(declared, each));
        counted.push(...ours.map((primary) => countedOf(primary, readRecord(declared, primary).record)));
      }
    }
  }
  const { states, pendingDeletions, longestWaitSeconds } = countsOf(counted);
  return {
    Primaries: counted.length,
    FailedPrimaries: states.failed,
    StalledPrimaries: states.stalled,
    LongestWaitSeconds: longestWaitSeconds,
    PendingDeletions: pendingDeletions,
  };
}

export type Metrics = Awaited<ReturnType<typeof measurePrimaries>>;

/** A log line in CloudWatch's embedded metric format, which needs no call and no permission. */
export function metricsLine(operator: string, metrics: Metrics): string {
  const { namespace, dimension } = cloudWatch;
  const Metrics = Object.keys(metrics).map((Name) => ({ Name }));
  const _aws = {
    Timestamp: Date.now(),
    CloudWatchMetrics: [{ Namespace: namespace, Dimensions: [[dimension]], Metrics }],
  };
  return `${JSON.stringify({ _aws, [dimension]: operator, ...metrics })}\n`;
}
