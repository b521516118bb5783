import { toJson } from "../kube/json.ts";
import type { Schema } from "../kube/crd.ts";

/** Gives the type of a schema that has a name of its own, or `undefined` to have it spelled out. */
export type TypeNamer = (schema: Schema, field: string) => string | undefined;

/** A doc comment that no text can break out of. */
export function docComment(text: string | undefined, indent = ""): string {
  const lines = (text ?? "")
    .trim()
    .replaceAll("*/", "*\\/")
    // The type checker obeys these even inside a comment.
    .replaceAll(/@(ts-|jsx)/g, "@\u200b$1")
    .split(/\r\n|[\n\r\u2028\u2029]/);
  if (lines.length === 1) return lines[0] ? `${indent}/** ${lines[0]} */\n` : "";
  return `${indent}/**\n${lines.map((line) => `${`${indent} * ${line}`.trimEnd()}\n`).join("")}${indent} */\n`;
}

function bareType(schema: Schema, field: string, nameOf: TypeNamer): string {
  const named = nameOf(schema, field);
  if (named) return named;
  const literals = schema.enum?.filter((value) => typeof value !== "object");
  if (literals?.length)
    return literals.map((value) => (typeof value === "bigint" ? `${value}n` : toJson(value))).join(" | ");
  if (schema["x-kubernetes-int-or-string"]) return "number | string";
  const { type, items = {}, additionalProperties: values } = schema;
  if (type === "array") {
    const item = typeOf(items, field, nameOf);
    return item.includes("|") ? `Array<${item}>` : `${item}[]`;
  }
  if (type !== "object") return type === "integer" ? "number" : type || "unknown";
  return `{ [key: string]: ${typeof values === "object" ? typeOf(values, field, nameOf) : "unknown"} }`;
}

const typeOf = (schema: Schema, field: string, nameOf: TypeNamer): string =>
  bareType(schema, field, nameOf) + (schema.nullable ? " | null" : "");

/** An exported interface for an object's schema. `fixed` gives the types of fields that are always there. */
export function interfaceOf(
  name: string,
  schema: Schema,
  nameOf: TypeNamer,
  fixed: Record<string, string> = {},
): string {
  const required = new Set(schema.required);
  const members = Object.entries(fixed).map(([field, type]) => `  ${field}: ${type};\n`);
  for (const [field, child] of Object.entries(schema.properties ?? {})) {
    if (Object.hasOwn(fixed, field) || Object.hasOwn(fixed, `${field}?`)) continue;
    const key = /^[A-Za-z_$][\w$]*$/.test(field) ? field : JSON.stringify(field);
    const type = typeOf(child, field, nameOf);
    members.push(
      `${docComment(child.description, "  ")}  ${key}${required.has(field) ? "" : "?"}: ${type};\n`,
    );
  }
  if (schema["x-kubernetes-preserve-unknown-fields"]) members.push("  [field: string]: unknown;\n");
  return `${docComment(schema.description)}export interface ${name} {\n${members.join("")}}\n`;
}
