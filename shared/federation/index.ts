import type { Duration } from "../api/context.ts";
import { TerminalError } from "../api/errors.ts";
import { type Permission, type Reconciler, reconciler } from "../api/reconciler.ts";
import { defaultGroup, defaultNamespace, FederatedTypeConfig, KubeFedCluster } from "./kinds.ts";
import { federationMembers } from "./member-source.ts";
import { propagator } from "./propagation.ts";

export { federationMembers };

export interface FederationOptions {
  /** Where KubeFedClusters and FederatedTypeConfigs are. The default is `kube-federation-system`. */
  kubefedNamespace?: string;
  /** API groups of federated types besides `types.kubefed.io`. The generated RBAC covers them. */
  federatedGroups?: string[];
  /** How often each member is probed. The default is 10 seconds. */
  healthPeriod?: Duration;
}

/** What propagation needs in the host, for whichever types are enabled later. It writes no target kind there. */
function propagationPermissions(namespace: string, groups: string[]): Permission[] {
  const read = ["get", "list", "watch"];
  return [
    { apiGroups: groups, resources: ["*"], verbs: [...read, "patch"] },
    { apiGroups: groups, resources: ["*/status"], verbs: ["update"] },
    { apiGroups: [KubeFedCluster.group], resources: ["*"], verbs: read, namespace },
    { apiGroups: [""], resources: ["namespaces"], resourceNames: ["kube-system"], verbs: read },
    { apiGroups: ["apps"], resources: ["controllerrevisions"], verbs: ["get", "create", "delete"] },
  ];
}

const health = (namespace: string, every: Duration) =>
  reconciler({
    name: "federation-health",
    for: KubeFedCluster,
    namespaces: [namespace],
    clusters: { sources: [federationMembers] },
    timeout: "10s",
    async reconcile({ metadata: { name }, status }, ctx) {
      ctx.recheck({ every });
      const probe = await ctx.scope("probe", () => ctx.probe(), {
        cluster: { kind: "KubeFedCluster", name },
      });
      const reason = probe.state === "ready" ? undefined : probe.reason;
      // This wakes every federated object, so one lost probe is not enough. The retry follows at once.
      const failedBefore = status?.conditions?.some(
        (each) => each.type === "Ready" && each.status === "False",
      );
      ctx.status({ unavailable: (reason && failedBefore) || undefined });
      if (probe.state === "ready") return ctx.status({ kubernetesVersion: probe.value.version });
      ctx.condition("Offline", reason === "ClusterUnreachable", {
        reason: reason === "ClusterUnreachable" ? "ClusterNotReachable" : "ClusterReachable",
      });
      ctx.condition("ConfigMalformed", reason === "ClusterMisconfigured", { reason: "" });
    },
  });

const types = (namespace: string, groups: string[]) =>
  reconciler({
    name: "federation",
    for: FederatedTypeConfig,
    namespaces: [namespace],
    permissions: propagationPermissions(namespace, groups),
    replacesFinalizers: ["core.kubefed.io/federated-type-config"],
    spawn: (config) => (config.spec.propagation === "Enabled" ? propagator(config) : undefined),
    reconcile(config, ctx) {
      const { propagation, statusCollection } = config.spec;
      const state = (on: boolean) => (on ? "Running" : "NotRunning");
      const enabled = propagation === "Enabled";
      ctx.status({ propagationController: "NotRunning", statusController: "NotRunning" });
      if (!enabled && propagation !== "Disabled") {
        throw new TerminalError(`spec.propagation is "${propagation}". Set it to Enabled or Disabled.`);
      }
      // It throws if the names cannot make a reconciler.
      propagator(config);
      ctx.status({
        propagationController: state(enabled),
        statusController: state(enabled && statusCollection === "Enabled"),
      });
    },
  });

/** kubefed's controllers as an operator: member health, and one propagating reconciler per enabled type. */
export function federation(options: FederationOptions = {}): Reconciler[] {
  const { kubefedNamespace = defaultNamespace, federatedGroups = [], healthPeriod = "10s" } = options;
  return [
    types(kubefedNamespace, [...new Set([defaultGroup, ...federatedGroups])]),
    health(kubefedNamespace, healthPeriod),
  ];
}
