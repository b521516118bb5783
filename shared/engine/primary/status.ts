import { isMap, type JsonMap } from "../../kube/json.ts";
import type { AnyObject, Condition, KubeObject } from "../../kube/object.ts";
import type { RunRecord } from "../../record/record.ts";
import { limits } from "../run/limits.ts";
import type { Problem } from "../run/problems.ts";
import type { Run } from "../run/run.ts";

/** A run that changes its own output this often in a row is told so. */
const churnThreshold = 3;

/** Masked and cut to length, for a condition, an Event or a log line. */
export function presentable(run: Run, message: string): string {
  const text = run.secrets.hide(message);
  return text.length > limits.messageLength
    ? `${text.slice(0, limits.messageLength - 1).toWellFormed()}…`
    : text;
}

/** The condition types that the engine writes. kstatus reads `Stalled`. */
function ownTypes({ reconciler: { condition = "Ready" } }: Run) {
  const prefix = condition.replace(/Ready$/, "");
  return { ready: condition, stalled: `${prefix}Stalled`, unstable: `${prefix}Unstable` };
}

/** Why the reconciler is being slowed down, if it is. */
export function instability(
  run: Run,
  { churn = 0 }: RunRecord,
): Pick<Problem, "reason" | "message"> | undefined {
  if (run.contested.length > 0) {
    const message = `Something else keeps changing ${run.contested.sort().join("; ")}. Repairs are slowed down. Leave the field out, or use the ignore option.`;
    return { reason: "FieldContested", message };
  }
  if (churn < churnThreshold || run.unstable.length === 0) return undefined;
  const message = `Each run asks for different content in ${run.unstable.sort().join("; ")}. Runs are slowed down. Keep times and random values out of it, or use createOnly.`;
  return { reason: "OutputChanges", message };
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
  const status = { ...statusOf(primary) };
  const { before, generation: observedGeneration } = run;
  if (!next?.withoutFields) {
    for (const field of before?.fields ?? []) if (!next?.record.fields?.includes(field)) delete status[field];
    Object.assign(status, run.status);
  }

  const existing = (statusOf(primary).conditions ?? []) as Condition[];
  const authored = next?.withoutFields ? [] : run.conditions.values();
  const fresh = new Map<string, Condition>();
  for (const condition of next ? [...authored, ...outcomeConditions(run, next.record, next.problem)] : []) {
    const previous = existing.find(
      ({ type, status }) => type === condition.type && status === condition.status,
    );
    const lastTransitionTime = previous?.lastTransitionTime ?? new Date().toISOString().replace(/\.\d+/, "");
    const message = presentable(run, condition.message ?? "");
    fresh.set(condition.type, { ...condition, message, observedGeneration, lastTransitionTime });
  }
  const dropped = (before?.conditions ?? []).filter((type) => !next?.record.conditions?.includes(type));
  const ours = [...Object.values(ownTypes(run)), ...dropped];
  const kept = existing.filter(({ type }) => fresh.has(type) || !ours.includes(type));
  status.conditions = [...new Map([...kept.map((each) => [each.type, each] as const), ...fresh]).values()];
  status.opless = { ...(statusOf(primary).opless as JsonMap), [run.owner.reconciler]: next?.text };
  return next ? { ...status, observedGeneration } : status;
}
