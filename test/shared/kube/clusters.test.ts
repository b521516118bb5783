import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { kind, reconciler, z } from "opless";
import { ConfigMap, Secret } from "opless/kinds";
import { beforeAll, describe } from "vitest";
import { proxyCluster } from "../../../infra/testing/fault-proxy.ts";
import { installCrds } from "../../../shared/crd/install.ts";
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

const [host, remote] = [useCluster(), useCluster()];
const staged = stagedAcross(host, [remote]);
beforeAll(() => installCrds(host.kube, [Mirror]));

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
