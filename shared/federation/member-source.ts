import type { ClusterSource } from "../kube/cluster-sources.ts";
import { KubeFedCluster } from "./kinds.ts";

/** For a reconciler's `clusters: { sources }`. It lets a scope name a member with `kind: "KubeFedCluster"`. */
export const federationMembers: ClusterSource = {
  kind: KubeFedCluster,
  secret: "spec.secretRef.name",
  server: "spec.apiEndpoint",
  certificateAuthority: "spec.caBundle",
  proxyUrl: "spec.proxyURL",
  insecure: { path: "spec.disabledTLSValidations", value: "*" },
};
