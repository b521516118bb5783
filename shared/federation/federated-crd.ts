import { kind } from "../api/kind.ts";
import { crdOf } from "../crd/generate.ts";
import { getCrd } from "../crd/install.ts";
import { mapChildren } from "../crd/schema.ts";
import type { Crd, Schema } from "../kube/crd.ts";
import { groupVersionPath, type Kube } from "../kube/client.ts";
import type { ServedKind } from "../kube/discovery.ts";
import { hasCode } from "../kube/errors.ts";
import type { KindInfo } from "../kube/object.ts";
import { federatedSpec, federatedStatus, qualifiedName } from "./kinds.ts";

interface Published extends Schema {
  $ref?: string;
  "x-kubernetes-group-version-kind"?: Partial<KindInfo>[];
}

const open = { "x-kubernetes-preserve-unknown-fields": true } as const;
/** Deeper fields are left to the members to check. It also ends types that contain themselves. */
const maxDepth = 12;

/**
 * Keeps a schema's fields and types, and none of its demands. An override may supply what is required, and a
 * member may know fields that the host does not, so the members have the last word.
 */
function loosened(schema: Published, named: Record<string, Published>, above: unknown[] = []): Schema {
  const reference = (schema.$ref ?? (schema.allOf?.[0] as Published | undefined)?.$ref)?.split("/").at(-1);
  const source = (reference && named[reference]) || schema;
  const { type, format, properties, items, additionalProperties } = source;
  if (!type || source["x-kubernetes-int-or-string"] || above.length > maxDepth || above.includes(source))
    return open;
  const kept: Schema = { type, format: type === "integer" ? format : undefined };
  if (type === "array") Object.assign(kept, { items: items ?? {} });
  if (type === "object") {
    Object.assign(
      kept,
      typeof additionalProperties === "object" ? { additionalProperties } : { properties, ...open },
    );
  }
  return mapChildren(kept, (child) => loosened(child, named, [...above, source]));
}

/** The target's schema, from its CRD or from what the API server publishes. */
async function targetSchema(kube: Kube, target: KindInfo): Promise<Schema> {
  const crd = target.group.includes(".") ? await getCrd(kube, qualifiedName(target)) : undefined;
  const own = crd?.spec.versions.find(({ name }) => name === target.version)?.schema?.openAPIV3Schema;
  if (own) return loosened(own, {});
  const document = await kube.transport
    .json<{ components?: { schemas?: Record<string, Published> } }>({
      path: `/openapi/v3${groupVersionPath(target)}`,
    })
    .catch((error) => {
      if (!hasCode(error, 404)) throw error;
    });
  const named = document?.components?.schemas ?? {};
  const isTarget = (each: Partial<KindInfo>) => each.kind === target.kind && each.group === target.group;
  const root = Object.values(named).find((each) => each["x-kubernetes-group-version-kind"]?.some(isTarget));
  return loosened(root ?? { type: "object" }, named);
}

/** The CRD of `Federated<Kind>`. */
export async function federatedCrd(
  kube: Kube,
  target: KindInfo & Pick<ServedKind, "shortNames">,
  federated: KindInfo,
): Promise<Crd> {
  const { status: _status, ...properties } = (await targetSchema(kube, target)).properties ?? {};
  const scales = properties.spec?.properties?.replicas?.type === "integer";
  const crd = crdOf(
    kind({
      ...federated,
      scope: federated.namespaced ? "Namespaced" : "Cluster",
      shortNames: target.shortNames.length > 0 ? target.shortNames.map((name) => `f${name}`) : undefined,
      description: `A ${target.kind} that is propagated to member clusters.`,
      spec: scales ? federatedSpec : federatedSpec.omit({ retainReplicas: true }),
      status: federatedStatus,
    }),
  );
  const root = crd.spec.versions[0]?.schema?.openAPIV3Schema as Schema;
  const spec = root.properties?.spec as Schema;
  spec.properties = { ...spec.properties, template: { type: "object", ...open, properties } };
  delete spec.default;
  root.required = ["spec"];
  return crd;
}
