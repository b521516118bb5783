import { ConfigMap, Secret, ServiceAccount } from "opless/kinds";
import { describe } from "vitest";
import { proxyCluster } from "../../../infra/testing/fault-proxy.ts";
import { KubeFedCluster } from "../../../shared/federation/kinds.ts";
import { FedConfigMap, FedNamespace, on, system } from "../../support/federation.ts";
import { conditionOf, eventually, reaches } from "../../support/operator.ts";

import { useFederation } from "../../support/federation-suite.ts";

const { host, one, two, federate, succeed, staged, spread, setValue, runsIn } = useFederation();

describe.concurrent("an unreachable member", () => {
  for (const outage of ["refuses connections", "swallows requests"]) {
    staged(`that ${outage} holds up no other, loses nothing and catches up`, async (t) => {
      const { name, proxy, health } = await t.member(two);
      await spread(t, ["cluster1", name]);
      const spec = { template: {}, placement: on("cluster1", name) };
      for (const each of ["deleted", "moved"]) await t.create(host, FedConfigMap, each, { spec });
      for (const each of ["a", "deleted", "moved"])
        await t.reports(FedConfigMap, each, { cluster1: "ok", [name]: "ok" });
      const { uid } = (await t.get(two, ConfigMap, "a")).metadata;

      if (outage === "refuses connections") proxy.partition();
      else proxy.rule(() => ({ hold: new Promise(() => {}) }));
      for (const v of ["2", "3", "4"]) {
        await setValue(t, v);
        await t.has(one, ConfigMap, "a", { data: { v } });
      }
      await host.kube.delete(FedConfigMap, t.ref("deleted"));
      await t.edit(host, FedConfigMap, "moved", { spec: { placement: on() } });
      for (const each of ["deleted", "moved"]) {
        await t.gone(one, ConfigMap, each);
        await t.reports(FedConfigMap, each, { [name]: "ClusterNotReady" }, "CheckClusters");
      }
      await t.reports(FedConfigMap, "a", { cluster1: "ok", [name]: "ClusterNotReady" }, "CheckClusters");
      await health("Offline", "True");
      await health("Ready", "False");
      t.expect(runsIn(t).filter(({ reason }) => reason === "Timeout")).toEqual([]);

      proxy.heal();
      await t.has(two, ConfigMap, "a", { data: { v: "4" }, metadata: { uid } });
      await t.gone(host, FedConfigMap, "deleted");
      await t.reports(FedConfigMap, "moved", {});
      for (const each of ["deleted", "moved"]) t.expect(await t.get(two, ConfigMap, each)).toBeUndefined();
      await health("Ready", "True");
    });
  }

  staged("frees a deletion when it is unjoined, and keeps its copies", async (t) => {
    const { name, proxy } = await t.member(two);
    await spread(t, [name]);
    await t.reports(FedConfigMap, "a", { [name]: "ok" });
    proxy.partition();
    await host.kube.delete(FedConfigMap, t.ref("a"));
    await t.reports(FedConfigMap, "a", { [name]: "ClusterNotReady" });
    const { code, stderr } = await federate("unjoin", name, "--cluster-kubeconfig", proxy.kubeconfig);
    t.expect([code, stderr]).toEqual([0, t.expect.stringContaining("stay in the member")]);
    await t.gone(host, FedConfigMap, "a");
    t.expect(await t.get(two, ConfigMap, "a")).toBeDefined();
  });

  staged("keeps the copies of an object that became an orphan while its deletion waited", async (t) => {
    const { name, proxy } = await t.member(two);
    await spread(t, [name]);
    await t.reports(FedConfigMap, "a", { [name]: "ok" });
    proxy.partition();
    await host.kube.delete(FedConfigMap, t.ref("a"));
    await t.reports(FedConfigMap, "a", { [name]: "ClusterNotReady" });
    await t.edit(host, FedConfigMap, "a", { metadata: { annotations: { "kubefed.io/orphan": "true" } } });
    await eventually(async () =>
      t.expect(conditionOf(await t.get(host, FedConfigMap, "a")).message).toContain("Cannot release"),
    );
    proxy.heal();
    await t.gone(host, FedConfigMap, "a");
    t.expect(await t.get(two, ConfigMap, "a")).toBeDefined();
  });
});

describe.concurrent("members", () => {
  staged("join with an account of their own, and keep their copies when they unjoin", async (t) => {
    const proxy = await proxyCluster(two.operatorKubeconfig);
    t.onTestFinished(() => proxy.close());
    await spread(t, ["late"]);
    await t.reports(FedConfigMap, "a", {});
    const member = ["late", "--cluster-kubeconfig", proxy.kubeconfig, "--host-cluster-context", "hub"];
    await succeed("join", ...member);
    await t.reports(FedConfigMap, "a", { late: "ok" });
    const writers = (await two.requests({ namespace: t.namespace, name: "a" })).map(({ user }) => user);
    t.expect(writers).toContain(`system:serviceaccount:${system}:late-hub`);
    const { status } = await reaches(host, KubeFedCluster, { name: "late", namespace: system });
    t.expect(status.kubernetesVersion).toMatch(/^v1\./);

    await succeed("unjoin", ...member);
    await t.reports(FedConfigMap, "a", {});
    t.expect(await two.kube.get(ServiceAccount, { name: "late-hub", namespace: system })).toBeUndefined();
    t.expect(await host.kube.get(Secret, { name: "late-credentials", namespace: system })).toBeUndefined();
    t.expect(await t.get(two, ConfigMap, "a")).toBeDefined();
  });

  staged("lose nothing when their KubeFedCluster is deleted while its token still works", async (t) => {
    const { name, metadata, proxy } = await t.member(two);
    await spread(t, [name]);
    await t.reports(FedConfigMap, "a", { [name]: "ok" });
    await host.kube.delete(KubeFedCluster, metadata);
    await t.reports(FedConfigMap, "a", {});
    await t.reports(FedNamespace, t.namespace, {});
    t.expect(proxy.requests.filter(({ method }) => method === "DELETE")).toEqual([]);
  });

  staged("say so when their Secret is missing", async (t) => {
    const { metadata, health } = await t.member(two);
    await host.kube.delete(Secret, metadata);
    await health("ConfigMalformed", "True");
  });
});
