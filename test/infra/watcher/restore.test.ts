import { ConfigMap } from "opless/kinds";
import { openStore } from "opless/store";
import { beforeAll } from "vitest";
import { installCrds } from "../../../shared/crd/install.ts";
import { useCluster } from "../../support/cluster.ts";
import { eventually } from "../../support/operator.ts";
import { type Stage, stagedOn } from "../../support/stage.ts";
import { setThing, Thing, thingReconciler } from "../../support/thing.ts";

const cluster = useCluster();
const staged = stagedOn(cluster);
beforeAll(() => installCrds(cluster.kube, [Thing]));

function gate() {
  let open!: () => void;
  const passed = new Promise<void>((resolve) => (open = resolve));
  return { open, passed };
}

/** Does `step` once every test of this file has come to it, so that they share one restore. */
function together<T>(step: () => Promise<T>, tests = 4): () => Promise<T> {
  const { open, passed } = gate();
  const done = passed.then(step);
  return () => (--tests === 0 && open(), done);
}
const backUp = together(() => cluster.plane.backUp());
let restoreBackup: () => Promise<void>;
const restore = together(() => restoreBackup());
/** Uses up the versions that the restore freed, once those who must see them freed have. */
const catchUp = together(() => useVersions(150));

async function useVersions(count: number) {
  const metadata = { name: "filler", namespace: await cluster.namespace() };
  for (let turn = 0; turn < count; turn++)
    await cluster.kube.apply(ConfigMap, { metadata, data: { turn: `${turn}` } }, { fieldManager: "test" });
}

/** Whatever `lost` does is undone by the restore. */
async function loseToRestore(lost: () => Promise<unknown>) {
  restoreBackup = await backUp();
  await useVersions(25);
  await lost();
  await restore();
}

const mirror = thingReconciler(async ({ value }, ctx) => {
  const input = await ctx.get(ConfigMap, { name: "input" });
  await ctx.apply(ConfigMap, { data: { value, input: input?.data?.value ?? "" } });
});

async function operatorBehindProxy(t: Stage) {
  const proxy = await t.proxy();
  const operator = await t.run(mirror, { kubeconfig: proxy.kubeconfig });
  await t.create(ConfigMap, "input", { data: { value: "saved" } });
  await setThing(t, { value: "saved" });
  async function lost() {
    await t.edit(ConfigMap, "input", { data: { value: "lost" } });
    await setThing(t, { value: "lost" });
    await setThing(t, { value: "lost" }, undefined, "unsaved");
    await t.has(ConfigMap, "it", { data: { value: "lost", input: "lost" } });
  }
  return { ...operator, proxy, lost };
}

staged(
  "an operator is not ready until it has listed again, and then sees every kind of change",
  async (t) => {
    const { proxy, lost, problems, stats } = await operatorBehindProxy(t);
    const [restored, listed] = [gate(), gate()];
    await loseToRestore(async () => {
      await lost();
      // As behind a load balancer, no attempt to connect fails.
      proxy.rule(({ query }) => ({ hold: Number(query.limit) > 1 ? listed.passed : restored.passed }));
    });
    restored.open();
    await eventually(() =>
      t.expect(problems().join()).toMatch(/Cannot watch Thing \S+ The cluster went back/),
    );
    listed.open();
    await eventually(() => t.expect([problems(), stats().keys]).toEqual([[], 1]));

    await t.edit(ConfigMap, "input", { data: { value: "new" } });
    await t.has(ConfigMap, "it", { data: { value: "saved", input: "new" } });
    await setThing(t, { value: "new" });
    await t.remove(ConfigMap, "it");
    await t.has(ConfigMap, "it", { data: { value: "new", input: "new" } });
    await catchUp();
  },
);

staged("an operator that returns only when the cluster has passed its version misses nothing", async (t) => {
  const { proxy, lost } = await operatorBehindProxy(t);
  await loseToRestore(() => lost().then(() => proxy.partition()));
  await t.edit(Thing, "it", { spec: { value: "new" } });
  await catchUp();
  proxy.heal();
  await t.has(ConfigMap, "it", { data: { value: "new", input: "saved" } });
});

async function storeWatch(t: Stage, options = {}) {
  const store = await openStore(ConfigMap, { kubeconfig: cluster.kubeconfig, namespace: t.namespace });
  t.onTestFinished(() => store.close());
  const seen: string[] = [];
  const events = store.watch(options);
  void (async () => {
    for await (const { type, object } of events) seen.push(`${type} ${object?.metadata.name ?? ""}`.trim());
  })();
  return (...expected: string[]) => eventually(() => t.expect(seen).toEqual(expected));
}

staged("a store's watch reports what the restore undid, and goes on", async (t) => {
  await t.create(ConfigMap, "saved");
  const sees = await storeWatch(t);
  await sees("ADDED saved");
  await loseToRestore(() => t.create(ConfigMap, "lost").then(() => sees("ADDED saved", "ADDED lost")));
  await sees("ADDED saved", "ADDED lost", "DELETED lost");
  await t.create(ConfigMap, "new");
  await sees("ADDED saved", "ADDED lost", "DELETED lost", "ADDED new");
  await catchUp();
});

staged("a store's watch that resumes from a version that the restore undid starts afresh", async (t) => {
  await t.create(ConfigMap, "saved");
  let resourceVersion;
  await loseToRestore(async () => ({ resourceVersion } = (await t.create(ConfigMap, "lost")).metadata));
  const sees = await storeWatch(t, { resourceVersion });
  await sees("RESET", "ADDED saved");
  await catchUp();
});
