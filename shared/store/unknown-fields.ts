import type { Schema } from "../kube/crd.ts";
import { isMap, type JsonMap } from "../kube/json.ts";
import type { AnyObject, Kind } from "../kube/object.ts";
import { canonical } from "../record/hash.ts";
import { hasCrd } from "./storage-group.ts";

const schemas = new WeakMap<Kind, Schema | undefined>();

/**
 * Puts back into `after` the fields of `before` that this program's schema does not know.
 * Its author could not have meant to remove them: a newer program wrote them.
 */
export async function keepUnknownFields(kind: Kind, before: AnyObject, after: AnyObject): Promise<void> {
  if (!hasCrd(kind) || !mayHaveLostFields(before, after)) return;
  if (!schemas.has(kind)) {
    const { crdOf } = await import("../crd/generate.ts");
    const version = crdOf(kind).spec.versions.find(({ name }) => name === kind.version);
    schemas.set(kind, version?.schema?.openAPIV3Schema);
  }
  const { metadata: _, ...content } = before;
  restore(schemas.get(kind), content, after);
}

/** Most updates remove nothing, and so need no schema. */
function mayHaveLostFields(before: unknown, after: unknown): boolean {
  if (typeof before !== "object" || before === null) return false;
  return Object.entries(before).some(([key, value]) => {
    const kept = (after as JsonMap | undefined)?.[key];
    return kept === undefined || mayHaveLostFields(value, kept);
  });
}

/** A free-form object has no unknown fields: all of it is the caller's to change. */
function isUnknown(schema: Schema, key: string): boolean {
  const open = schema.additionalProperties || schema["x-kubernetes-preserve-unknown-fields"];
  return !open && schema.properties !== undefined && !Object.hasOwn(schema.properties, key);
}

const schemaOf = ({ properties, additionalProperties }: Schema, key: string): Schema | undefined =>
  properties?.[key] ?? (isMap(additionalProperties) ? additionalProperties : undefined);

function restore(schema: Schema | undefined, before: unknown, after: unknown): void {
  if (!schema) return;
  if (Array.isArray(before) && Array.isArray(after)) restoreItems(schema, before, after);
  if (!isMap(before) || !isMap(after)) return;
  for (const [key, value] of Object.entries(before)) {
    if (!isUnknown(schema, key)) restore(schemaOf(schema, key), value, after[key]);
    else if (after[key] === undefined) after[key] = value;
  }
}

/** Items are paired by their list keys, else by their known content, else by position if the length stayed. */
function restoreItems(list: Schema, before: unknown[], after: unknown[]): void {
  const keys = list["x-kubernetes-list-map-keys"];
  const identity = (item: unknown) =>
    canonical(keys && isMap(item) ? keys.map((key) => item[key]) : knownPart(list.items, item));
  const unpaired = new Map<string, number[]>();
  for (let index = before.length - 1; index >= 0; index--) {
    const id = identity(before[index]);
    if (!unpaired.get(id)?.push(index)) unpaired.set(id, [index]);
  }
  const partners = after.map((item) => unpaired.get(identity(item))?.pop());
  const taken = new Set(partners);
  const byPosition = !keys && before.length === after.length;
  partners.forEach((partner, index) => {
    partner ??= byPosition && !taken.has(index) ? index : undefined;
    if (partner !== undefined) restore(list.items, before[partner], after[index]);
  });
}

function knownPart(schema: Schema | undefined, value: unknown): unknown {
  if (schema && Array.isArray(value)) return value.map((item) => knownPart(schema.items, item));
  if (!schema || !isMap(value)) return value;
  const known = Object.entries(value).filter(([key]) => !isUnknown(schema, key));
  return Object.fromEntries(known.map(([key, field]) => [key, knownPart(schemaOf(schema, key), field)]));
}
