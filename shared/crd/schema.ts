import { OplessError } from "../kube/errors.ts";
import type { KindInfo } from "../kube/object.ts";
import type { Schema } from "../kube/crd.ts";

/** A schema in the making. `finish` turns `immutable` into rules. */
export interface Draft extends Schema {
  immutable?: boolean;
}

/** Refuses what a CRD cannot express. `path` starts with the kind's name. */
export function inexpressible(path: string, what: string, remedy: string): never {
  throw new OplessError(`${path}: a CRD cannot express ${what}. ${remedy}.`);
}

export const crdName = ({ plural, group }: KindInfo): string => `${plural}.${group}`;

export const mapValues = <A, B>(map: Record<string, A>, change: (value: A, key: string) => B) =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));

/** A copy of `schema` in which `change` has replaced each field's, item's and map value's schema. */
export function mapChildren(schema: Schema, change: (child: Schema, step: string) => Schema): Schema {
  const { properties, items, additionalProperties: values } = schema;
  return {
    ...schema,
    ...(properties && { properties: mapValues(properties, (child, key) => change(child, `.${key}`)) }),
    ...(items && { items: change(items, "[*]") }),
    ...(typeof values === "object" && { additionalProperties: change(values, ".*") }),
  };
}

const ranks: Record<string, number> = {
  description: -4,
  type: -3,
  format: -2,
  required: -1,
  items: 1,
  additionalProperties: 2,
  properties: 3,
};

/** Drops what is empty and sorts the rest, so that the order in which checks were written changes no byte. */
export function tidy(schema: Schema): Schema {
  const keywords = (Object.keys(schema) as (keyof Schema)[]).filter((keyword) =>
    keyword === "required" || keyword === "properties"
      ? Object.keys(schema[keyword] ?? {}).length > 0
      : schema[keyword] !== undefined,
  );
  const sorted: Record<string, unknown> = {};
  for (const keyword of keywords.sort((a, b) => (ranks[a] ?? 0) - (ranks[b] ?? 0) || (a < b ? -1 : 1))) {
    sorted[keyword] = schema[keyword];
  }
  return sorted;
}

export const intOrString = (): Schema => ({
  "x-kubernetes-int-or-string": true,
  anyOf: [{ type: "integer" }, { type: "string" }],
});

/** The API server refuses null wherever there is an `enum`, but does not look into `allOf` for it. */
export function nullable({ enum: values, ...schema }: Draft): Draft {
  return { ...schema, nullable: true, ...(values && { allOf: [...(schema.allOf ?? []), { enum: values }] }) };
}

/** Cuts descriptions to `limit` characters, at a sentence's end where there is one. 0 drops them. */
export function trimDescriptions(schema: Schema, limit: number): Schema {
  const trimmed = mapChildren(schema, (child) => trimDescriptions(child, limit));
  if (trimmed.description === undefined || trimmed.description.length <= limit) return trimmed;
  const start = trimmed.description.slice(0, limit + 1);
  const cut = /^[^]*[.!?](?=\s)/.exec(start)?.[0] ?? start.slice(0, limit).replace(/[\ud800-\udbff]$/, "");
  if (cut.trimEnd()) trimmed.description = cut.trimEnd();
  else delete trimmed.description;
  return trimmed;
}
