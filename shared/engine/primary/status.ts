import type { Change } from "../../events/result.ts";
import { isMap, type JsonMap } from "../../kube/json.ts";
import type { AnyObject, Condition, KubeObject } from "../../kube/object.ts";
import { same } from "../../record/hash.ts";
import { pendingDeletions, whyPending } from "../../record/pending.ts";
import type { RunRecord } from "../../record/record.ts";
import type { Run } from "../inventory/inventory.ts";
import type { Problem } from "../problems.ts";

/** The reason and message of the `Unstable` condition. */
export type Instability = Pick<Problem, "reason" | "message">;

/** The present time, as Kubernetes writes it. */
export const timestamp = (): string => new Date().toISOString().replace(/\.\d+/, "");

/** The condition types that the engine writes. kstatus reads `Stalled`. */
function ownTypes({ snapshot }: Run) {
  const { condition = "Ready" } = snapshot.reconciler;
  const prefix = condition.replace(/Ready$/, "");
  return {
    ready: condition,
    stalled: `${prefix}Stalled`,
    unstable: `${prefix}Unstable`,
    pending: `${prefix}PendingDeletion`,
  };
}

const mostNamed = 10;

/** The reason and message of the `PendingDeletion` condition, if anything waits. */
export function pendingReport(
  { snapshot }: Run,
  { items = [] }: RunRecord,
): Pick<Problem, "reason" | "message"> | undefined {
  const all = pendingDeletions(items);
  if (all.length === 0) return undefined;
  const { name, namespace } = snapshot.primary.metadata;
  const command = `opless approve ${snapshot.reconciler.for.kind.toLowerCase()}/${name}${namespace ? ` -n ${namespace}` : ""}`;
  const lines = [
    ...all.slice(0, mostNamed).map((each) => `${each.title} ${whyPending(each)}.`),
    ...(all.length > mostNamed ? [`${all.length - mostNamed} more wait too.`] : []),
    `What is asked for again is taken back as it is. To delete now, run "${command}".`,
  ];
  const reason = all.every((each) => each.reason === "delay") ? "PruneAfter" : "AwaitingApproval";
  return { reason, message: lines.join("\n") };
}

function outcomeConditions(
  run: Run,
  problem: Problem | undefined,
  slowed?: Instability,
  record?: RunRecord,
): Condition[] {
  const { ready, stalled, unstable, pending } = ownTypes(run);
  const waiting = record && pendingReport(run, record);
  const { reason, message } = problem ?? { reason: "Reconciled", message: "" };
  return [
    { type: ready, status: problem ? "False" : "True", reason, message },
    ...(problem?.state === "stalled" ? [{ type: stalled, status: "True", reason, message } as const] : []),
    ...(slowed ? [{ type: unstable, status: "True", ...slowed } as const] : []),
    ...(waiting ? [{ type: pending, status: "True", ...waiting } as const] : []),
  ];
}

export const statusOf = (primary: KubeObject): JsonMap => {
  const { status } = primary as AnyObject;
  return isMap(status) ? status : {};
};

const conditionsOf = (primary: KubeObject) => (statusOf(primary).conditions ?? []) as Condition[];

/** The `Unstable` condition that the primary had when it was read. */
export function instabilityOf(run: Run): Instability | undefined {
  const found = conditionsOf(run.snapshot.primary).find(({ type }) => type === ownTypes(run).unstable);
  return found && { reason: found.reason ?? "", message: found.message ?? "" };
}

/** The paths of the fields and conditions to which the run gives a new value. */
export function changedStatus(run: Run, problem: Problem | undefined): string[] {
  const { snapshot, cluster, outcome } = run;
  if (!snapshot.reconciler.declared.ownStatus) return [];
  const before = statusOf(snapshot.primary);
  const fields = [...outcome.status].filter(([field, value]) => !same(before[field], value ?? undefined));
  const conditions = [...outcome.conditions.values(), ...outcomeConditions(run, problem)].filter((next) => {
    const old = conditionsOf(snapshot.primary).find(({ type }) => type === next.type);
    const message = cluster.masker.message(next.message ?? "");
    return old?.status !== next.status || old.reason !== next.reason || (old.message ?? "") !== message;
  });
  return [
    ...fields.map(([field]) => `status.${field}`),
    ...conditions.map(({ type }) => `status.conditions[${type}]`),
  ];
}

/** The primary's status with this run's part in it. With no record, it takes this reconciler's part out. */
export function nextStatus(
  run: Run,
  primary: KubeObject,
  next?: {
    record: RunRecord;
    text: string;
    problem?: Problem;
    unstable?: Instability;
    withoutFields?: boolean;
  },
): JsonMap {
  const { snapshot, cluster, outcome } = run;
  const { record: before } = snapshot;
  const observedGeneration = snapshot.primary.metadata.generation;
  const status = { ...statusOf(primary) };
  if (!next?.withoutFields) {
    for (const field of before?.fields ?? []) if (!next?.record.fields?.includes(field)) delete status[field];
    Object.assign(status, Object.fromEntries(outcome.status));
  }

  const existing = conditionsOf(primary);
  const authored = next?.withoutFields ? [] : outcome.conditions.values();
  const fresh = new Map<string, Condition>();
  for (const condition of next
    ? [...authored, ...outcomeConditions(run, next.problem, next.unstable, next.record)]
    : []) {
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
