import { type Draft, inexpressible, mapChildren, tidy } from "./schema.ts";
import type { CelRule, Schema } from "../kube/crd.ts";

const reserved =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;
const escapes: Record<string, string> = { __: "underscores", ".": "dot", "-": "dash", "/": "slash" };

function celName(name: string, path: string): string {
  if (reserved.test(name)) return `__${name}__`;
  if (!/^[a-zA-Z_./-][\w./-]*$/.test(name)) inexpressible(path, `a rule on the field "${name}"`, "Rename it");
  return name.replace(/__|[./-]/g, (found) => `__${escapes[found]}__`);
}

const mayBeAbsent = (parent: Schema, name: string, child: Schema): boolean =>
  !parent.required?.includes(name) && child.default === undefined;

/** The immutable fields in `schema`, itself included, each as the names that lead to it. */
function immutablePaths(schema: Draft): string[][] {
  if (schema.immutable) return [[]];
  return Object.entries(schema.properties ?? {}).flatMap(([name, child]) =>
    immutablePaths(child).map((names) => [name, ...names]),
  );
}

/** A field's own rule runs only while old and new both have it, so its parent must watch it come and go. */
function presenceRules(schema: Schema, path: string): CelRule[] {
  return Object.entries(schema.properties ?? {})
    .filter(([name, child]) => mayBeAbsent(schema, name, child))
    .flatMap(([name, child]) => immutablePaths(child).map((names) => [name, ...names]))
    .map((names) => {
      const steps = names.map((name) => celName(name, path));
      const has = (root: string) => {
        const tests = steps.map((_, index) => `has(${root}.${steps.slice(0, index + 1).join(".")})`);
        return tests.length > 1 ? `(${tests.join(" && ")})` : tests[0];
      };
      return {
        rule: `${has("self")} == ${has("oldSelf")}`,
        message: `${names.join(".")} is immutable, and cannot be added or removed`,
      };
    });
}

function checkList({ items, ...list }: Schema, path: string): void {
  const type = list["x-kubernetes-list-type"];
  if (type !== "map" && type !== "set") return;
  if (!items || items.nullable)
    inexpressible(path, `a ${type} list of this type`, "Use an array without nulls");
  if (type === "set" && items.type === "object" && items["x-kubernetes-map-type"] !== "atomic") {
    inexpressible(path, "a set of objects", "Use field.listMap(), or add .check(field.atomic()) to the item");
  }
  for (const name of list["x-kubernetes-list-map-keys"] ?? []) {
    const key = items.properties?.[name];
    if (
      !key ||
      key.nullable ||
      key.type === "object" ||
      key.type === "array" ||
      mayBeAbsent(items, name, key)
    ) {
      const remedy =
        "Make it a string, number or boolean that is required or has a default, and is not nullable";
      inexpressible(`${path}[*].${name}`, "this key of a list", remedy);
    }
  }
}

/** For a whole number the API server drops a bound's fraction: at least 0.5 lets 0 in, and below 4.5 keeps 4 out. */
function guardFractions(schema: Schema, path: string): void {
  if (!Number.isInteger(schema.multipleOf ?? 1)) {
    inexpressible(path, "a multiple of a fraction", "Count in a smaller unit, as an integer");
  }
  const refuse = (not: Schema) => (schema.allOf = [...(schema.allOf ?? []), { not }]);
  for (const [side, exclusive] of [
    ["minimum", "exclusiveMinimum"],
    ["maximum", "exclusiveMaximum"],
  ] as const) {
    const bound = Number(schema[side] ?? 0);
    const whole = Math.trunc(bound);
    if (whole === bound) continue;
    if (schema[exclusive]) refuse({ enum: [bound] });
    if (whole < bound === (side === "minimum")) refuse({ minimum: whole, maximum: whole });
    delete schema[exclusive];
  }
}

interface Place {
  /** A status is filled in over time, so its immutable fields may appear late. */
  status?: boolean;
  /** Within a list whose items the API server cannot pair with their old selves. */
  unpaired?: boolean;
}

/** Turns a draft into what the API server takes, or says why it would not. */
export function finish(draft: Draft, path: string, place: Place = {}): Schema {
  // The parts of built-in types come finished.
  if (Object.isFrozen(draft)) return draft;
  const { immutable, ...schema } = draft;
  checkList(schema, path);
  const rules = [
    ...(schema["x-kubernetes-validations"] ?? []),
    ...(place.status ? [] : presenceRules(schema, path)),
  ];
  if (immutable) rules.push({ rule: "self == oldSelf", message: "This field is immutable" });
  if (place.unpaired && rules.some(({ rule }) => /\boldSelf\b/.test(rule))) {
    inexpressible(
      path,
      "a rule on the old value of a list's item",
      "Give the list keys with field.listMap()",
    );
  }
  if (rules.length > 0 && !schema.type && !schema["x-kubernetes-int-or-string"]) {
    inexpressible(path, "a rule on a value of unknown type", "Give the field a type");
  }
  if (rules.length > 0) schema["x-kubernetes-validations"] = rules;
  if (schema.type === "number") guardFractions(schema, path);
  const unpaired = place.unpaired || (schema.type === "array" && schema["x-kubernetes-list-type"] !== "map");
  return tidy(mapChildren(schema, (child, step) => finish(child, path + step, { ...place, unpaired })));
}
