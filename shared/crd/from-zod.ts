import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { OplessError } from "../kube/errors.ts";
import { toJson } from "../kube/json.ts";
import { addChecks, addRegExp } from "./checks.ts";
import { type Draft, inexpressible, mapValues, nullable } from "./schema.ts";
import { unionOf } from "./union.ts";

type Source = z.core.$ZodType;

const remedies: Record<string, string> = {
  date: "Use z.iso.datetime(), which is a string",
  tuple: "Use z.array() or z.object()",
  set: "Use z.array(…).check(field.listSet())",
  map: "Use z.record()",
  intersection: "Join objects with .extend()",
  pipe: "Describe the stored value, and transform it in your function",
  catch: "Use .default() for a missing value",
};

const typeOfValue = (value: unknown) =>
  typeof value === "bigint" || Number.isInteger(value) ? "integer" : (typeof value as Draft["type"]);

function literals(values: unknown[], path: string): Draft {
  const present = values.filter((value) => value != null);
  if (present.length === 0) inexpressible(path, "a field that is always null", "Give it a type");
  const fractional = present.some((value) => typeOfValue(value) === "number");
  const options = present.map((value) => ({
    type: fractional && typeof value === "number" ? ("number" as const) : typeOfValue(value),
    enum: [value],
  }));
  const schema = unionOf(options, false, path);
  return values.includes(null) ? nullable(schema) : schema;
}

function objectOf(shape: Record<string, Source>, path: string, ancestors: Source[], partial = false): Draft {
  return {
    type: "object",
    required: Object.keys(shape).filter((key) => !partial && !shape[key]!._zod.optin),
    properties: mapValues(shape, (child, key) => fromZod(child, `${path}.${key}`, ancestors)),
  };
}

const mapOf = (values: Draft): Draft =>
  values.type || !values["x-kubernetes-preserve-unknown-fields"]
    ? { type: "object", additionalProperties: values }
    : { type: "object", "x-kubernetes-preserve-unknown-fields": true };

function defaultOf(def: z.core.$ZodDefaultDef | z.core.$ZodPrefaultDef, path: string): unknown {
  const value = def.defaultValue;
  if (!isDeepStrictEqual(value, def.defaultValue)) {
    inexpressible(path, "a default that changes from call to call", "Set it in an admission hook");
  }
  const { error } = z.safeParse(def.innerType, value);
  if (!error) return value;
  throw new OplessError(
    `${path}: the default ${toJson(value)} is not valid (${error.issues[0]?.message}). Choose one that is.`,
  );
}

function structureOf(source: Source, path: string, ancestors: Source[]): Draft {
  const { def } = (source as z.core.$ZodTypes)._zod;
  const inner = (child: Source, step = "") => fromZod(child, path + step, ancestors);
  if ("coerce" in def && def.coerce) inexpressible(path, "z.coerce", "Use the plain type");
  switch (def.type) {
    case "string":
    case "number":
    case "boolean":
      return { type: def.type };
    case "bigint":
      return { type: "integer", format: "int64" };
    case "any":
    case "unknown":
      return { "x-kubernetes-preserve-unknown-fields": true, nullable: true };
    case "enum":
    case "literal":
    case "null":
      return literals([...source._zod.values!], path);
    case "template_literal": {
      const schema: Draft = { type: "string" };
      addRegExp(schema, source._zod.pattern!, path);
      return schema;
    }
    case "optional":
    case "nonoptional":
    case "readonly":
      return inner(def.innerType);
    case "lazy":
      return inner((source as z.core.$ZodLazy)._zod.innerType);
    case "nullable":
      return nullable(inner(def.innerType));
    case "default":
    case "prefault":
      return { ...inner(def.innerType), default: defaultOf(def, path) };
    case "array":
      return { type: "array", items: inner(def.element, "[*]") };
    case "object": {
      const schema = objectOf(def.shape, path, ancestors);
      if (!def.catchall || def.catchall._zod.def.type === "never") return schema;
      const others = mapOf(inner(def.catchall, ".*"));
      if (!others.additionalProperties) return { ...schema, ...others };
      if (Object.keys(def.shape).length === 0) return others;
      return inexpressible(
        path,
        "named fields beside a typed .catchall()",
        "Move the rest into a z.record() field",
      );
    }
    case "record": {
      const names = def.keyType._zod.values;
      if (names) {
        const shape = Object.fromEntries([...names].map((name) => [String(name), def.valueType]));
        return objectOf(shape, path, ancestors, "partial" in def && Boolean(def.partial));
      }
      const { type, description: _, ...limits } = inner(def.keyType, " (key)");
      if (type === "string" && Object.keys(limits).length === 0) return mapOf(inner(def.valueType, ".*"));
      return inexpressible(
        path,
        "checks on a map's keys",
        'Use z.string() keys and .check(field.rule("self.all(key, …)"))',
      );
    }
    case "union": {
      const options = def.options.filter((option) => !/^(null|undefined)$/.test(option._zod.def.type));
      const exclusive = def.inclusive === false && !("discriminator" in def);
      const schema = unionOf(
        options.map((option) => inner(option)),
        exclusive,
        path,
      );
      return def.options.some((option) => option._zod.def.type === "null") ? nullable(schema) : schema;
    }
    default:
      return inexpressible(path, `zod's ${def.type}`, remedies[def.type] ?? "Use a type that JSON has");
  }
}

/** The schema for a zod schema. Whatever a CRD cannot express is an error that starts with its path. */
export function fromZod(source: Source, path: string, ancestors: Source[] = []): Draft {
  if (!source?._zod) throw new OplessError(`${path} is not a zod schema. Use one, such as z.string().`);
  if (ancestors.includes(source) || ancestors.length > 200) {
    inexpressible(path, "a recursive schema", "Use z.unknown() where it recurs");
  }
  const schema = addChecks(structureOf(source, path, [...ancestors, source]), source, path);
  const notes = Object.entries(z.globalRegistry.get(source) ?? {});
  const kept = notes.filter(([key]) => /^(description|title|example|format|x-kubernetes-.*)$/.test(key));
  return { ...schema, ...Object.fromEntries(kept) };
}
