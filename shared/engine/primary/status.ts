import type { Change } from "../../events/result.ts";
import { isMap, type JsonMap } from "../../kube/json.ts";
import type { AnyObject, Condition, KubeObject } from "../../kube/object.ts";
import type { RunRecord } from "../../record/record.ts";
import type { Run } from "../inventory/inventory.ts";
import type { Problem } from "../problems.ts";
import { instability } from "./stability.ts";

/** The present time, as Kubernetes writes it. */
export const timestamp = (): string => new Date().toISOString().replace(/\.\d+/, "");

/** The condition types that the engine writes. kstatus reads `Stalled`. */
function ownTypes({ snapshot }: Run) {
  const { condition = "Ready" } = snapshot.reconciler;
  const prefix = condition.replace(/Ready$/, "");
  return { ready: condition, stalled: `${prefix}Stalled`, unstable: `${prefix}Unstable` };
}

function outcomeConditions(run: Run, record: RunRecord, problem: Problem | undefined): Condition[] {
  const { ready, stalled, unstable } = ownTypes(run);
  const slowed = instability(run, record);
  const { reason, message } = problem ?? { reason: "Reconciled", message: "" };
  return [
    { type: ready, status: problem ? "False" : "True", reason, message },
    ...(problem?.state === "stalled" ? [{ type: stalled, status: "True", reason, message } as const] : []),
    ...(slowed ? [{ type: unstable, status: "True", ...slowed } as const] : []),
  ];
}

export const statusOf = (primary: KubeObject): JsonMap => {
  const { status } = primary as AnyObject;
  return isMap(status) ? status : {};
};

/** The primary's status with this run's part in it. With no record, it takes this reconciler's part out. */
export function nextStatus(
  run: Run,
  primary: KubeObject,
  next?: { record: RunRecord; text: string; problem?: Problem; withoutFields?: boolean },
): JsonMap {
  const { snapshot, cluster, outcome } = run;
  const { record: before } = snapshot;
  const observedGeneration = snapshot.primary.metadata.generation;
  const status = { ...statusOf(primary) };
  if (!next?.withoutFields) {
    for (const field of before?.fields ?? []) if (!next?.record.fields?.includes(field)) delete status[field];
    Object.assign(status, Object.fromEntries(outcome.status));
  }

  const existing = (statusOf(primary).conditions ?? []) as Condition[];
  const authored = next?.withoutFields ? [] : outcome.conditions.values();
  const fresh = new Map<string, Condition>();
  for (const condition of next ? [...authored, ...outcomeConditions(run, next.record, next.problem)] : []) {
    const previous = existing.find(
      ({ type, status }) => type === condition.type && status === condition.status,
    );
    const lastTransitionTime = previous?.lastTransitionTime ?? timestamp();
    const message = cluster.masker.message(condition.message ?? "");
    fresh.set(condition.type, { ...condition, message, observedGeneration, lastTransitionTime });
  }
  const dropped = (before?.conditions ?? []).filter((type) => !next?.record.conditions?.includes(type));
  const ours = [...Object.values(ownTypes(run)), ...dropped];
  const kept = existing.filter(({ type }) => fresh.has(type) || !ours.includes(type));
  status.conditions = [...new Map([...kept.map((each) => [each.type, each] as const), ...fresh]).values()];
  status.opless = { ...(statusOf(primary).opless as JsonMap), [snapshot.owner.reconciler]: next?.text };
  return next ? { ...status, observedGeneration } : status;
}

/** A status as it is and as it would be, without the bookkeeping that moves in every run. */
export function statusSides(...sides: [JsonMap, JsonMap]): Pick<Change, "before" | "after"> {
  const brief = ({ type, status, reason, message }: Condition) => ({
    type,
    status,
    reason,
    message: message || undefined,
  });
  const [before, after] = sides.map(
    ({ opless: _records, observedGeneration: _seen, conditions, ...fields }) => ({
      ...fields,
      conditions: (conditions as Condition[] | undefined)?.map(brief),
    }),
  );
  return { before: before?.conditions && before, after };
}
