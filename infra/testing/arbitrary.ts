import fc from "fast-check";
import { mapValues } from "../../shared/crd/schema.ts";
import type { Schema } from "../../shared/kube/crd.ts";

/** Past this depth, as in an embedded pod template, optional fields are left out. */
const maxDepth = 6;

const moments = fc.date({ min: new Date(0), max: new Date(2 ** 41), noInvalidDate: true });

function strings({ format, pattern, minLength = 0, maxLength }: Schema): fc.Arbitrary<string> {
  if (format === "date-time") return moments.map((date) => date.toISOString());
  if (format === "uri") return fc.webUrl();
  if (format === "ipv6") return fc.ipV6();
  if (!pattern) return fc.string({ minLength, maxLength: Math.min(maxLength ?? Infinity, minLength + 12) });
  // Back from Go's dialect. Text that matches with case counted also matches without.
  const source = pattern.replace(/^\(\?[ims]+\)/, "").replace(/\\x\{([\da-f]{4})\}/gi, "\\u$1");
  return fc.stringMatching(new RegExp(source));
}

function numbers({ type, minimum, maximum, multipleOf }: Schema): fc.Arbitrary<number> {
  const step = multipleOf ?? (type === "number" ? 0.25 : 1);
  const low = Math.max(Number(minimum ?? -Infinity), Math.min(-1000, Number(maximum ?? 0) - 1000));
  const high = Math.min(Number(maximum ?? Infinity), Math.max(1000, low + 1000));
  const [min, max] = [Math.ceil(low / step), Math.floor(high / step)];
  return min > max ? fc.constant((low + high) / 2) : fc.integer({ min, max }).map((count) => count * step);
}

/** One alternative of a union, with the constraints that it adds to the fields. */
function narrowed({ anyOf: _, oneOf: __, ...schema }: Schema, option: Schema): Schema {
  const required = [...(schema.required ?? []), ...(option.required ?? [])];
  const properties = mapValues(schema.properties ?? {}, (child, name) => ({
    ...child,
    ...option.properties?.[name],
    type: child.type,
    properties: child.properties,
    items: child.items,
  }));
  return { ...schema, ...option, required, properties };
}

function present(schema: Schema, depth: number): fc.Arbitrary<unknown> {
  const literals = schema.enum ?? schema.allOf?.find((part) => part.enum)?.enum;
  if (literals) return fc.constantFrom(...literals);
  const options = schema.anyOf ?? schema.oneOf;
  if (options) return fc.oneof(...options.map((option) => present(narrowed(schema, option), depth)));
  const {
    type,
    items = {},
    additionalProperties: values,
    required = [],
    minItems = 0,
    maxItems = Infinity,
  } = schema;
  if (type === "boolean") return fc.boolean();
  if (type === "integer" || type === "number") return numbers(schema);
  if (type === "array") {
    return fc.array(valuesOf(items, depth + 1), {
      minLength: minItems,
      maxLength: Math.min(maxItems, minItems + 3),
    });
  }
  if (type !== "object") return strings(schema);
  if (typeof values === "object") {
    const size = {
      minKeys: schema.minProperties,
      maxKeys: (schema.minProperties ?? 0) + 3,
      noNullPrototype: true,
    };
    return fc.dictionary(fc.stringMatching(/^[a-z]{1,6}$/), valuesOf(values, depth + 1), size);
  }
  const fields = Object.entries(schema.properties ?? {}).filter(
    ([name]) => depth < maxDepth || required.includes(name),
  );
  const model = mapValues(Object.fromEntries(fields), (child) => valuesOf(child, depth + 1));
  return fc.record(model, { requiredKeys: required, noNullPrototype: true });
}

/** Random values that mostly fit a CRD's schema: rules, and bounds that exclude, are not looked at. */
export const valuesOf = (schema: Schema, depth = 0): fc.Arbitrary<unknown> =>
  schema.nullable ? fc.option(present(schema, depth)) : present(schema, depth);
