// The handler's CPU time for one run, at one size and at ten times that. Linear growth gives a ratio of 10 or less.
import { startControlPlane } from "../../infra/local/control-plane.ts";
import { type Context, kind, reconciler, z } from "../../shared/api/index.ts";
import { installCrds } from "../../shared/crd/install.ts";
import { createHandler } from "../../shared/engine/run/handler.ts";
import { ConfigMap, Namespace, Secret } from "../../shared/kinds/index.ts";
import { createLogger } from "../../shared/telemetry/log.ts";
import { round, say } from "../support/measure.ts";
import type { SuiteOptions } from "../support/suite.ts";

const Many = kind({
  group: "bench.opless.dev",
  version: "v1",
  kind: "Many",
  spec: z.object({ count: z.int() }),
});

const configMap = (ctx: Context, name: string) =>
  ctx.apply(ConfigMap, { metadata: { name }, data: { name } });

/** What a run does for each of its names, and how it should end. */
const jobs: Record<string, { each(ctx: Context, name: string): Promise<unknown>; outcome?: string }> = {
  dependents: { each: configMap },
  secrets: {
    async each(ctx, name) {
      await ctx.apply(Secret, { metadata: { name }, stringData: { password: `password-of-${name}` } });
      ctx.log.info(`The password is password-of-${name}.`);
    },
  },
  inputs: { each: (ctx, name) => ctx.get(ConfigMap, { name }) },
  scopes: { each: (ctx, name) => ctx.scope(name, () => configMap(ctx, name)) },
  waitingScopes: {
    each: (ctx, name) =>
      ctx.scope(name, () => configMap(ctx, name).then(() => ctx.wait("Later", "Not yet."))),
    outcome: "waiting",
  },
};

export async function run({ quick, only = Object.keys(jobs), objects = quick ? 10 : 500 }: SuiteOptions) {
  const plane = await startControlPlane();
  const { kube } = plane;
  const log = createLogger("info", { write() {} });
  let namespaces = 0;

  async function measure({ each, outcome = "ready" }: (typeof jobs)[string], count: number) {
    const ref = { name: "m", namespace: `n${namespaces++}` };
    const many = reconciler({
      name: "many",
      for: Many,
      owns: [ConfigMap, Secret],
      timeout: "30m",
      reconcile: ({ spec }, ctx) =>
        Promise.all(Array.from({ length: spec.count }, (_, i) => each(ctx, `${i}`))),
    });
    const handle = createHandler({ kube, log, reconcilers: [many] });
    async function cpuMs(expected: string) {
      const before = process.cpuUsage();
      const result = await handle({ reconciler: "many", ...ref });
      const { user, system } = process.cpuUsage(before);
      if (result.outcome !== expected) throw new Error(`A run ended as ${result.outcome}: ${result.message}`);
      return round((user + system) / 1000);
    }
    await kube.create(Namespace, { metadata: { name: ref.namespace } });
    await kube.create(Many, { metadata: ref, spec: { count } });
    const [create, steady] = [await cpuMs(outcome), await cpuMs(outcome)];
    await kube.patch(Many, ref, { spec: { count: 0 } });
    return { count, create, steady, prune: await cpuMs("ready") };
  }

  try {
    await installCrds(kube, [Many]);
    const figures: Record<string, unknown> = {};
    for (const [name, job] of Object.entries(jobs).filter(([each]) => only.includes(each))) {
      say(`Measuring ${name}.`);
      // The first run pays for compiling the code.
      await measure(job, objects);
      const [small, large] = [await measure(job, objects), await measure(job, objects * 10)];
      const phases = (["create", "steady", "prune"] as const).map((phase) => [
        phase,
        round(large[phase] / small[phase]),
      ]);
      figures[name] = { cpuMs: [small, large], ratio: Object.fromEntries(phases) };
    }
    return figures;
  } finally {
    await plane.stop();
  }
}
