import { toJson } from "../kube/json.ts";
import type { Crd, CrdStatus, CrdVersion, Schema } from "../kube/crd.ts";

const anything: Schema = { "x-kubernetes-preserve-unknown-fields": true, nullable: true };
const typeName = (schema: Schema) =>
  schema["x-kubernetes-int-or-string"] ? "int-or-string" : (schema.type ?? "any");
const widenings = new Set(["integer number", "integer int-or-string", "string int-or-string"]);

/** The API server reorders keys, so they are compared sorted. */
function canonical(value: unknown): string {
  if (typeof value !== "object" || value === null) return toJson(value);
  const entries = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return `{${entries
    .map(([key, inner]) => `${toJson(key)}:${canonical(inner)}`)
    .sort()
    .join()}}`;
}

function missingFrom<T>(list: T[] = [], wanted: T[] = []): T[] {
  const present = new Set(list.map(canonical));
  return wanted.filter((item) => !present.has(canonical(item)));
}

function* tightenedBounds(old: Schema, next: Schema): Generator<string> {
  for (const unit of ["imum", "Length", "Items", "Properties"] as const) {
    if (old.type && old.type !== next.type && (old.type === "string") === (unit === "imum")) continue;
    for (const side of ["min", "max"] as const) {
      const keyword = `${side}${unit}` as const;
      const exclusive = side === "min" ? "exclusiveMinimum" : "exclusiveMaximum";
      const [was, now] = [old[keyword] ?? (side === "min" && unit !== "imum" ? 0 : undefined), next[keyword]];
      if (now === undefined) continue;
      if (was === undefined || (side === "min" ? now > was : now < was)) {
        yield `${keyword} tightens from ${was ?? "none"} to ${now}`;
      } else if (unit === "imum" && now === was && next[exclusive] && !old[exclusive]) {
        yield `${keyword} ${now} becomes exclusive`;
      }
    }
  }
  if (next.multipleOf && (old.multipleOf ?? NaN) % next.multipleOf !== 0) {
    yield `must now be a multiple of ${next.multipleOf}`;
  }
}

function* tightenedValues(old: Schema, next: Schema): Generator<string> {
  yield* tightenedBounds(old, next);
  if (old.nullable && !next.nullable) yield "may no longer be null";
  if (next.enum && !old.enum) yield `is now limited to ${toJson(next.enum)}`;
  const dropped = next.enum ? missingFrom(next.enum, old.enum) : [];
  if (dropped.length > 0) yield `no longer allows ${dropped.map(toJson).join(", ")}`;
  if (next.pattern && next.pattern !== old.pattern) yield `must now match ${next.pattern}`;
  const harmless = !next.format || next.format === old.format || /^(int64|double)$/.test(next.format);
  if (!harmless) yield `must now have the format ${next.format}`;
  const [oldRules, newRules] = [old, next].map((schema) =>
    schema["x-kubernetes-validations"]?.map(({ rule }) => rule),
  );
  for (const rule of missingFrom(oldRules, newRules)) yield `has a new rule: ${rule}`;
  const narrower = {
    anyOf:
      next.anyOf &&
      !next["x-kubernetes-int-or-string"] &&
      (!old.anyOf || missingFrom(next.anyOf, old.anyOf).length > 0),
    allOf: missingFrom(old.allOf, next.allOf).length > 0,
    oneOf: next.oneOf && canonical(next.oneOf) !== canonical(old.oneOf),
    not: next.not && canonical(next.not) !== canonical(old.not),
  };
  for (const [keyword, changed] of Object.entries(narrower))
    if (changed) yield `has new constraints in ${keyword}`;
  const [was, now] = [old, next].map((schema) =>
    [schema["x-kubernetes-list-type"] ?? "atomic", ...(schema["x-kubernetes-list-map-keys"] ?? [])].join(" "),
  );
  if (was !== now) yield `changes its list type from ${was} to ${now}`;
}

/** A nullable field has its `enum` inside `allOf`. */
function plainEnum(schema: Schema): Schema {
  const holder = schema.allOf?.find((part) => part.enum && Object.keys(part).length === 1);
  return holder && !schema.enum
    ? { ...schema, ...holder, allOf: schema.allOf?.filter((part) => part !== holder) }
    : schema;
}

/** The schema of the fields that an object does not name. */
function otherFields(schema: Schema): Schema | undefined {
  const { additionalProperties: values } = schema;
  if (typeof values === "object") return values;
  return values || schema["x-kubernetes-preserve-unknown-fields"] ? anything : undefined;
}

function* schemaBreaks(old: Schema, next: Schema, path: string): Generator<string> {
  if (next === anything) return;
  const [was, now] = [typeName(old), typeName(next)];
  if (was !== now && now !== "any" && !widenings.has(`${was} ${now}`)) {
    yield `${path} changes type from ${was} to ${now}`;
    return;
  }
  const here = path || "the object";
  const inside = (name: string) => (path ? `${path}.${name}` : name);
  for (const problem of tightenedValues(plainEnum(old), plainEnum(next))) yield `${here} ${problem}`;
  const [oldFields, newFields] = [old, next].map(
    ({ properties = {} }) => new Map(Object.entries(properties)),
  );
  for (const name of missingFrom(old.required, next.required)) {
    if (newFields!.get(name)?.default === undefined) yield `${inside(name)} is newly required`;
  }
  for (const name of next.required ?? []) {
    const lostDefault =
      oldFields!.get(name)?.default !== undefined && newFields!.get(name)?.default === undefined;
    if (lostDefault && old.required?.includes(name))
      yield `${inside(name)} is required and loses its default`;
  }
  const [oldOthers, newOthers] = [otherFields(old), otherFields(next)];
  for (const name of new Set([...oldFields!.keys(), ...newFields!.keys()])) {
    const [before, after] = [oldFields!.get(name) ?? oldOthers, newFields!.get(name) ?? newOthers];
    // The API server keeps these three whether or not the schema names them.
    if (!before || (!path && /^(apiVersion|kind|metadata)$/.test(name) && (!after || before === anything)))
      continue;
    if (after) yield* schemaBreaks(before, after, inside(name));
    else yield `${inside(name)} is removed`;
  }
  if (oldOthers && newOthers) yield* schemaBreaks(oldOthers, newOthers, inside("*"));
  else if (oldOthers) yield `${here} no longer keeps fields that it does not name`;
  if (old.items && next.items) yield* schemaBreaks(old.items, next.items, `${path}[*]`);
}

const schemaOf = (version: CrdVersion): Schema => version.schema?.openAPIV3Schema ?? anything;

function* versionBreaks(old: CrdVersion, next: CrdVersion): Generator<string> {
  for (const name of ["status", "scale"] as const) {
    if (old.subresources?.[name] && !next.subresources?.[name]) yield `the ${name} subresource is removed`;
  }
  for (const { jsonPath } of missingFrom(next.selectableFields, old.selectableFields)) {
    yield `${jsonPath} is no longer selectable`;
  }
  yield* schemaBreaks(schemaOf(old), schemaOf(next), "");
}

/** The ways in which replacing `old` with `next` would break stored objects or clients. */
export function breakingChanges(old: Crd & { status?: CrdStatus }, next: Crd): string[] {
  const found: string[] = [];
  if (old.spec.scope !== next.spec.scope)
    found.push(`the scope changes from ${old.spec.scope} to ${next.spec.scope}`);
  const [oldKind, newKind] = [old.spec.names.kind, next.spec.names.kind];
  if (oldKind !== newKind) found.push(`the kind changes from ${oldKind} to ${newKind}`);
  // Only a CRD read from a cluster says which versions objects are stored in.
  const known = old.status?.storedVersions?.length ? old.status.storedVersions : undefined;
  for (const version of old.spec.versions) {
    const { name, served, deprecated, storage } = version;
    const successor = next.spec.versions.find((candidate) => candidate.name === name);
    if (!successor && (storage || known?.includes(name))) {
      found.push(
        `${name} is removed, but objects are stored in it: keep it until opless crd migrate has run`,
      );
    } else if (served && !successor?.served && !(deprecated && (known || successor))) {
      found.push(`${name} is no longer served: deprecate it, then set served to false, then remove it`);
    }
    if (successor) for (const problem of versionBreaks(version, successor)) found.push(`${name}: ${problem}`);
  }
  const [from, to] = [old, next].map(({ spec }) => spec.versions.find(({ storage }) => storage));
  if (from && to && from.name !== to.name && next.spec.conversion?.strategy !== "Webhook") {
    for (const problem of schemaBreaks(schemaOf(from), schemaOf(to), "")) {
      found.push(`storage moves from ${from.name} to ${to.name} with no conversion: ${problem}`);
    }
  }
  return found;
}
