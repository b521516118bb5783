import { ConfigMap, Deployment, HorizontalPodAutoscaler, Namespace, Service } from "opless/kinds";
import { describe, test } from "vitest";
import { KubeFedCluster } from "../../../shared/federation/kinds.ts";
import { isWrite } from "../../support/cluster.ts";
import {
  both,
  FedConfigMap,
  federated,
  FedDeployment,
  FedNamespace,
  FedService,
  managed,
  federatedStage,
  on,
} from "../../support/federation.ts";
import { eventually } from "../../support/operator.ts";

import { useFederation } from "../../support/federation-suite.ts";

const suite = useFederation();
const { host, one, two, succeed, staged, spread, setValue, runsIn } = suite;

// Alone, because a member that comes or goes is news to every object.
test("costs one write per copy and three on the host, and health probes then wake nothing", async (context) => {
  const t = await federatedStage(host, [one, two], context);
  await t.federate("cluster1", "cluster2");
  await t.reports(FedNamespace, t.namespace, both);
  const clusters = [host, one, two];
  const marks = await Promise.all(clusters.map((each) => each.mark()));
  await spread(t);
  const condition = await t.reports(FedConfigMap, "a", both);
  t.expect([condition.status, condition.reason]).toEqual(["True", undefined]);
  await t.has(two, ConfigMap, "a", { data: { v: "1" }, metadata: { labels: managed } });

  const probes = () => suite.operator.runs.filter(({ trigger }) => trigger.name === "cluster1").length;
  const before = probes();
  await eventually(() => t.expect(probes()).toBeGreaterThan(before + 2));
  const sent = await Promise.all(
    clusters.map(async (each, i) =>
      (await each.requests({ since: marks[i], namespace: t.namespace })).filter(
        ({ user }) => user !== "admin",
      ),
    ),
  );
  t.expect(sent.map((requests) => requests.filter(isWrite).length)).toEqual([3, 1, 1]);
  t.expect(sent.slice(1).flat()).toHaveLength(2);
  t.expect(runsIn(t).filter(({ trigger }) => trigger.name === "a")).toHaveLength(1);
});

describe.concurrent("propagation", () => {
  staged("repairs drift, removes the copy when placement shrinks, and the rest on deletion", async (t) => {
    await spread(t);
    await t.reports(FedConfigMap, "a", both);
    await t.edit(one, ConfigMap, "a", { data: { v: "defaced" }, metadata: { annotations: { theirs: "x" } } });
    await two.kube.delete(ConfigMap, t.ref("a"));
    await t.has(one, ConfigMap, "a", { data: { v: "1" }, metadata: { annotations: { theirs: "x" } } });
    await t.has(two, ConfigMap, "a");

    await t.edit(two, ConfigMap, "a", { metadata: { finalizers: ["example.com/hold"] } });
    await t.edit(host, FedConfigMap, "a", { spec: { placement: on("cluster1") } });
    await t.reports(FedConfigMap, "a", { cluster1: "ok", cluster2: "WaitingForRemoval" }, "CheckClusters");
    await t.edit(two, ConfigMap, "a", { metadata: { finalizers: null } });
    await t.reports(FedConfigMap, "a", { cluster1: "ok" });

    await host.kube.delete(FedConfigMap, t.ref("a"));
    await t.gone(host, FedConfigMap, "a");
    for (const member of [one, two]) t.expect(await t.get(member, ConfigMap, "a")).toBeUndefined();
  });

  staged("follows the members' labels, and a selector with a mistake removes nothing", async (t) => {
    const east = await t.member(two);
    await spread(t, ["cluster1", east.name], {
      spec: { placement: { clusterSelector: { matchLabels: { for: t.namespace } } } },
    });
    await t.reports(FedConfigMap, "a", {});
    const label = (value: string | null) =>
      host.kube.patch(KubeFedCluster, east.metadata, { metadata: { labels: { for: value } } });
    await label(t.namespace);
    await t.reports(FedConfigMap, "a", { [east.name]: "ok" });

    const select = (matchExpressions: unknown) =>
      t.edit(host, FedConfigMap, "a", { spec: { placement: { clusterSelector: { matchExpressions } } } });
    await select([{ key: "for", operator: "Equals" }]);
    await t.reports(FedConfigMap, "a", {}, "ComputePlacementFailed");
    t.expect(await t.get(two, ConfigMap, "a")).toBeDefined();
    await select(null);
    await t.reports(FedConfigMap, "a", { [east.name]: "ok" });
    await label(null);
    await t.gone(two, ConfigMap, "a");
  });

  staged("keeps objects within their namespace's placement", async (t) => {
    await t.create(host, FedConfigMap, "a", {
      spec: { template: {}, placement: on("cluster1", "cluster2") },
    });
    await t.reports(FedConfigMap, "a", {}, "NamespaceNotFederated");
    await t.federate("cluster1");
    await t.reports(FedNamespace, t.namespace, { cluster1: "ok" });
    await t.reports(FedConfigMap, "a", { cluster1: "ok" });
    await host.kube.delete(FedNamespace, t.ref(t.namespace));
    await t.gone(host, FedNamespace, t.namespace);
    await t.gone(one, Namespace, t.namespace);
    await t.reports(FedConfigMap, "a", {}, "NamespaceNotFederated");
  });

  staged("only labels and unlabels the namespace of a host that is also a member", async (t) => {
    const self = await t.member(host);
    await spread(t, [self.name]);
    await t.has(host, Namespace, t.namespace, { metadata: { labels: managed } });
    await t.has(host, ConfigMap, "a");
    await t.federate();
    await t.gone(host, ConfigMap, "a");
    await eventually(async () =>
      t.expect((await t.get(host, Namespace, t.namespace)).metadata.labels).not.toMatchObject(managed),
    );
    t.expect((await t.get(host, Namespace, t.namespace)).status.phase).toBe("Active");
  });

  staged(
    "fails only the cluster whose override cannot be applied, names the path and keeps its copy",
    async (t) => {
      await spread(t);
      await t.reports(FedConfigMap, "a", both);
      const overrides = [
        { clusterName: "cluster2", clusterOverrides: [{ path: "/spec/missing/field", value: 1 }] },
      ];
      await t.edit(host, FedConfigMap, "a", { spec: { overrides, template: { data: { v: "2" } } } });
      const { message } = await t.reports(
        FedConfigMap,
        "a",
        { cluster1: "ok", cluster2: "ApplyOverridesFailed" },
        "CheckClusters",
      );
      t.expect(message).toContain("/spec/missing/field");
      await t.has(one, ConfigMap, "a", { data: { v: "2" } });
      await t.has(two, ConfigMap, "a", { data: { v: "1" } });

      await t.edit(host, FedConfigMap, "a", {
        spec: { overrides: null, template: { data: { "not a key": "x" } } },
      });
      await t.reports(FedConfigMap, "a", { cluster1: "UpdateFailed", cluster2: "UpdateFailed" });
    },
  );

  staged("leaves cluster IPs, node ports and retained replicas to the members", async (t) => {
    await t.federate("cluster1");
    const labels = { app: "a" };
    const pod = (image: string) => ({ metadata: { labels }, spec: { containers: [{ name: "a", image }] } });
    const placement = on("cluster1");
    await t.create(host, FedDeployment, "a", {
      spec: {
        placement,
        retainReplicas: true,
        template: { spec: { replicas: 2, selector: { matchLabels: labels }, template: pod("one") } },
      },
    });
    await t.create(host, FedService, "a", {
      spec: { placement, template: { spec: { type: "NodePort", ports: [{ port: 80 }] } } },
    });
    await t.has(one, Deployment, "a", { spec: { replicas: 2 } });
    const { clusterIP, ports } = (await t.has(one, Service, "a")).spec;
    await t.edit(one, Deployment, "a", { spec: { replicas: 7 } });
    await t.edit(host, FedDeployment, "a", { spec: { template: { spec: { template: pod("two") } } } });
    await t.edit(host, FedService, "a", { spec: { template: { spec: { selector: labels } } } });
    await t.has(one, Deployment, "a", { spec: { replicas: 7, template: pod("two") } });
    await t.has(one, Service, "a", { spec: { selector: labels, clusterIP, ports } });
    await t.edit(host, FedDeployment, "a", { spec: { retainReplicas: false } });
    await t.has(one, Deployment, "a", { spec: { replicas: 2 } });
  });

  staged("leaves the copies of an orphan, without the managed label", async (t) => {
    await spread(t, undefined, { metadata: { annotations: { "kubefed.io/orphan": "true" } } });
    await t.reports(FedConfigMap, "a", both);
    await host.kube.delete(FedConfigMap, t.ref("a"));
    await t.gone(host, FedConfigMap, "a");
    for (const member of [one, two])
      t.expect((await t.get(member, ConfigMap, "a")).metadata.labels).toBeUndefined();
  });
});

staged("an override can set a key that the template lacks, and the API version", async (t) => {
  const FedAutoscaler = federated("HorizontalPodAutoscaler");
  await succeed("enable", "hpa", "--version", "v2");
  await t.federate("cluster1", "cluster2");
  const spec = { maxReplicas: 3, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "a" } };
  const overrides = (apiVersion: string) => [
    {
      clusterName: "cluster2",
      clusterOverrides: [
        { path: "/apiVersion", value: apiVersion },
        { path: "/spec/targetCPUUtilizationPercentage", value: 55 },
      ],
    },
  ];
  await t.create(host, FedAutoscaler, "a", {
    spec: {
      template: { spec },
      placement: on("cluster1", "cluster2"),
      overrides: overrides("autoscaling/v1"),
    },
  });
  await t.reports(FedAutoscaler, "a", both);
  const converted = { spec: { metrics: [{ resource: { target: { averageUtilization: 55 } } }] } };
  await t.has(two, HorizontalPodAutoscaler, "a", converted);
  await two.kube.delete(HorizontalPodAutoscaler, t.ref("a"));
  await t.has(two, HorizontalPodAutoscaler, "a", converted);

  await t.edit(host, FedAutoscaler, "a", { spec: { overrides: overrides("apps/v1") } });
  await t.reports(FedAutoscaler, "a", { cluster1: "ok", cluster2: "ApplyOverridesFailed" });
  await host.kube.delete(FedAutoscaler, t.ref("a"));
  await t.gone(two, HorizontalPodAutoscaler, "a");
});

describe.concurrent("a placement with a typing mistake", () => {
  const held = { cluster1: "ok", cluster2: "RemovalHeld" };
  const place = (t, placement) => t.edit(host, FedConfigMap, "a", { spec: { placement } });

  staged(
    "removes neither a namespace nor what is in it, says so, and serves the other members",
    async (t) => {
      await spread(t);
      await t.reports(FedConfigMap, "a", both);
      await t.reports(FedNamespace, t.namespace, both);
      const { uid } = (await t.get(two, ConfigMap, "a")).metadata;
      await t.federate("cluster1", "clutser2");
      const { status, message } = await t.reports(FedNamespace, t.namespace, held);
      t.expect([status, message]).toEqual(["False", t.expect.stringContaining('the name "clutser2"')]);
      await setValue(t, "2");
      t.expect((await t.reports(FedConfigMap, "a", held)).message).toContain("FederatedNamespace");
      await t.has(one, ConfigMap, "a", { data: { v: "2" } });
      t.expect((await t.get(two, Namespace, t.namespace)).status.phase).toBe("Active");

      await t.federate("cluster1", "cluster2");
      await t.has(two, ConfigMap, "a", { data: { v: "2" }, metadata: { uid } });
    },
  );

  staged("keeps a copy until the unknown name is taken out, after an invalid placement too", async (t) => {
    await spread(t);
    await t.reports(FedConfigMap, "a", both);
    await place(t, { clusters: null, clusterSelector: { matchExpressions: [{ key: "a", operator: "Is" }] } });
    await t.reports(FedConfigMap, "a", {}, "ComputePlacementFailed");
    await place(t, on("cluster1", "clutser2"));
    await t.reports(FedConfigMap, "a", held);
    t.expect(await t.get(two, ConfigMap, "a")).toBeDefined();
    await place(t, on("cluster1"));
    await t.gone(two, ConfigMap, "a");
  });

  staged("is no problem while there is no copy to lose", async (t) => {
    await t.create(host, FedConfigMap, "a", { spec: { template: {}, placement: on("cluster1", "later") } });
    await t.reports(FedConfigMap, "a", {}, "NamespaceNotFederated");
    await t.federate("cluster1", "cluster2");
    t.expect((await t.reports(FedConfigMap, "a", { cluster1: "ok" })).status).toBe("True");
  });

  staged("in a selector's label removes nothing either", async (t) => {
    const { name, metadata } = await t.member(two, { for: t.namespace });
    const labelled = (matchLabels) => ({ clusterSelector: { matchLabels } });
    await spread(t, [name], { spec: { placement: labelled({ for: t.namespace }) } });
    await t.reports(FedConfigMap, "a", { [name]: "ok" });
    await place(t, labelled({ for: "mistyped" }));
    t.expect((await t.reports(FedConfigMap, "a", { [name]: "RemovalHeld" })).message).toContain(
      "for=mistyped",
    );

    const runs = () => runsIn(t).filter(({ trigger }) => trigger.name === "a").length;
    const before = runs();
    await host.kube.patch(KubeFedCluster, metadata, { metadata: { labels: { other: "x" } } });
    await eventually(() => t.expect(runs()).toBeGreaterThan(before));
    await t.reports(FedConfigMap, "a", { [name]: "RemovalHeld" });
    t.expect(await t.get(two, ConfigMap, "a")).toBeDefined();
  });
});

staged("a deletion with --cascade=orphan leaves the copies too", async (t) => {
  await spread(t, ["cluster1"]);
  await t.reports(FedConfigMap, "a", { cluster1: "ok" });
  await host.kube.delete(FedConfigMap, t.ref("a"), { propagationPolicy: "Orphan" });
  // The host runs no garbage collector, so that one's finalizer stays.
  await t.has(host, FedConfigMap, "a", { metadata: { finalizers: ["orphan"] } });
  t.expect((await t.get(one, ConfigMap, "a")).metadata.labels).toBeUndefined();
});

describe.concurrent("objects that are in a member already", () => {
  staged("are neither written nor deleted, until an annotation asks for them", async (t) => {
    const theirs = await t.create(two, ConfigMap, "a", { data: { v: "theirs" } });
    await spread(t);
    await t.reports(FedConfigMap, "a", { cluster1: "ok", cluster2: "AlreadyExists" });
    await host.kube.delete(FedConfigMap, t.ref("a"));
    await t.gone(host, FedConfigMap, "a");
    t.expect(await t.get(two, ConfigMap, "a")).toEqual(theirs);
    await spread(t, undefined, { metadata: { annotations: { "opless.dev/adopt": "true" } } });
    await t.has(two, ConfigMap, "a", { data: { v: "1" }, metadata: { uid: theirs.metadata.uid } });
  });

  staged("are taken over from kubefed in place, and its finalizer with them", async (t) => {
    const { metadata } = await t.create(
      one,
      ConfigMap,
      "a",
      { metadata: { labels: managed }, data: { v: "0", old: "x" } },
      "controller-manager",
    );
    await spread(t, ["cluster1"], { metadata: { finalizers: ["kubefed.io/sync-controller"] } });
    await t.reports(FedConfigMap, "a", { cluster1: "ok" });
    const copy = await t.get(one, ConfigMap, "a");
    t.expect([copy.metadata.uid, copy.data]).toEqual([metadata.uid, { v: "1" }]);
    await host.kube.delete(FedConfigMap, t.ref("a"));
    await t.gone(host, FedConfigMap, "a");
    t.expect(await t.get(one, ConfigMap, "a")).toBeUndefined();
  });

  staged('are given up once they are labelled managed "false"', async (t) => {
    await spread(t);
    await t.reports(FedConfigMap, "a", both);
    await t.edit(two, ConfigMap, "a", { metadata: { labels: { "kubefed.io/managed": "false" } } });
    await t.reports(FedConfigMap, "a", { cluster1: "ok", cluster2: "ManagedLabelFalse" });
    await setValue(t, "2");
    await t.has(one, ConfigMap, "a", { data: { v: "2" } });
    await host.kube.delete(FedConfigMap, t.ref("a"));
    await t.gone(host, FedConfigMap, "a");
    t.expect((await t.get(two, ConfigMap, "a")).data).toEqual({ v: "1" });
  });
});
