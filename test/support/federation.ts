import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Namespace, Secret } from "opless/kinds";
import { test, type TestContext } from "vitest";
import { proxyCluster } from "../../infra/testing/fault-proxy.ts";
import { KubeFedCluster } from "../../shared/federation/kinds.ts";
import type { Kind } from "../../shared/kube/object.ts";
import type { Cluster } from "./cluster.ts";
import { conditionOf, eventually } from "./operator.ts";

export const system = "kube-federation-system";

export const federated = (kind: string, plural = `${kind.toLowerCase()}s`, namespaced = true): Kind<any> => ({
  group: "types.kubefed.io",
  version: "v1beta1",
  kind: `Federated${kind}`,
  plural: `federated${plural}`,
  namespaced,
});

export const [FedConfigMap, FedDeployment, FedService, FedNamespace] = [
  federated("ConfigMap"),
  federated("Deployment"),
  federated("Service"),
  federated("Namespace"),
];
export const both = { cluster1: "ok", cluster2: "ok" };
export const managed = { "kubefed.io/managed": "true" };

export const on = (...names: string[]) => ({ clusters: names.map((name) => ({ name })) });

const configOf = (path: string) => JSON.parse(readFileSync(path, "utf8"));

/** One kubeconfig with a context for each cluster. The first is the current one. */
export function mergedKubeconfig(clusters: Record<string, Cluster>): string {
  const entries = Object.entries(clusters).map(([name, { kubeconfig }]) => ({
    name,
    config: configOf(kubeconfig),
  }));
  const path = join(Object.values(clusters)[0]!.plane.folder, "merged-kubeconfig");
  const merged = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": entries[0]!.name,
    clusters: entries.map(({ name, config }) => ({ ...config.clusters[0], name })),
    users: entries.map(({ name, config }) => ({ ...config.users[0], name })),
    contexts: entries.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  };
  writeFileSync(path, JSON.stringify(merged));
  return path;
}

/** Short ways to act in one namespace, which the host and both members have. */
export async function federatedStage(
  host: Cluster,
  members: Cluster[],
  { expect, onTestFinished }: TestContext,
) {
  const namespace = await host.namespace();
  for (const { kube } of members)
    await kube.create(Namespace, { metadata: { name: namespace, labels: { "kubefed.io/managed": "true" } } });
  const ref = (name: string) => ({ name, namespace });
  const get = (cluster: Cluster, kind: Kind, name: string): Promise<any> => cluster.kube.get(kind, ref(name));
  const create = (
    cluster: Cluster,
    kind: Kind,
    name: string,
    body: any = {},
    fieldManager = "somebody",
  ): Promise<any> =>
    cluster.kube.create(kind, { ...body, metadata: { ...ref(name), ...body.metadata } }, { fieldManager });
  const edit = (cluster: Cluster, kind: Kind, name: string, patch: object, options = {}): Promise<any> =>
    cluster.kube.patch(kind, ref(name), patch, { fieldManager: "somebody", ...options });

  return {
    expect,
    onTestFinished,
    namespace,
    ref,
    get,
    create,
    edit,
    /** Creates or changes the FederatedNamespace. */
    federate: (...names: string[]) =>
      host.kube.apply(
        federated("Namespace"),
        { metadata: ref(namespace), spec: { placement: on(...names) } },
        { fieldManager: "somebody" },
      ),
    has: (cluster: Cluster, kind: Kind, name: string, fields: object = {}) =>
      eventually(async () => {
        const object = await get(cluster, kind, name);
        expect(object).toBeDefined();
        expect(object).toMatchObject(fields);
        return object;
      }),
    gone: (cluster: Cluster, kind: Kind, name: string, timeout?: number) =>
      eventually(async () => expect(await get(cluster, kind, name)).toBeUndefined(), timeout),
    /** Waits until the current generation has these words for its clusters. Returns its Propagation condition. */
    reports: (kind: Kind, name: string, words: Record<string, string>, reason?: string) =>
      eventually(async () => {
        const object = await get(host, kind, name);
        const { clusters = [], observedGeneration } = object.status ?? {};
        const condition = conditionOf(object, "Propagation");
        expect(
          Object.fromEntries(clusters.map((each: any) => [each.name, each.status ?? "ok"])),
          condition?.message,
        ).toEqual(words);
        expect(observedGeneration).toBe(object.metadata.generation);
        if (reason) expect(condition.reason).toBe(reason);
        return condition;
      }),
    /** Registers a cluster under a fresh name, behind a fault proxy. */
    async member(cluster: Cluster, labels = {}) {
      const name = `m-${randomUUID().slice(0, 8)}`;
      const proxy = await proxyCluster(cluster.operatorKubeconfig);
      const metadata = { name, namespace: system, labels };
      const { token } = configOf(cluster.operatorKubeconfig).users[0].user;
      await host.kube.create(Secret, { metadata, stringData: { token } });
      const spec = { apiEndpoint: proxy.url, secretRef: { name }, disabledTLSValidations: ["*"] };
      await host.kube.create(KubeFedCluster, { metadata, spec });
      onTestFinished(async () => {
        await host.kube.delete(KubeFedCluster, metadata);
        await proxy.close();
      });
      const health = (type: string, status: string) =>
        eventually(async () =>
          expect(conditionOf(await host.kube.get(KubeFedCluster, metadata), type)?.status).toBe(status),
        );
      return { name, proxy, metadata, health };
    },
  };
}

export type FederatedStage = Awaited<ReturnType<typeof federatedStage>>;

/** Declares tests that run side by side, each on a stage of its own. */
export const stagedAcross =
  (host: Cluster, members: Cluster[]) => (name: string, body: (t: FederatedStage) => Promise<unknown>) =>
    test.concurrent(name, async (context) => void (await body(await federatedStage(host, members, context))));
