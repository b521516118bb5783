import { setTimeout as sleep } from "node:timers/promises";
import { type TestContext, test } from "vitest";
import { proxyCluster } from "../../infra/testing/fault-proxy.ts";
import type { Kind } from "../../shared/kube/object.ts";
import { type Cluster, isRead, isWrite } from "./cluster.ts";
import { eventually, manualOperator, reaches, runOperator } from "./operator.ts";

/** Longer than the watcher's grace for a record that is on its way. */
const quietMs = 1500;

async function stageOf(cluster: Cluster, { expect, onTestFinished }: TestContext) {
  const namespace = await cluster.namespace();
  const { kube } = cluster;
  const ref = (name: string) => ({ name, namespace });
  const get = (kind: Kind, name: string): Promise<any> => kube.get(kind, ref(name));
  const requests = async (since: number) =>
    (await cluster.requests({ since, namespace })).filter(
      ({ user, resource }) =>
        /^(system:serviceaccount:default:)?operator/.test(user) && resource !== "leases",
    );

  return {
    expect,
    onTestFinished,
    namespace,
    kube,
    ref,
    get,
    /** The operator's requests in this namespace since a `cluster.mark()`. */
    requests,
    run: (exported: unknown, options: Parameters<typeof runOperator>[2] = {}) =>
      runOperator(cluster, exported, { namespace, onTestFinished, ...options }),
    manual: (exported: unknown, options: Parameters<typeof runOperator>[2] = {}) =>
      manualOperator(cluster, exported, { namespace, onTestFinished, ...options }),
    async proxy() {
      const proxy = await proxyCluster(cluster.operatorKubeconfig);
      onTestFinished(() => proxy.close());
      return proxy;
    },
    create: (kind: Kind, name: string, body: any = {}): Promise<any> =>
      kube.create(
        kind,
        { ...body, metadata: { ...ref(name), ...body.metadata } },
        { fieldManager: "somebody" },
      ),
    /** A merge patch, or a JSON patch if it is an array. */
    edit: (kind: Kind, name: string, patch: object, options = {}): Promise<any> =>
      kube.patch(kind, ref(name), patch, { fieldManager: "somebody", ...options }),
    remove: (kind: Kind, name: string, options = {}) => kube.delete(kind, ref(name), options),
    names: async (kind: Kind) => (await kube.list(kind, { namespace })).map(({ metadata }) => metadata.name),
    reaches: (kind: Kind, name: string, reason?: string) => reaches(cluster, kind, ref(name), reason),
    /** Waits until the object exists and has these fields. */
    has: (kind: Kind, name: string, fields: object = {}) =>
      eventually(async () => {
        const object = await get(kind, name);
        expect(object).toBeDefined();
        expect(object).toMatchObject(fields);
        return object;
      }),
    gone: (kind: Kind, name: string) => eventually(async () => expect(await get(kind, name)).toBeUndefined()),
    /** The operator's reads and writes from the start of `step` until it has been quiet for a while. */
    async cost(step: () => Promise<unknown>) {
      const since = await cluster.mark();
      await step();
      await sleep(quietMs);
      const sent = await requests(since);
      return { writes: sent.filter(isWrite).length, reads: sent.filter(isRead).length };
    },
    quiet: () => sleep(quietMs),
  };
}

export type Stage = Awaited<ReturnType<typeof stageOf>>;

/** Makes tests that run side by side, each in a namespace of its own, with short ways to act in it. */
export const stagedOn = (cluster: Cluster) => (name: string, body: (stage: Stage) => Promise<unknown>) =>
  test.concurrent(name, async (context) => void (await body(await stageOf(cluster, context))));

/** Waits until the operator has stopped running, and returns how many runs it has made. */
export async function settled(t: Stage, runs: unknown[]) {
  await eventually(async () => {
    const count = runs.length;
    await t.quiet();
    t.expect(runs).toHaveLength(count);
  }, 20_000);
  return runs.length;
}
