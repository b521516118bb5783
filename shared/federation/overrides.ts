import { TerminalError } from "../api/errors.ts";
import { isMap, type JsonMap } from "../kube/json.ts";
import { apiVersionOf, type DesiredMeta, type Kind } from "../kube/object.ts";
import { childOf } from "../kube/paths.ts";
import type { Federated, Operation } from "./kinds.ts";

const identity = /^\/(kind|metadata\/(name|namespace|generateName))$/;

const refusal = (problem: string) =>
  new TerminalError(`${problem}. Correct spec.overrides.`, { reason: "ApplyOverridesFailed" });

/**
 * One step of a JSON patch, in place. Returns why it cannot be taken, if so. As in kubefed, and unlike
 * RFC 6902, `replace` sets a missing key and a negative position counts from a list's end.
 */
function perform(object: JsonMap, { op, path, value = null }: Operation): string | undefined {
  if (!path.startsWith("/")) return 'a path starts with "/"';
  if (identity.test(path)) return "an object's kind and name are the same in every cluster";
  const steps = path.split("/").slice(1);
  const keys = steps.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const last = keys.pop() as string;
  const parent = keys.reduce<unknown>(childOf, object);
  const added = op === "remove" ? [] : [structuredClone(value)];
  if (Array.isArray(parent)) {
    const positions = parent.length + (op === "add" ? 1 : 0);
    const written = last === "-" ? parent.length : /^(0|-?[1-9]\d*)$/.test(last) ? Number(last) : Infinity;
    const index = written < 0 ? positions + written : written;
    if (index < 0 || index >= positions) return `the list has no position ${last}`;
    parent.splice(index, op === "add" ? 0 : 1, ...added);
  } else if (!isMap(parent)) {
    return `the template has no object or list at /${steps.slice(0, -1).join("/")}`;
  } else if (op === "remove") {
    if (!Object.hasOwn(parent, last)) return "the template has no such field";
    delete parent[last];
  } else {
    // An assignment would take "__proto__" for the prototype.
    Object.defineProperty(parent, last, {
      value: added[0],
      enumerable: true,
      writable: true,
      configurable: true,
    });
  }
  return undefined;
}

export function overridesFor({ spec }: Federated, cluster: string): Operation[] {
  const entries = spec.overrides?.filter(({ clusterName }) => clusterName === cluster) ?? [];
  if (entries.length > 1) throw refusal(`Cluster ${cluster} has ${entries.length} lists of overrides`);
  return entries[0]?.clusterOverrides ?? [];
}

/** The template after one cluster's overrides. As in kubefed, only overrides can set annotations. */
export function overridden(
  { spec }: Federated,
  operations: Operation[],
): JsonMap & { metadata?: DesiredMeta } {
  const template = structuredClone(spec.template ?? {});
  const { labels = {} } = (template.metadata ?? {}) as DesiredMeta;
  const object = { ...template, metadata: { labels, annotations: {} } };
  const paths = new Set<string>();
  for (const operation of operations) {
    const { op, path } = operation;
    const problem = paths.has(path) ? "that path is overridden twice" : perform(object, operation);
    if (problem) throw refusal(`Cannot ${op || "replace"} ${path}: ${problem}`);
    paths.add(path);
  }
  return object;
}

/** The target kind in the API version that the template or an override asks for. */
export function inVersion<K extends Kind>(target: K, apiVersion: unknown): K {
  if (!apiVersion) return target;
  const asked = { ...target, version: String(apiVersion).split("/").at(-1) };
  if (asked.version && apiVersionOf(asked) === apiVersion) return asked;
  throw refusal(`The apiVersion ${String(apiVersion)} is not in the API group of ${apiVersionOf(target)}`);
}
