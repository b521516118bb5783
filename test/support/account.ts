import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Manifest, operatorPermissions, rbacObjects } from "../../infra/deploy/rbac.ts";
import type { ControlPlane } from "../../infra/local/control-plane.ts";
import type { Permission } from "../../shared/api/reconciler.ts";
import { limitedTo, reconcilersOf } from "../../shared/engine/run/operator.ts";
import { connect, type Kube } from "../../shared/kube/client.ts";
import { servedKinds } from "../../shared/kube/discovery.ts";
import { hasCode } from "../../shared/kube/errors.ts";
import { apiVersionOf, type KindInfo } from "../../shared/kube/object.ts";

/** Applies objects in order, as `admin`, refusing unknown fields. */
export async function applyAll(kube: Kube, objects: Manifest[]): Promise<void> {
  for (const object of objects) {
    const kind = (await servedKinds(kube, object.apiVersion)).find((each) => each.kind === object.kind);
    if (!kind) throw new Error(`The cluster does not serve ${object.apiVersion} ${object.kind}.`);
    await kube.apply(kind, object, { fieldManager: "test", force: true, fieldValidation: "Strict" });
  }
}

/** A fresh token of a service account. */
export async function tokenOf(kube: Kube, namespace: string, name: string): Promise<string> {
  const { status } = await kube.transport.json<{ status: { token: string } }>({
    method: "POST",
    path: `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
    body: { spec: { expirationSeconds: 7200 } },
  });
  return status.token;
}

const Event: KindInfo = { group: "", version: "v1", kind: "Event", plural: "events", namespaced: true };

/** The API server takes up to 10 s to let anyone but an administrator block the deletion of a new kind. */
export async function untilOwnable(kubeconfig: string, kind: KindInfo, namespace = "default"): Promise<void> {
  const kube = await connect({ kubeconfig });
  const owner = { apiVersion: apiVersionOf(kind), kind: kind.kind, name: "x", uid: "x" };
  const metadata = { name: "probe", namespace, ownerReferences: [{ ...owner, blockOwnerDeletion: true }] };
  for (const deadline = Date.now() + 60_000; ; await sleep(100)) {
    try {
      await kube.create(Event, { metadata, involvedObject: { namespace } }, { dryRun: true });
      return kube.close();
    } catch (error) {
      if (!hasCode(error, 403) || Date.now() > deadline) throw error;
    }
  }
}

/**
 * The kubeconfig of a new service account that holds only the RBAC derived from an operator file's default
 * export. Call it once the CRDs are installed. `namespace` limits the operator as `-n` does.
 */
export async function restrictedKubeconfig(
  { plane }: { plane: ControlPlane },
  exported: unknown,
  { namespace, also = [] }: { namespace?: string; also?: Permission[] } = {},
): Promise<string> {
  const reconcilers = limitedTo(reconcilersOf(exported), namespace);
  const account = { name: `operator-${randomUUID().slice(0, 8)}`, namespace: "default" };
  const permissions = [...operatorPermissions(reconcilers), ...also];
  const namespaces = permissions.flatMap((each) => each.namespace ?? []);
  await applyAll(plane.kube, [
    ...[...new Set(namespaces)].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    ...rbacObjects(account.name, { kind: "ServiceAccount", ...account }, permissions),
  ]);
  const token = await tokenOf(plane.kube, account.namespace, account.name);
  const kubeconfig = plane.kubeconfigFor({ token });
  for (const { declared } of reconcilers.filter((each) => each.declared.owns.length > 0)) {
    await untilOwnable(
      kubeconfig,
      declared.for,
      declared.for.namespaced ? declared.namespaces?.[0] : undefined,
    );
  }
  return kubeconfig;
}
