import { type CustomKind, isCustomKind } from "../../shared/api/kind.ts";
import { convert, withDefaults } from "../../shared/crd/conversion.ts";
import { crdOf } from "../../shared/crd/generate.ts";
import type { Schema } from "../../shared/kube/crd.ts";
import { isOfKind, type Manifest } from "../../shared/engine/commands/render.ts";
import { type FileDocument, readDocuments } from "../../shared/files/documents.ts";
import { splitApiVersion } from "../../shared/kube/discovery.ts";
import { messageOf, OplessError } from "../../shared/kube/errors.ts";
import { isMap } from "../../shared/kube/json.ts";
import { type AnyObject, apiVersionOf } from "../../shared/kube/object.ts";
import { childOf } from "../../shared/kube/paths.ts";

/** An object from a user's file, with its `file:line`. */
export interface Placed {
  object: Manifest & { apiVersion: string; kind: string };
  place: string;
}

function problemWith({ apiVersion, kind, metadata }: FileDocument["value"]): string | undefined {
  const {
    name,
    namespace = "",
    labels,
    annotations,
  } = isMap(metadata) ? metadata : ({} as Record<string, never>);
  const required = { apiVersion, kind, "metadata.name": name };
  const missing = Object.entries(required).find(([, value]) => value == null || value === "");
  if (missing) return `This object has no ${missing[0]}. Add it.`;
  const maps = Object.entries({ labels, annotations });
  const notMap = maps.find(([, map]) => map != null && !isMap(map));
  if (notMap) return `metadata.${notMap[0]} is not a map. Write "key: value" lines under it.`;
  const entries = maps.flatMap(([field, map]) =>
    Object.entries(map ?? {}).map(([key, value]) => [`metadata.${field}.${key}`, value]),
  );
  const texts = [...Object.entries(required), ["metadata.namespace", namespace ?? ""], ...entries];
  const wrong = texts.find(([, value]) => typeof value !== "string");
  return wrong && `${wrong[0]} is not text. Put it in quotes.`;
}

/** The Kubernetes objects in some files. Each has a type and a name. */
export async function readManifests(files: string[]): Promise<Placed[]> {
  const documents = (await Promise.all(files.map((file) => readDocuments(file)))).flat();
  return documents.map(({ value, file, line }) => {
    const problem = problemWith(value);
    if (problem) throw new OplessError(`${file}:${line}: ${problem}`);
    const object = value as Placed["object"];
    object.metadata.namespace ||= undefined;
    return { object, place: `${file}:${line}` };
  });
}

/** Drops nulls as the API server does, and refuses unknown fields as kubectl does. */
function pruned(value: unknown, schema: Schema | undefined, path: string): unknown {
  if (!schema || schema["x-kubernetes-embedded-resource"]) return value;
  if (Array.isArray(value))
    return value.map((item, index) => pruned(item, schema.items, `${path}[${index}]`));
  if (!isMap(value) || schema.type !== "object") return value;
  const { properties = {}, additionalProperties: rest } = schema;
  const fields = Object.entries(value).flatMap(([key, child]) => {
    const known = (childOf(properties, key) ?? (isMap(rest) ? rest : undefined)) as Schema | undefined;
    const name = path ? `${path}.${key}` : key;
    if (!known && !rest && !schema["x-kubernetes-preserve-unknown-fields"]) {
      throw new OplessError(
        `${name} is not in the schema. Its neighbours are: ${Object.keys(properties).join(", ") || "none"}.`,
      );
    }
    return child === null && known && !known.nullable ? [] : [[key, pruned(child, known, name)]];
  });
  return Object.fromEntries(fields);
}

/** Makes an object of one of the operator's kinds what the API server would serve: checked, defaulted and converted. */
export function asServed(kinds: CustomKind[]): (placed: Placed) => Placed {
  const crds = new Map(kinds.map((kind) => [kind, crdOf(kind)]));
  return ({ object, place }) => {
    const hub = kinds.find((kind) => isOfKind(object, kind));
    if (!hub) return { object, place };
    const versions = [hub, ...hub.otherVersions.map((other) => other.kind)];
    const kind = versions.find(({ version }) => version === splitApiVersion(object.apiVersion).version);
    try {
      if (!isCustomKind(kind)) {
        throw new OplessError(
          `${hub.kind} has no version ${object.apiVersion}. Use ${versions.map(apiVersionOf).join(" or ")}.`,
        );
      }
      const schema = crds.get(hub)?.spec.versions.find(({ name }) => name === kind.version)
        ?.schema?.openAPIV3Schema;
      const { apiVersion, kind: _kind, metadata, status, ...body } = object;
      const whole = {
        ...(pruned(body, schema, "") as object),
        apiVersion,
        kind: kind.kind,
        metadata,
        status: status ?? undefined,
      } as AnyObject;
      const served = convert(hub, kind.parse(whole) as unknown as AnyObject, apiVersionOf(hub));
      return { object: withDefaults(hub, served), place };
    } catch (cause) {
      throw new OplessError(`${place}: ${messageOf(cause)}`, { cause });
    }
  };
}
