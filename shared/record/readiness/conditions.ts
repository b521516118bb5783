import type { Condition, KubeObject } from "../../kube/object.ts";

export interface Readiness {
  state: "ready" | "waiting" | "failed";
  /** What is still missing or what went wrong. */
  message?: string;
}

/** Any object, with the status fields that most kinds share. */
export interface Observed<Spec = unknown, Status = unknown> extends KubeObject {
  spec?: Spec;
  status?: Status & Record<string, unknown> & { observedGeneration?: number; conditions?: Condition[] };
}

export const ready: Readiness = { state: "ready" };
export const waiting = (message: string): Readiness => ({ state: "waiting", message });
export const failed = (message: string): Readiness => ({ state: "failed", message });
export const unseen = waiting("its controller has not seen the latest change");

/** The objects in a list. A custom resource's status can hold anything under a familiar name. */
export const itemsOf = <T>(list: T[] | undefined): T[] => (Array.isArray(list) ? list.filter(Boolean) : []);

export const condition = ({ status }: Observed, type: string): Condition | undefined =>
  itemsOf(status?.conditions).find((each) => each.type === type);

export const isTrue = (object: Observed, type: string): boolean => condition(object, type)?.status === "True";

export const explain = (c: Condition | undefined): string =>
  c?.message || c?.reason || `its ${c?.type} condition is ${c?.status}`;

/** Whether a status or a condition was written for another generation. Not every controller says. */
export function isStale(
  { metadata }: Observed,
  report: { observedGeneration?: number } | undefined,
): boolean {
  const observed = Number(report?.observedGeneration ?? NaN);
  return metadata.generation !== undefined && Number.isInteger(observed) && observed !== metadata.generation;
}

/** Waits unless each required condition is there, and each of either list that is there is true and current. */
export function unmet(object: Observed, required: string[], optional: string[] = []): Readiness | undefined {
  for (const type of [...required, ...optional]) {
    const found = condition(object, type);
    if (found && isStale(object, found)) return unseen;
    if (found && found.status !== "True") return waiting(explain(found));
  }
  const missing = required.find((type) => !condition(object, type));
  return missing ? waiting(`its controller has not reported the ${missing} condition`) : undefined;
}
