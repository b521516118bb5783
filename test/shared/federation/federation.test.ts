import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { kind, reconciler, z } from "opless";
import { federation } from "opless/federation";
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  Deployment,
  Job,
  LimitRange,
  Namespace,
  Secret,
  Service,
  ServiceAccount,
} from "opless/kinds";
import { afterAll, beforeAll, describe, test } from "vitest";
import { proxyCluster } from "../../../infra/testing/fault-proxy.ts";
import { getCrd, installCrds } from "../../../shared/crd/install.ts";
import { FederatedTypeConfig, KubeFedCluster, KubeFedConfig } from "../../../shared/federation/kinds.ts";
import { parseDocuments } from "../../../shared/files/documents.ts";
import { applyAll, restrictedKubeconfig, tokenOf } from "../../support/account.ts";
import { startAws } from "../../support/aws.ts";
import { buildFor, type Built } from "../../support/built.ts";
import { isWrite, useCluster } from "../../support/cluster.ts";
import {
  federated,
  type FederatedStage,
  federatedStage,
  mergedKubeconfig,
  on,
  system,
} from "../../support/federation.ts";
import { mapQueue, startFunction } from "../../support/lambda.ts";
import { conditionOf, eventually, reaches, runOperator } from "../../support/operator.ts";
import { type Process, ready, runOpless, startOpless } from "../../support/process.ts";
import { startSqs } from "../../support/sqs.ts";

const [host, one, two] = [useCluster(), useCluster(), useCluster()];
const publicFiles = process.env.OPLESS_PUBLIC_FILES ?? "";
const [FedConfigMap, FedDeployment, FedService, FedNamespace] = [
  federated("ConfigMap"),
  federated("Deployment"),
  federated("Service"),
  federated("Namespace"),
];
const both = { cluster1: "ok", cluster2: "ok" };
const managed = { "kubefed.io/managed": "true" };

const gadget = (group: string, name = "Gadget") =>
  kind({
    group,
    version: "v1",
    kind: name,
    shortNames: [name.slice(0, 3).toLowerCase()],
    spec: z.object({ size: z.int() }),
    status: z.object({ note: z.string().optional() }),
  });
const Gadget = gadget("a.example.com");
const Mirror = kind({
  group: "a.example.com",
  version: "v1",
  kind: "Mirror",
  spec: z.object({ text: z.string(), to: z.array(z.string()) }),
  status: z.object({ seen: z.string().optional() }),
});

let kubeconfig: string;
let operatorFile: string;
let operator: Awaited<ReturnType<typeof runOperator>>;

const federate = (...args: string[]) => runOpless(["federate", ...args, "--kubeconfig", kubeconfig]);
async function succeed(...args: string[]) {
  const { code, stdout, stderr } = await federate(...args);
  if (code !== 0) throw new Error(`federate ${args.join(" ")} exited with ${code}: ${stderr}`);
  return stdout;
}

const staged = (name: string, body: (t: FederatedStage) => Promise<unknown>) =>
  test.concurrent(
    name,
    async (context) => void (await body(await federatedStage(host, [one, two], context))),
  );

/** A FederatedConfigMap with one value, in a namespace that is federated to the same clusters. */
async function spread(t: FederatedStage, clusters = ["cluster1", "cluster2"], more: any = {}) {
  await t.federate(...clusters);
  const spec = { template: { data: { v: "1" } }, placement: on(...clusters), ...more.spec };
  await t.create(host, FedConfigMap, "a", { ...more, spec });
}
const setValue = (t: FederatedStage, v: string) =>
  t.edit(host, FedConfigMap, "a", { spec: { template: { data: { v } } } });
const runsIn = ({ namespace }: FederatedStage) =>
  operator.runs.filter(({ trigger }) => trigger.namespace === namespace);

beforeAll(async () => {
  kubeconfig = mergedKubeconfig({ hub: host, cluster1: one, cluster2: two });
  operatorFile = join(host.plane.folder, "federation.ts");
  writeFileSync(
    operatorFile,
    'import { federation } from "opless/federation";\nexport default federation();',
  );
  await Promise.all([
    succeed("install"),
    installCrds(host.kube, [Gadget, Mirror]),
    installCrds(one.kube, [Gadget, gadget("b.example.com")]),
    one.plane.startControllerManager(["namespace"]),
  ]);
  const operated = federation({ healthPeriod: 1000 });
  // Everything below is enabled and joined while it runs, with no more than the generated RBAC.
  const restricted = await restrictedKubeconfig(host, operated);
  operator = await runOperator(host, operated, { kubeconfig: restricted, onTestFinished: () => {} });
  await Promise.all([
    succeed("join", "cluster1"),
    succeed("join", "cluster2"),
    succeed("enable", "ns", "ConfigMap", "deployments.apps", "service"),
  ]);
});
afterAll(() => operator?.stop());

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

  const probes = () => operator.runs.filter(({ trigger }) => trigger.name === "cluster1").length;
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
    await t.edit(host, FedConfigMap, "a", { spec: { placement: on("cluster1", "unknown") } });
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

describe.concurrent("a multi-cluster operator of one's own", () => {
  const mirror = reconciler({
    name: "mirror",
    for: Mirror,
    owns: [{ kind: ConfigMap, remote: true }],
    clusters: true,
    async reconcile({ spec }, ctx) {
      const copyTo = async () => {
        await ctx.apply(ConfigMap, { data: { text: spec.text } });
        ctx.status({ seen: (await ctx.get(ConfigMap, { name: "local" }))?.data?.text });
      };
      await Promise.all(spec.to.map((name) => ctx.scope(name, copyTo, { cluster: { name } })));
    },
  });
  const kubeconfigSecret = (t: FederatedStage, name: string, text: string) =>
    t.create(host, Secret, name, { stringData: { kubeconfig: text } });

  staged("writes, reads, repairs and cleans up through a kubeconfig in a Secret", async (t) => {
    const proxy = await proxyCluster(two.operatorKubeconfig);
    t.onTestFinished(() => proxy.close());
    // With so rare a resend, only the watcher's own news can start a run.
    await runOperator(host, mirror, { ...t, resendMs: 600_000 });
    await kubeconfigSecret(t, "east", readFileSync(proxy.kubeconfig, "utf8"));
    await t.create(host, Mirror, "m", { spec: { text: "1", to: ["east"] } });
    await t.has(two, ConfigMap, "m", { data: { text: "1" } });
    await t.create(two, ConfigMap, "local", { data: { text: "theirs" } });
    await t.has(host, Mirror, "m", { status: { seen: "theirs" } });
    await two.kube.delete(ConfigMap, t.ref("m"));
    await t.has(two, ConfigMap, "m");

    // The watch still shows the drift, which no run can repair or even look at.
    proxy.rule(() => "drop");
    await t.edit(two, ConfigMap, "m", { data: { text: "defaced" } });
    await reaches(host, Mirror, t.ref("m"), "ClusterUnreachable");
    proxy.partition();
    await host.kube.delete(Mirror, t.ref("m"));
    await reaches(host, Mirror, t.ref("m"), "ClusterUnreachable");
    await sleep(2000);
    proxy.heal();
    await t.gone(host, Mirror, "m");
    t.expect(await t.get(two, ConfigMap, "m")).toBeUndefined();
  });

  staged("refuses a kubeconfig that runs a command, and serves the other clusters", async (t) => {
    await runOperator(host, mirror, t);
    const good = readFileSync(one.operatorKubeconfig, "utf8");
    await kubeconfigSecret(t, "good", good);
    await kubeconfigSecret(
      t,
      "bad",
      JSON.stringify({
        ...JSON.parse(good),
        users: [{ name: "opless-local", user: { exec: { command: "true" } } }],
      }),
    );
    await t.create(host, Mirror, "m", { spec: { text: "1", to: ["bad", "absent", "good"] } });
    const { message } = conditionOf(await reaches(host, Mirror, t.ref("m"), "ClusterMisconfigured"));
    t.expect(message).toMatch(/absent, which holds a cluster's credentials, does not exist[^]*sets "exec"/);
    await t.has(one, ConfigMap, "m");
    await host.kube.delete(Mirror, t.ref("m"));
    await host.kube.delete(Secret, t.ref("bad"));
    await t.gone(host, Mirror, "m");
  });
});

describe.concurrent("types", () => {
  staged("are enabled, paused, and disabled while it runs, and their copies outlive the CRD", async (t) => {
    const FedGadget = federated("Gadget");
    const config = { name: "gadgets.a.example.com", namespace: system };
    const configure = async (spec: object, status: object) => {
      await host.kube.patch(FederatedTypeConfig, config, { spec });
      await eventually(async () =>
        t.expect((await host.kube.get(FederatedTypeConfig, config))?.status).toMatchObject(status),
      );
    };
    await succeed("enable", "GAD");
    await t.federate("cluster1", "cluster2");
    await t.create(host, FedGadget, "g", {
      spec: { template: { spec: { size: 1 } }, placement: on("cluster1", "cluster2") },
    });
    const { message } = await t.reports(FedGadget, "g", { cluster1: "ok", cluster2: "CreationFailed" });
    t.expect(message).toContain("does not serve Gadget");
    await installCrds(two.kube, [Gadget]);
    await t.reports(FedGadget, "g", both);
    await configure({ statusCollection: "Enabled" }, { statusController: "Running" });
    await t.edit(one, Gadget, "g", { status: { note: "hello" } }, { subresource: "status" });
    await t.has(host, FedGadget, "g", { status: { clusters: [{ remoteStatus: { note: "hello" } }, {}] } });

    await configure({ propagation: "Disabled" }, { propagationController: "NotRunning" });
    await t.edit(host, FedGadget, "g", { spec: { template: { spec: { size: 2 } } } });
    await t.create(host, FedGadget, "old", {
      metadata: { finalizers: ["kubefed.io/sync-controller"] },
      spec: {},
    });
    await host.kube.delete(FedGadget, t.ref("old"));
    await sleep(1000);
    t.expect((await t.get(one, Gadget, "g")).spec.size).toBe(1);
    await configure({ propagation: "Enabled" }, { propagationController: "Running" });
    await t.has(one, Gadget, "g", { spec: { size: 2 } });
    await t.gone(host, FedGadget, "old");

    await succeed("disable", "gadget", "--delete-crd");
    t.expect(await getCrd(host.kube, "federatedgadgets.types.kubefed.io")).toBeUndefined();
    t.expect(await t.get(one, Gadget, "g")).toBeDefined();
  });

  test.concurrent(
    "are refused before anything is written, and updated when enabled again",
    async ({ expect }) => {
      const there = ["--host-cluster-context", "cluster1", "--kubefed-namespace", "other"];
      const refusal = async (...args: string[]) => {
        const { code, stderr } = await federate("enable", ...args, ...there);
        expect(code).toBe(1);
        return stderr;
      };
      const writes = async (since: number) =>
        (await one.requests({ since, user: "admin" })).filter(
          (each) => isWrite(each) && /definitions|typeconfigs/.test(each.resource ?? ""),
        );
      expect(await refusal("pods")).toContain('namespace "other" does not exist');
      await succeed("install", ...there);
      await succeed("enable", "gadgets.a.example.com", "events", ...there);

      const since = await one.mark();
      expect(await refusal("Gadget")).toContain("gadgets.a.example.com, gadgets.b.example.com");
      expect(await refusal("nonsense")).toContain('no type "nonsense"');
      expect(await refusal("pods", "gadgets.b.example.com")).toContain("already uses the CRD");
      expect(await refusal("gadgets.a.example.com", "--federated-version", "v2")).toContain(
        "cannot be changed",
      );
      expect(await refusal("events.events.k8s.io", "--federated-group", "x.example.com")).toContain(
        "equivalent API",
      );
      expect(await succeed("enable", "pods", "--dry-run", ...there)).toContain("pods created (dry run)");
      const printed = await succeed("enable", "HPA", "--version", "v1", "-o", "yaml", ...there);
      const [config, crd] = parseDocuments(printed, "stdout").map(({ value }): any => value);
      expect(config.spec.targetType).toEqual({
        group: "autoscaling",
        version: "v1",
        kind: "HorizontalPodAutoscaler",
        pluralName: "horizontalpodautoscalers",
        scope: "Namespaced",
      });
      expect(crd.spec.names.shortNames).toEqual(["fhpa"]);
      const templateOf = (each: any) =>
        each.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.template.properties.spec
          .properties;
      expect(templateOf(crd).maxReplicas.type).toBe("integer");
      expect(await writes(since)).toEqual([]);

      const grown = kind({
        ...Gadget.definition,
        spec: z.object({ size: z.int(), color: z.string().optional() }),
      } as any);
      await installCrds(one.kube, [grown]);
      const file = join(one.plane.folder, "directives.yaml");
      const directive = (name: string, spec = "") =>
        `kind: EnableTypeDirective\r\nmetadata: {name: ${name}}\r\nspec: {${spec}}\r\n---\r\n`;
      writeFileSync(
        file,
        `\uFEFF${directive("gadgets.a.example.com")}${directive("gadgets.b.example.com", "federatedGroup: b.example.com")}`,
      );
      await succeed("enable", "-f", file, ...there);
      expect(templateOf(await getCrd(one.kube, "federatedgadgets.types.kubefed.io")).color.type).toBe(
        "string",
      );
      expect(await getCrd(one.kube, "federatedgadgets.b.example.com")).toBeDefined();
    },
  );
});

describe.skipIf(!publicFiles).concurrent("kubefed's own files", () => {
  const samples = join(publicFiles, "kubefed-samples");

  test.concurrent("apply unchanged and propagate as it describes", async ({ expect }) => {
    const directives = readdirSync(join(samples, "enabletypedirectives")).map((file) =>
      join(samples, "enabletypedirectives", file),
    );
    await succeed("enable", "-f", ...directives);
    await succeed("enable", "clusterrolebindings.rbac.authorization.k8s.io");
    await host.kubectl("apply", "-f", join(samples, "sample1/namespace.yaml"));
    await host.kubectl("apply", "-f", join(samples, "sample1"));

    const ref = (name: string) => ({ name: `test-${name.toLowerCase()}`, namespace: "test-namespace" });
    const copies: Record<string, any[]> = {};
    for (const target of [
      Namespace,
      ConfigMap,
      Secret,
      Deployment,
      Job,
      Service,
      ServiceAccount,
      ClusterRole,
      ClusterRoleBinding,
    ]) {
      await reaches(
        host,
        federated(target.kind, target.plural, target.namespaced || target === Namespace),
        ref(target.kind),
      );
      copies[target.kind] = await Promise.all(
        [one, two].map(({ kube }) => kube.get<any>(target, ref(target.kind))),
      );
      expect(copies[target.kind]).toMatchObject([
        { metadata: { labels: managed } },
        { metadata: { labels: managed } },
      ]);
    }
    expect(copies.ConfigMap!.map(({ data }) => data)).toEqual([{ A: "ala ma kota" }, { foo: "bar" }]);
    expect(copies.Secret!.map(({ data }) => data?.A ?? "")).toEqual(["YWxhIG1hIGtvdGE=", ""]);
    expect(copies.Job!.map(({ spec }) => spec.parallelism)).toEqual([1, 2]);
    expect(
      copies.Deployment!.map(({ spec, metadata }) => [
        spec.replicas,
        spec.template.spec.containers[0].image,
        metadata.annotations.foo,
      ]),
    ).toEqual([
      [3, "nginx", undefined],
      [5, "nginx:1.17.0-alpine", undefined],
    ]);
    const ingress = await reaches(host, federated("Ingress", "ingresses"), ref("ingress"), "Invalid");
    expect(ingress.status.clusters.map(({ status }: any) => status)).toEqual([
      "CreationFailed",
      "CreationFailed",
    ]);
    expect(conditionOf(ingress, "Propagation").message).toMatch(/service(Name|Port)/);
  });

  staged("are joined by a third party's custom resource", async (t) => {
    const crd = join(publicFiles, "crds/cert-manager-certificate.yaml");
    await Promise.all(
      [host, two].map((each) =>
        each
          .kubectl("create", "-f", crd)
          .then(() => each.kubectl("wait", "--for=condition=Established", "-f", crd)),
      ),
    );
    await succeed("enable", "cert");
    await t.federate("cluster2");
    const spec = { secretName: "tls", issuerRef: { name: "ca" }, dnsNames: ["example.com"] };
    await t.create(host, federated("Certificate"), "c", {
      spec: { template: { spec }, placement: on("cluster2") },
    });
    await t.has(
      two,
      {
        group: "cert-manager.io",
        version: "v1",
        kind: "Certificate",
        plural: "certificates",
        namespaced: true,
      },
      "c",
      { spec },
    );
  });

  test.concurrent("are upgraded in place by install", async ({ expect }) => {
    const there = ["--host-cluster-context", "cluster2", "-n", "default"];
    const files = ["kubefed-core.yaml", "kubefed-federated-types.yaml"].flatMap((file) => [
      "-f",
      join(publicFiles, "crds", file),
    ]);
    await two.kubectl("create", ...files);
    await two.kubectl("wait", "--for=condition=Established", ...files);
    const [config] = parseDocuments(await succeed("enable", "secrets", "-o", "yaml", ...there), "stdout");
    await two.kube.create(FederatedTypeConfig, config!.value as any);
    expect(await succeed("install", ...there)).toContain("federatedsecrets.types.kubefed.io configured");
    expect(JSON.stringify(await getCrd(two.kube, "federatedsecrets.types.kubefed.io"))).toContain(
      '"opless":{',
    );
  });
});

describe("run alone", () => {
  test("a KubeFedConfig can ask for adoption, and federate run takes over where another process stopped", async (context) => {
    const t = await federatedStage(host, [one, two], context);
    await t.create(one, ConfigMap, "a", { data: { v: "theirs" } });
    await spread(t);
    await t.reports(FedConfigMap, "a", { cluster1: "AlreadyExists", cluster2: "ok" });
    await operator.stop();
    await two.kube.delete(ConfigMap, t.ref("a"));
    const plan = await runOpless([
      "plan",
      operatorFile,
      "federatedconfigmap/a",
      "-n",
      t.namespace,
      "--kubeconfig",
      kubeconfig,
    ]);
    t.expect(plan.stdout).toContain(`ConfigMap ${t.namespace}/a in cluster cluster2`);

    const process = startOpless(["federate", "run", "--kubeconfig", kubeconfig]);
    t.onTestFinished(async () => void (await process.stop()));
    await process.waitFor(ready);
    await t.has(two, ConfigMap, "a");
    const spec = {
      scope: "Cluster",
      syncController: { adoptResources: "Enabled" },
      leaderElect: { retryPeriod: "5s" },
    };
    await host.kube.create(KubeFedConfig, { metadata: { name: "kubefed", namespace: system }, spec });
    await t.has(one, ConfigMap, "a", { data: { v: "1" } });
  });
});

describe("built and run under the generated RBAC", () => {
  const targets: Record<string, (built: Built, id: string, t: FederatedStage) => Promise<Process[]>> = {
    pod: async (built, id) => [await built.start(id)],
    async knative(built, id) {
      const handler = await built.start(id);
      return [handler, await built.start(`${id}-watcher`, { K_SINK: handler.url })];
    },
    async lambda(built, id, t) {
      const [sqs, aws] = await Promise.all([startSqs(), startAws("hub", [], () => host.plane)]);
      t.onTestFinished(async () => void (await Promise.all([sqs.stop(), aws.stop()])));
      aws.secrets.set(
        "hub",
        readFileSync(host.plane.kubeconfigFor({ token: await tokenOf(host.kube, system, id) }), "utf8"),
      );
      const queue = await sqs.createQueue();
      const env = { ...sqs.env, OPLESS_KUBECONFIG_SECRET: "hub", OPLESS_QUEUE_URL: queue };
      const reconcile = await startFunction({
        root: built.out,
        handler: "lambda/handler.reconcile",
        env: { ...env, ...aws.env },
      });
      t.onTestFinished(reconcile.stop);
      t.onTestFinished(mapQueue(sqs, queue, reconcile.invoke));
      return [await built.start(`${id}-watcher`, env)];
    },
  };

  for (const [target, start] of Object.entries(targets)) {
    test(`on ${target}, it propagates, repairs and removes a type that is enabled later`, async (context) => {
      await operator.stop();
      const t = await federatedStage(host, [one, two], context);
      const flags = target === "lambda" ? ["--kubeconfig-secret", "hub"] : [];
      const built = await buildFor(host.plane, operatorFile, "--target", target, "--name", target, ...flags);
      await applyAll(
        host.kube,
        (built.objects as any[]).filter(({ apiVersion }) => !apiVersion.includes("knative")),
      );
      const processes = await start(built, `opless-${target}`, t);
      t.onTestFinished(async () => void (await Promise.all(processes.map((each) => each.stop("SIGKILL")))));

      const FedLimitRange = federated("LimitRange");
      await t.federate("cluster1", "cluster2");
      await succeed("enable", "limits");
      await t.create(host, FedLimitRange, "a", {
        spec: { template: {}, placement: on("cluster1", "cluster2") },
      });
      await t.reports(FedLimitRange, "a", both);
      await two.kube.delete(LimitRange, t.ref("a"));
      await t.has(two, LimitRange, "a");
      await host.kube.delete(FedLimitRange, t.ref("a"));
      await t.gone(host, FedLimitRange, "a");
      t.expect(await t.get(one, LimitRange, "a")).toBeUndefined();
      await host.kube.delete(FederatedTypeConfig, { name: "limitranges", namespace: system });
    });
  }
});

test("disabling namespaces, CRD and all, removes no namespace and nothing in one", async (context) => {
  const t = await federatedStage(host, [one, two], context);
  await runOperator(host, federation());
  await spread(t);
  await t.reports(FedConfigMap, "a", both);
  await t.reports(FedNamespace, t.namespace, both);
  await succeed("disable", "ns", "--delete-crd");
  await t.reports(FedConfigMap, "a", {}, "NamespaceNotFederated");
  t.expect((await t.get(one, Namespace, t.namespace)).status.phase).toBe("Active");
  t.expect(await t.get(one, ConfigMap, "a")).toBeDefined();
});
