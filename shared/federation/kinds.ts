import * as z from "zod";
import { kind, type StandardStatus } from "../api/kind.ts";
import type { Kind, KindInfo, KubeObject, ObjectOf } from "../kube/object.ts";

// kubefed's names and formats.

export const defaultNamespace = "kube-federation-system";
export const defaultGroup = "types.kubefed.io";
export const defaultVersion = "v1beta1";
export const managedLabel = "kubefed.io/managed";
export const orphanAnnotation = "kubefed.io/orphan";
export const kubefedFinalizer = "kubefed.io/sync-controller";
export const adoptAnnotation = "opless.dev/adopt";

const core = { group: "core.kubefed.io", version: "v1beta1" } as const;
const text = z.string().optional();

export const KubeFedCluster = kind({
  ...core,
  kind: "KubeFedCluster",
  shortNames: ["kfc"],
  description: "A member cluster, and how to reach it.",
  spec: z.object({
    apiEndpoint: z.string(),
    secretRef: z.object({ name: z.string() }).describe('A Secret in this namespace, with the key "token".'),
    caBundle: text,
    proxyURL: text,
    disabledTLSValidations: z.array(z.string()).optional(),
  }),
  status: z.object({
    kubernetesVersion: text,
    region: text,
    zones: z.array(z.string()).optional(),
    unavailable: z.boolean().optional().describe("The last two probes failed, so nothing is sent there."),
  }),
  columns: [{ name: "Version", jsonPath: ".status.kubernetesVersion" }],
});

const apiResource = z.object({
  group: text,
  version: z.string(),
  kind: z.string(),
  pluralName: z.string(),
  scope: z.string(),
});

export const FederatedTypeConfig = kind({
  ...core,
  kind: "FederatedTypeConfig",
  shortNames: ["ftc"],
  description: "Which federated kind propagates which target kind.",
  spec: z.object({
    targetType: apiResource,
    federatedType: apiResource,
    statusType: apiResource.optional(),
    propagation: z.string().describe("Enabled or Disabled."),
    statusCollection: text.describe("If Enabled, each member's status is copied to remoteStatus."),
  }),
  status: z.object({ propagationController: text, statusController: text }),
  columns: [{ name: "Propagation", jsonPath: ".spec.propagation" }],
});

/** Only `scope` and `adoptResources` have an effect. The rest is accepted, so that existing files apply. */
export const KubeFedConfig = kind({
  ...core,
  kind: "KubeFedConfig",
  description: 'Settings of the federation. Only the one named "kubefed" counts.',
  spec: z.looseObject({ scope: text, syncController: z.looseObject({ adoptResources: text }).optional() }),
});

export const coreKinds = [KubeFedCluster, FederatedTypeConfig, KubeFedConfig];

export type Member = ObjectOf<typeof KubeFedCluster>;
export type TypeConfig = ObjectOf<typeof FederatedTypeConfig>;
export type ApiResource = z.infer<typeof apiResource>;

export const kindOf = ({ group = "", version, kind, pluralName, scope }: ApiResource): KindInfo => ({
  group,
  version,
  kind,
  plural: pluralName,
  namespaced: scope === "Namespaced",
});

export const resourceOf = ({ group, version, kind, plural, namespaced }: KindInfo): ApiResource => ({
  group: group || undefined,
  version,
  kind,
  pluralName: plural,
  scope: namespaced ? "Namespaced" : "Cluster",
});

/** `plural.group`, or the plural alone in the core group. It names a FederatedTypeConfig. */
export const qualifiedName = ({ plural, group }: KindInfo): string => (group ? `${plural}.${group}` : plural);

const requirement = z.object({
  key: z.string(),
  operator: z.string(),
  values: z.array(z.string()).optional(),
});
const operation = z.object({
  op: z
    .string()
    .regex(/^(add|remove|replace)?$/)
    .optional(),
  path: z.string(),
  value: z.unknown().optional(),
});

/** The spec of every `Federated<Kind>`. */
export const federatedSpec = z.object({
  template: z.looseObject({}).optional(),
  placement: z
    .object({
      clusters: z.array(z.object({ name: z.string() })).optional(),
      clusterSelector: z
        .object({
          matchLabels: z.record(z.string(), z.string()).optional(),
          matchExpressions: z.array(requirement).optional(),
        })
        .optional(),
    })
    .optional(),
  overrides: z
    .array(z.object({ clusterName: text, clusterOverrides: z.array(operation).optional() }))
    .optional(),
  retainReplicas: z.boolean().optional(),
});

export const federatedStatus = z.object({
  clusters: z
    .array(z.object({ name: z.string(), status: text, remoteStatus: z.looseObject({}).optional() }))
    .optional(),
});

export type Operation = z.infer<typeof operation>;

export interface Federated extends KubeObject {
  spec: z.infer<typeof federatedSpec>;
  status?: z.infer<typeof federatedStatus> & StandardStatus;
}

export const federatedKind = (resource: ApiResource): Kind<Federated> => ({
  ...kindOf(resource),
  ownStatus: true,
});
