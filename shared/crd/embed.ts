import { apiVersionOf, type KindInfo, kindId } from "../kube/object.ts";
import * as builtIns from "../kinds/index.ts";
import { builtInSchemas } from "./built-in.generated.ts";
import { inexpressible, intOrString, mapChildren, tidy } from "./schema.ts";
import type { BuiltInType, Schema } from "../kube/crd.ts";
import { quantityPattern } from "../api/field.ts";

const text: Schema = { type: "string" };
const time: Schema = { type: "string", format: "date-time" };
const anything: Schema = { "x-kubernetes-preserve-unknown-fields": true };

const special: Record<string, Schema> = {
  // Left as a bare object, as it is published, pruning would empty it.
  ObjectMeta: {
    type: "object",
    properties: {
      name: text,
      namespace: text,
      labels: { type: "object", additionalProperties: text },
      annotations: { type: "object", additionalProperties: text },
      finalizers: { type: "array", items: text },
    },
  },
  Quantity: { ...intOrString(), pattern: quantityPattern.source },
  IntOrString: intOrString(),
  Time: time,
  MicroTime: time,
  RawExtension: anything,
  JSONSchemaProps: { type: "object", ...anything },
};

const expansions = new Map<string, Schema>();

/** `keys` are the fields that identify this object in its list: a CRD needs each required or defaulted. */
function expanded(source: Schema, partial: boolean, keys: string[] = []): Schema {
  if (source.title) {
    // A pod template holds the same probes and selectors dozens of times.
    const id = `${source.title} ${partial} ${keys}`;
    const definition =
      expansions.get(id) ??
      expanded(special[source.title] ?? JSON.parse(builtInSchemas[source.title]!), partial, keys);
    expansions.set(id, definition);
    return Object.freeze(tidy({ ...definition, ...source, title: undefined }));
  }
  const defaulted = keys.filter(
    (key) => source.properties?.[key]?.default !== undefined && !source.required?.includes(key),
  );
  const schema = mapChildren(source, (child, step) => {
    const own =
      child.default === undefined || defaulted.includes(step.slice(1))
        ? child
        : { ...child, default: undefined };
    return expanded(own, partial, step === "[*]" ? source["x-kubernetes-list-map-keys"] : []);
  });
  const required = [
    ...((!partial && source.required) || []),
    ...keys.filter((key) => !defaulted.includes(key)),
  ];
  return Object.freeze(tidy({ ...schema, required: [...new Set(required)] }));
}

/** The structural schema of a built-in kind, without its status, or of a part of one. */
export function embeddedSchema(type: BuiltInType | KindInfo, partial: boolean, path: string): Schema {
  if ("builtIn" in type) return expanded({ title: type.builtIn }, partial);
  const known = (builtIns as Record<string, Partial<KindInfo> | BuiltInType>)[type.kind] as
    KindInfo | undefined;
  if (!known?.version || apiVersionOf(known) !== apiVersionOf(type)) {
    inexpressible(path, `an embedded ${kindId(type)}, which is not in opless/kinds`, "Use field.anyObject()");
  }
  const schema = expanded({ title: type.kind }, partial);
  const { status: _, ...properties } = schema.properties!;
  const [apiVersion, kind] = [apiVersionOf(type), type.kind].map((value) => ({ ...text, enum: [value] }));
  return { ...schema, properties: { ...properties, apiVersion: apiVersion!, kind: kind! } };
}
