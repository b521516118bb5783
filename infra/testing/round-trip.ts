import fc from "fast-check";
import type { CustomKind } from "../../shared/api/kind.ts";
import { convert, withDefaults } from "../../shared/crd/conversion.ts";
import { crdOf } from "../../shared/crd/generate.ts";
import { fieldPath, readSpec } from "../../shared/api/parse.ts";
import { messageOf, OplessError } from "../../shared/kube/errors.ts";
import { parseJson, toJson } from "../../shared/kube/json.ts";
import { type AnyObject, apiVersionOf } from "../../shared/kube/object.ts";
import { valuesOf } from "./arbitrary.ts";

export interface RoundTripOptions {
  /** How many random objects to try in each direction. The default is 100. */
  runs?: number;
  /** The same seed tries the same objects. The default is 1. */
  seed?: number;
  /** Passes over objects that the API server would refuse for a CEL rule or a hook. */
  where?(object: AnyObject): boolean;
}

function firstDifference(sent: unknown, back: unknown, path: PropertyKey[]): string | undefined {
  if (typeof sent !== "object" || typeof back !== "object" || !sent || !back) {
    return toJson(sent) === toJson(back)
      ? undefined
      : `${fieldPath(path)} was ${toJson(sent)} and comes back as ${toJson(back)}`;
  }
  for (const key of new Set([...Object.keys(sent), ...Object.keys(back)])) {
    const step = Array.isArray(sent) ? Number(key) : key;
    const found = firstDifference(Reflect.get(sent, key), Reflect.get(back, key), [...path, step]);
    if (found) return found;
  }
  return undefined;
}

/** Converts as the API server would have it done, which then prunes what the target does not declare. */
function stored(hub: CustomKind, object: AnyObject, target: CustomKind): AnyObject {
  const converted = parseJson<AnyObject>(toJson(convert(hub, object, apiVersionOf(target))));
  const {
    bare,
    issues: [issue],
  } = readSpec(target.definition.spec, converted.spec);
  if (issue)
    throw new Error(
      `it is not a valid ${target.version}: ${fieldPath(["spec", ...issue.path])}: ${issue.message}`,
    );
  const { labels = {}, annotations = {} } = converted.metadata;
  return {
    ...converted,
    metadata: { ...converted.metadata, labels, annotations },
    spec: target.definition.spec.parse(bare),
  };
}

function checkDirection(
  hub: CustomKind,
  from: CustomKind,
  via: CustomKind,
  options: RoundTripOptions,
): number {
  const { spec, status } = crdOf(from).spec.versions[0]!.schema!.openAPIV3Schema!.properties!;
  const metadata = { name: "sample", uid: "sample", resourceVersion: "1", labels: {}, annotations: {} };
  const objects = fc.record({ spec: valuesOf(spec!), status: valuesOf(status!) });
  const build = (content: { spec: unknown }) =>
    withDefaults(from, { apiVersion: apiVersionOf(from), kind: from.kind, metadata, ...content });
  const property = fc.property(objects, (content) => {
    const { bare, issues } = readSpec(from.definition.spec, content.spec);
    fc.pre(issues.length === 0);
    const object = build({ ...content, spec: from.definition.spec.parse(bare) });
    fc.pre(options.where?.(object) ?? true);
    const difference = firstDifference(object, stored(hub, stored(hub, object, via), from), []);
    if (difference) throw new Error(difference);
  });
  const result = fc.check(property, { numRuns: options.runs ?? 100, seed: options.seed ?? 1 });
  if (!result.failed) return result.numRuns;
  const trip = `${hub.kind} ${from.version} to ${via.version} and back`;
  if (!result.counterexample)
    throw new OplessError(`${trip}: too few random objects were valid. Loosen "where".`);
  throw new OplessError(
    `${trip}: ${messageOf(result.errorInstance)}. Keep what a version cannot hold in an annotation.\n` +
      `The object: ${toJson(result.counterexample[0])}`,
  );
}

/**
 * Converts random objects from the hub to each other version and back, and the other way round. Throws
 * with the smallest object that loses something, and otherwise returns how many were tried.
 */
export function checkRoundTrip(kind: CustomKind, options: RoundTripOptions = {}): number {
  if (kind.otherVersions.length === 0) {
    throw new OplessError(`${kind.kind} has only ${kind.version}. Pass the kind that withVersion returns.`);
  }
  return kind.otherVersions
    .flatMap(({ kind: other }) => [
      checkDirection(kind, other, kind, options),
      checkDirection(kind, kind, other, options),
    ])
    .reduce((total, runs) => total + runs);
}
