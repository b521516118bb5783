import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import { OplessError } from "../kube/errors.ts";
import { isMap, type JsonMap } from "../kube/json.ts";

type Path = readonly PropertyKey[];

/** Writes a path as `spec.ports[0].name`. */
export const fieldPath = (path: Path): string =>
  path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`))
    .join("")
    .slice(1);

type Issue = z.core.$ZodIssue;

/** Gives a better value for the one that an issue is about, or `undefined` to leave it. */
type Repair = (issue: Issue, value: unknown) => unknown;

function repair(root: JsonMap, issues: readonly Issue[], base: Path, better: Repair): void {
  for (const issue of issues) {
    const path = [...base, ...issue.path];
    if (issue.code === "invalid_union") repair(root, issue.errors.flat(), path, better);
    const key = path.pop() as string;
    const holder = path.reduce<JsonMap | undefined>(
      (value, step) => value?.[step as string] as JsonMap,
      root,
    );
    const value = holder && better(issue, holder[key]);
    if (value !== undefined) holder![key] = value;
  }
}

/** JSON has one kind of number, so its size decided between `number` and `bigint`. The schema knows better. */
const retyped: Repair = (issue, value) => {
  if (issue.code !== "invalid_type") return undefined;
  if (issue.expected === "bigint" && Number.isSafeInteger(value)) return BigInt(value as number);
  return issue.expected === "number" && typeof value === "bigint" ? Number(value) : undefined;
};

const zeroIfMissing: Repair = (issue, value) => {
  if (value !== undefined) return undefined;
  if (issue.code === "invalid_value") return issue.values[0];
  const zeros: JsonMap = {
    object: {},
    record: {},
    array: [],
    string: "",
    number: 0,
    bigint: 0n,
    boolean: false,
  };
  return issue.code === "invalid_type" ? zeros[issue.expected] : undefined;
};

/** zod strips what it does not know, but a newer version of the schema may have put it there. */
function keepUnknown(original: unknown, parsed: unknown): unknown {
  if (original === parsed) return parsed;
  if (Array.isArray(original) && Array.isArray(parsed)) {
    return parsed.map((item, index) => keepUnknown(original[index], item));
  }
  if (!isMap(original) || !isMap(parsed)) return parsed;
  const known = Object.entries(parsed).map(([key, value]) => [key, keepUnknown(original[key], value)]);
  return { ...original, ...Object.fromEntries(known) };
}

interface ReadSpec {
  /** With its defaults filled in, if it is valid. */
  spec: unknown;
  /** As it was given, but with the schema's types of number. */
  bare: unknown;
  issues: Issue[];
}

export function readSpec(schema: z.ZodType, given: unknown): ReadSpec {
  const holder = { spec: given ?? {} };
  let result = schema.safeParse(holder.spec);
  if (!result.success) {
    holder.spec = structuredClone(holder.spec);
    repair(holder, result.error.issues, ["spec"], retyped);
    result = schema.safeParse(holder.spec);
  }
  const spec = result.success ? keepUnknown(holder.spec, result.data) : holder.spec;
  return { spec, bare: holder.spec, issues: result.error?.issues ?? [] };
}

/** A spec in which each missing field has its default, or else an empty value, as it would in Go. */
export function padSpec(schema: z.ZodType, given: unknown): unknown {
  const { spec, issues } = readSpec(schema, given);
  const holder = { spec: structuredClone(spec) };
  repair(holder, issues, ["spec"], zeroIfMissing);
  return isDeepStrictEqual(holder.spec, spec) ? spec : padSpec(schema, holder.spec);
}

/** Checks an object's `spec` and fills in its defaults. `subject` names the object in the error. */
export function parseSpec(schema: z.ZodType, given: unknown, subject: string): unknown {
  const { spec, issues } = readSpec(schema, given);
  if (issues.length === 0) return spec;
  const problems = issues
    .slice(0, 10)
    .map(({ path, message }) => `${fieldPath(["spec", ...path])}: ${message}`);
  if (issues.length > problems.length) problems.push(`and ${issues.length - problems.length} more`);
  throw new OplessError(`${subject} does not fit its schema. ${problems.join("; ")}. Correct the object.`);
}
