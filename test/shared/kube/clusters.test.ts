import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { kind, reconciler, z } from "opless";
import { ConfigMap, Secret } from "opless/kinds";
import { beforeAll, describe, expect, test } from "vitest";
import { operatorPermissions } from "../../../infra/deploy/rbac.ts";
import { proxyCluster } from "../../../infra/testing/fault-proxy.ts";
import { installCrds } from "../../../shared/crd/install.ts";
import { restrictedKubeconfig } from "../../support/account.ts";
import { useCluster } from "../../support/cluster.ts";
import { type FederatedStage, stagedAcross } from "../../support/federation.ts";
import { conditionOf, reaches, runOperator } from "../../support/operator.ts";

const Mirror = kind({
  group: "a.example.com",
  version: "v1",
  kind: "Mirror",
  spec: z.object({ text: z.string(), to: z.array(z.string()) }),
  status: z.object({ seen: z.string().optional() }),
});

const Site = kind({ group: "a.example.com", version: "v1", kind: "Site", spec: z.looseObject({}) });
/** Its objects each define a reconciler. */
const Rule = kind({ group: "a.example.com", version: "v1", kind: "Rule", spec: z.looseObject({}) });

const [host, remote] = [useCluster(), useCluster()];
const staged = stagedAcross(host, [remote]);
beforeAll(() => installCrds(host.kube, [Mirror, Site, Rule]));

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
    const proxy = await proxyCluster(remote.operatorKubeconfig);
    t.onTestFinished(() => proxy.close());
    // With so rare a resend, only the watcher's own news can start a run.
    await runOperator(host, mirror, { ...t, resendMs: 600_000 });
    await kubeconfigSecret(t, "east", readFileSync(proxy.kubeconfig, "utf8"));
    await t.create(host, Mirror, "m", { spec: { text: "1", to: ["east"] } });
    await t.has(remote, ConfigMap, "m", { data: { text: "1" } });
    await t.create(remote, ConfigMap, "local", { data: { text: "theirs" } });
    await t.has(host, Mirror, "m", { status: { seen: "theirs" } });
    await remote.kube.delete(ConfigMap, t.ref("m"));
    await t.has(remote, ConfigMap, "m");

    // The watch still shows the drift, which no run can repair or even look at.
    proxy.rule(() => "drop");
    await t.edit(remote, ConfigMap, "m", { data: { text: "defaced" } });
    await reaches(host, Mirror, t.ref("m"), "ClusterUnreachable");
    proxy.partition();
    await host.kube.delete(Mirror, t.ref("m"));
    await reaches(host, Mirror, t.ref("m"), "ClusterUnreachable");
    await sleep(2000);
    proxy.heal();
    await t.gone(host, Mirror, "m");
    t.expect(await t.get(remote, ConfigMap, "m")).toBeUndefined();
  });

  staged("refuses a kubeconfig that runs a command, and serves the other clusters", async (t) => {
    await runOperator(host, mirror, t);
    const good = readFileSync(remote.operatorKubeconfig, "utf8");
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
    await t.has(remote, ConfigMap, "m");
    await host.kube.delete(Mirror, t.ref("m"));
    await host.kube.delete(Secret, t.ref("bad"));
    await t.gone(host, Mirror, "m");
  });
});

/** A reconciler for the stage's namespace, which calls `there` in each cluster of the spec. */
const across = (t: FederatedStage, settings: object, there, kind = "Secret") =>
  reconciler({
    name: "across",
    for: Mirror,
    namespaces: [t.namespace],
    owns: [{ kind: ConfigMap, remote: true }],
    clusters: true,
    reconcile: ({ spec }, ctx) =>
      Promise.all(
        spec.to.map((name) => ctx.scope(name, () => there(spec, ctx), { cluster: { kind, name } })),
      ),
    ...settings,
  });
const copyText = (spec, ctx) => ctx.apply(ConfigMap, { data: { text: spec.text } });
const addCluster = (t: FederatedStage, name: string, path = remote.operatorKubeconfig) =>
  t.create(host, Secret, name, { stringData: { kubeconfig: readFileSync(path, "utf8") } });
const mirrorTo = (t: FederatedStage, to: string[], metadata = {}) =>
  t.create(host, Mirror, "m", { metadata, spec: { text: "1", to } });

test("an operator may list only the sources of credentials that it declares, and nothing remote at home", () => {
  const resources = (clusters: unknown) =>
    operatorPermissions([across({ namespace: "a" }, { clusters }, copyText)]).flatMap(
      (rule) => rule.resources,
    );
  const plain = resources(true);
  expect(plain.filter((each) => /kubefed|configmaps/.test(each))).toEqual([]);
  const declared = resources({ sources: [{ kind: Site, secret: "spec.login" }] });
  expect(new Set(declared.filter((each) => !plain.includes(each)))).toEqual(new Set(["sites"]));
  expect(() => resources({ sources: [{ kind: Site }] })).toThrow("the path of its Secret's name");
});

describe.concurrent("a source of credentials", () => {
  staged("gives an address and a token, under the generated RBAC and to the watcher too", async (t) => {
    const source = { kind: Site, secret: "spec.login", server: "spec.url", certificateAuthority: "spec.ca" };
    const operator = across(t, { clusters: { sources: [source] } }, copyText, "Site");
    const kubeconfig = await restrictedKubeconfig(host, operator);
    await runOperator(host, operator, { ...t, kubeconfig, resendMs: 600_000 });
    const { clusters, users } = JSON.parse(readFileSync(remote.operatorKubeconfig, "utf8"));
    const { server: url, "certificate-authority-data": ca } = clusters[0].cluster;
    await t.create(host, Secret, "login", { stringData: users[0].user });
    await t.create(host, Site, "east", { spec: { login: "login", url, ca } });
    await t.create(host, Site, "blank", { spec: { login: "login" } });
    await mirrorTo(t, ["east", "blank"]);
    const { message } = conditionOf(await reaches(host, Mirror, t.ref("m"), "ClusterMisconfigured"));
    t.expect(message).toContain("blank has no spec.url");
    await t.edit(host, Mirror, "m", { spec: { to: ["east"] } });
    await host.kube.delete(Site, t.ref("blank"));
    await reaches(host, Mirror, t.ref("m"));
    await remote.kube.delete(ConfigMap, t.ref("m"));
    await t.has(remote, ConfigMap, "m");
  });

  staged("that a release no longer declares leaks nothing: the deletion waits, and says why", async (t) => {
    const declaring = across(
      t,
      { clusters: { sources: [{ kind: Site, secret: "spec.login" }] } },
      copyText,
      "Site",
    );
    await addCluster(t, "login");
    await t.create(host, Site, "east", { spec: { login: "login" } });
    await mirrorTo(t, ["east"]);
    const first = await runOperator(host, declaring, t);
    await reaches(host, Mirror, t.ref("m"));
    await first.stop();

    const second = await runOperator(host, across(t, {}, copyText, "Site"), t);
    await host.kube.delete(Mirror, t.ref("m"));
    const { message } = conditionOf(await reaches(host, Mirror, t.ref("m"), "ClusterMisconfigured"));
    t.expect(message).toContain("clusters: { sources }");
    await second.stop();
    await runOperator(host, declaring, t);
    await t.gone(host, Mirror, "m");
    t.expect(await t.get(remote, ConfigMap, "m")).toBeUndefined();
  });
});

describe.concurrent("without federation,", () => {
  staged("report gets each cluster's outcome, with what probe and a read at home returned", async (t) => {
    const there = async (spec, ctx) => {
      await copyText(spec, ctx);
      const at = async (home: boolean) => (await ctx.get(Secret, { name: "where" }, { home })).data.is;
      return [(await ctx.probe()).version.slice(0, 3), atob(await at(true)), atob(await at(false))];
    };
    const report = ({ clusters }, ctx) => {
      const rows = clusters.map(({ name, leaving, value, problem }) => [
        name,
        leaving,
        value ?? problem.reason,
      ]);
      ctx.status({ seen: JSON.stringify(rows) });
    };
    const reports = (...rows: unknown[]) =>
      t.has(host, Mirror, "m", { status: { seen: JSON.stringify(rows) } });
    await runOperator(host, across(t, { reads: [Secret], report }, there), t);
    await t.create(host, Secret, "where", { stringData: { is: "here" } });
    await t.create(remote, Secret, "where", { stringData: { is: "there" } });
    await addCluster(t, "east");
    await mirrorTo(t, ["east"]);
    await reports(["east", false, ["v1.", "here", "there"]]);
    await t.edit(remote, ConfigMap, "m", { metadata: { finalizers: ["example.com/hold"] } });
    await t.edit(host, Mirror, "m", { spec: { to: [] } });
    await reports(["east", true, "Terminating"]);
  });

  staged("adopt.when takes over only what it accepts, and leave gives an object up", async (t) => {
    const labelled = (value: string) => (existing) => existing.metadata.labels?.state === value;
    const options = { adopt: { when: labelled("offered") }, leave: labelled("withdrawn") };
    const there = (spec, ctx) => ctx.apply(ConfigMap, { data: { text: spec.text } }, options);
    const label = (state: string) => t.edit(remote, ConfigMap, "m", { metadata: { labels: { state } } });
    await runOperator(host, across(t, {}, there), t);
    await addCluster(t, "east");
    await t.create(remote, ConfigMap, "m", { data: { text: "theirs" } });
    await mirrorTo(t, ["east"]);
    await reaches(host, Mirror, t.ref("m"), "NotOwned");
    await label("offered");
    await t.has(remote, ConfigMap, "m", { data: { text: "1" } });
    await reaches(host, Mirror, t.ref("m"));

    await t.edit(remote, ConfigMap, "m", {
      metadata: { labels: { state: "withdrawn" } },
      data: { text: "mine" },
    });
    await reaches(host, Mirror, t.ref("m"), "LeftAlone");
    await host.kube.delete(Mirror, t.ref("m"));
    await t.gone(host, Mirror, "m");
    t.expect((await t.get(remote, ConfigMap, "m")).data).toEqual({ text: "mine" });
  });

  staged(
    "replacesFinalizers succeeds a controller, and dropsOnOrphan unlabels what is orphaned",
    async (t) => {
      const settings = {
        replacesFinalizers: ["example.com/old"],
        dropsOnOrphan: ["managed"],
        finalize: () => "orphan",
      };
      const there = (_, ctx) => ctx.apply(ConfigMap, { metadata: { labels: { managed: "yes", app: "a" } } });
      await runOperator(host, across(t, settings, there), t);
      await addCluster(t, "east");
      await mirrorTo(t, ["east"], { finalizers: ["example.com/old"] });
      const { metadata } = await reaches(host, Mirror, t.ref("m"));
      t.expect(metadata.finalizers).toEqual([t.expect.stringContaining("across")]);
      await host.kube.delete(Mirror, t.ref("m"));
      await t.gone(host, Mirror, "m");
      t.expect((await t.get(remote, ConfigMap, "m")).metadata.labels).toEqual({ app: "a" });
    },
  );

  staged(
    "spawn starts a reconciler with its primary and stops it with it, and it uses its parent's sources",
    async (t) => {
      const parent = reconciler({
        name: "rules",
        for: Rule,
        namespaces: [t.namespace],
        clusters: { sources: [{ kind: Site, secret: "spec.login" }] },
        spawn: () => across(t, {}, copyText, "Site"),
        reconcile() {},
      });
      await runOperator(host, parent, t);
      await addCluster(t, "login");
      await t.create(host, Site, "east", { spec: { login: "login" } });
      await mirrorTo(t, ["east"]);
      await t.create(host, Rule, "r", { spec: {} });
      await reaches(host, Mirror, t.ref("m"));
      await remote.kube.delete(ConfigMap, t.ref("m"));
      await t.has(remote, ConfigMap, "m");

      await host.kube.delete(Rule, t.ref("r"));
      // A handler may go on knowing a spawned reconciler for a second.
      await sleep(1500);
      await t.edit(host, Mirror, "m", { spec: { text: "2" } });
      await sleep(1000);
      t.expect((await t.get(remote, ConfigMap, "m")).data).toEqual({ text: "1" });
    },
  );
});
