import type { CustomKind } from "../../shared/api/kind.ts";
import type { Plan } from "./plan.ts";
import type { Manifest } from "./rbac.ts";

/** ClusterRoles for the operator's kinds, which Kubernetes adds to its own `view`, `edit` and `admin`. */
export function userRoles({ id, kinds }: Plan): Manifest[] {
  const role = (name: string, into: string, rules: object[]) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata: {
      name: `${id}-${name}`,
      labels: { [`rbac.authorization.k8s.io/aggregate-to-${into}`]: "true" },
    },
    rules,
  });
  const rule = ({ group, plural }: CustomKind, parts: string[], verbs: string[]) => ({
    apiGroups: [group],
    resources: parts.map((part) => plural + part),
    verbs,
  });
  const reading = kinds.map((kind) => rule(kind, ["", "/status", "/scale"], ["get", "list", "watch"]));
  // As in Kubernetes' own `edit`: nothing that is cluster-scoped, and no status, which is the operator's.
  const writing = kinds
    .filter(({ namespaced }) => namespaced)
    .map((kind) => rule(kind, ["", "/scale"], ["create", "update", "patch", "delete", "deletecollection"]));
  return kinds.length === 0
    ? []
    : [role("viewer", "view", reading), role("editor", "edit", [...reading, ...writing])];
}
