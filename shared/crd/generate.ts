import { isDeepStrictEqual } from "node:util";
import {
  type CustomKind,
  type ImportedKind,
  isCustomKind,
  type KindDefinition,
  type VersionFlags,
} from "../api/kind.ts";
import { OplessError } from "../kube/errors.ts";
import { parseJson, toJson } from "../kube/json.ts";
import { type Kind, kindId } from "../kube/object.ts";
import { conversionStanza, needsConversion } from "./conversion.ts";
import { finish } from "./finish.ts";
import { fromZod } from "./from-zod.ts";
import { crdName, trimDescriptions } from "./schema.ts";
import type { Crd, CrdVersion, PrinterColumn, Schema, WebhookClientConfig } from "../kube/crd.ts";

export interface GenerateOptions {
  /** Cuts descriptions to this many characters. 0 drops them. */
  maxDescLen?: number;
  /** Where the conversion webhook listens, for a kind that needs one. */
  webhook?: WebhookClientConfig;
}

const text: Schema = { type: "string" };

const standardStatus: Record<string, Schema> = {
  observedGeneration: {
    description: "The generation that this status describes.",
    type: "integer",
    format: "int64",
  },
  conditions: {
    description: "The latest observations. Ready says whether the object is as its spec asks.",
    type: "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["type"],
    items: {
      type: "object",
      required: ["type", "status"],
      properties: {
        type: text,
        status: { ...text, enum: ["True", "False", "Unknown"] },
        reason: text,
        message: text,
        observedGeneration: { type: "integer", format: "int64" },
        lastTransitionTime: { ...text, format: "date-time" },
      },
    },
  },
  opless: {
    description: "Each reconciler's record of its last run.",
    type: "object",
    additionalProperties: text,
  },
};

const standardColumns: PrinterColumn[] = [
  { name: "Ready", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: "Reason", type: "string", jsonPath: '.status.conditions[?(@.type=="Ready")].reason' },
  { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
];

function rootSchema({ kind, spec, status, description, rules }: KindDefinition): Schema {
  const specDraft = fromZod(spec, `${kind}.spec`);
  const own: Schema = status ? fromZod(status, `${kind}.status`) : { type: "object" };
  if (
    specDraft.type !== "object" ||
    own.type !== "object" ||
    own.additionalProperties ||
    own.anyOf ||
    own.oneOf
  ) {
    throw new OplessError(
      `${kind}: spec and status must be objects, and status a plain one. Use z.object().`,
    );
  }
  const taken = Object.keys(standardStatus).find((name) => own.properties?.[name]);
  if (taken) throw new OplessError(`${kind}.status.${taken} is kept by opless. Remove it from the schema.`);
  // The API server fills in a spec's defaults only if there is a spec.
  const optional = spec.safeParse({}).success;
  if (optional && !specDraft["x-kubernetes-validations"]) specDraft.default ??= {};
  const statusDraft = { ...own, required: [], properties: { ...own.properties, ...standardStatus } };
  return {
    ...(description && { description }),
    type: "object",
    ...(specDraft.default === undefined && { required: ["spec"] }),
    ...(rules?.length && { "x-kubernetes-validations": [...rules] }),
    properties: {
      apiVersion: text,
      kind: text,
      metadata: { type: "object" },
      spec: finish(specDraft, `${kind}.spec`),
      status: finish(statusDraft, `${kind}.status`, { status: true }),
    },
  };
}

function versionOf(definition: KindDefinition, flags: VersionFlags, storage: boolean): CrdVersion {
  const { kind, version, columns = [], selectableFields, scale } = definition;
  const { served = definition.served ?? true, deprecated = definition.deprecated } = flags;
  const schema = rootSchema(definition);
  /** The API server accepts a column or a scale path that leads nowhere, and shows nothing. */
  const fieldAt = (path: string): Schema => {
    if (!/^\.(spec|status)(\.[\w-]+)*$/.test(path) && path.startsWith(".")) return text;
    const found = path
      .split(".")
      .slice(1)
      .reduce<Schema | undefined>((parent, name) => {
        const values = parent?.additionalProperties || parent?.["x-kubernetes-preserve-unknown-fields"];
        return parent?.properties?.[name] ?? (values === true ? parent : values || undefined);
      }, schema);
    if (found && path.startsWith(".")) return found;
    throw new OplessError(
      `${kind} ${version} has no field ${path}. Name one that it has, such as .spec.size.`,
    );
  };
  for (const path of [...(selectableFields ?? []), ...Object.values(scale ?? {})]) fieldAt(path);
  const own = columns.map(({ name, ...column }): PrinterColumn => {
    const { type = "string", format } = fieldAt(column.jsonPath);
    const plain = type === "object" || type === "array" ? "string" : type;
    return { name, type: format === "date-time" ? "date" : plain, ...column };
  });
  return {
    name: version,
    served,
    storage,
    ...(deprecated && { deprecated: true }),
    ...(typeof deprecated === "string" && { deprecationWarning: deprecated }),
    subresources: { status: {}, ...(scale && { scale }) },
    additionalPrinterColumns: [
      ...own,
      ...standardColumns.filter(({ name }) => !own.some((c) => c.name === name)),
    ],
    ...(selectableFields && { selectableFields: selectableFields.map((jsonPath) => ({ jsonPath })) }),
    schema: { openAPIV3Schema: schema },
  };
}

function versionsOf(hub: CustomKind): CrdVersion[] {
  const stored = hub.otherVersions.filter(({ storage }) => storage);
  if (stored.length + Number(hub.definition.storage ?? stored.length === 0) !== 1) {
    throw new OplessError(`${kindId(hub)} needs exactly one storage version. Set storage: true on one.`);
  }
  const main = versionOf(hub.definition, {}, stored.length === 0);
  const content = ({ schema }: CrdVersion) => trimDescriptions(schema!.openAPIV3Schema!, 0).properties;
  const others = hub.otherVersions.map((other) => {
    const version = versionOf(other.kind.definition, other, other.storage ?? false);
    const converts = [other.toHub, other.fromHub].filter(Boolean).length;
    if (converts === 1 || (converts === 0 && !isDeepStrictEqual(content(version), content(main)))) {
      throw new OplessError(
        `${kindId(hub)}: ${version.name} and ${main.name} differ, so objects would lose fields. ` +
          `Give withVersion both toHub and fromHub.`,
      );
    }
    return version;
  });
  return [main, ...others];
}

function checkNames({ metadata, spec: { group, names, versions } }: Crd): void {
  const label = /^[a-z]([a-z\d-]{0,61}[a-z\d])?$/;
  const { kind, plural, singular = "", shortNames = [], categories = [] } = names;
  const labels = [kind.toLowerCase(), plural, singular, ...shortNames, ...categories];
  const bad = [...labels, ...versions.map(({ name }) => name)].find((name) => !label.test(name));
  if (bad !== undefined) {
    throw new OplessError(
      `${kind}: "${bad}" is not a valid name. Use lower-case letters, digits and dashes.`,
    );
  }
  if (!/^[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)+$/.test(group)) {
    throw new OplessError(
      `${kind}: "${group}" is not a valid group. Use a domain, such as shop.example.com.`,
    );
  }
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group) && !metadata.annotations?.["api-approved.kubernetes.io"]) {
    throw new OplessError(
      `${kind}: the group ${group} is reserved. Use a domain of your own, or set api-approved.kubernetes.io in metadata.annotations.`,
    );
  }
}

function customCrd(kind: CustomKind, webhook?: WebhookClientConfig): Crd {
  const { singular = kind.kind.toLowerCase(), shortNames, categories, metadata } = kind.definition;
  const crd: Crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: crdName(kind), ...metadata },
    spec: {
      group: kind.group,
      scope: kind.namespaced ? "Namespaced" : "Cluster",
      names: {
        kind: kind.kind,
        listKind: `${kind.kind}List`,
        plural: kind.plural,
        singular,
        ...(shortNames && { shortNames: [...shortNames] }),
        ...(categories && { categories: [...categories] }),
      },
      conversion: needsConversion(kind) ? conversionStanza(webhook) : { strategy: "None" },
      versions: versionsOf(kind),
    },
  };
  checkNames(crd);
  return crd;
}

/** etcd takes 1.5 MiB at once, and the API server adds a little of its own. */
const maxBytes = 1.5 * 2 ** 20 - 8192;

/** Refuses a CRD that the API server could not store. */
export function checkSize(crd: Crd): void {
  // Go writes each of these three as six characters.
  const bytes = Buffer.byteLength(toJson(crd).replace(/[<>&]/g, "\\u0000"));
  if (bytes <= maxBytes) return;
  throw new OplessError(
    `The CRD ${crd.metadata.name} takes ${Math.ceil(bytes / 1024)} KiB, and the API server stores at most ` +
      `${maxBytes / 1024} KiB. Trim descriptions with --max-desc-len (0 drops them), or embed smaller types.`,
  );
}

/** Changes a CRD's descriptions in place, as `--max-desc-len` asks. */
export function trimCrd(crd: Crd, maxDescLen: number | undefined): Crd {
  for (const { schema } of maxDescLen === undefined ? [] : crd.spec.versions) {
    if (schema?.openAPIV3Schema)
      schema.openAPIV3Schema = trimDescriptions(schema.openAPIV3Schema, maxDescLen!);
  }
  return crd;
}

/** The CRD of a kind from `kind()` or from `opless crd import`. The same kind always gives the same bytes. */
export function crdOf(kind: Kind, { maxDescLen, webhook }: GenerateOptions = {}): Crd {
  if (!isCustomKind(kind) && !("crd" in kind)) {
    throw new OplessError(
      `${kindId(kind)} has no CRD here. Define it with kind(), or use opless crd import.`,
    );
  }
  const crd = isCustomKind(kind) ? customCrd(kind, webhook) : parseJson<Crd>((kind as ImportedKind).crd);
  checkSize(trimCrd(crd, maxDescLen));
  return crd;
}
