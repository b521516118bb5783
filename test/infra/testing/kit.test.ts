import { randomUUID } from "node:crypto";
import { external, kind, reconciler, TerminalError, z } from "opless";
import {
  ConfigMap,
  DaemonSet,
  Deployment,
  Job,
  Namespace,
  PersistentVolumeClaim,
  Pod,
  Secret,
  Service,
  StatefulSet,
} from "opless/kinds";
import { assertIdempotent, manifest, render, startCluster, type TestCluster } from "opless/testing";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import site, { Site } from "../../../template/operator.ts";

const Thing = kind({
  group: "kit.opless.dev",
  version: "v1",
  kind: "Thing",
  spec: z.object({ mode: z.string().default("plain") }),
  status: z.object({ note: z.string().optional() }),
});
const bucket = external({
  name: "bucket",
  id: ({ name }: any) => name,
  read: () => Promise.reject(new Error("called")),
  create: () => Promise.reject(new Error("called")),
  delete: () => Promise.reject(new Error("called")),
});
const thingDoing = (reconcile: any, more = {}) =>
  reconciler({
    name: "thing",
    for: Thing,
    owns: [ConfigMap, Secret],
    patches: [Service],
    externals: [bucket],
    reconcile,
    ...more,
  });
const thing = { metadata: { name: "a" } };
const hello = { metadata: { name: "hello" }, spec: { html: "hi" } };

describe("render", () => {
  test("gives a snapshot of the dependents and the status, with the schema's defaults", async () => {
    const operator = thingDoing(async ({ spec }, ctx) => {
      const { stamp } = await ctx.apply(ConfigMap, { data: { mode: spec.mode } });
      ctx.status({ note: stamp });
    });
    const rendered = await render(operator, thing);
    expect(rendered).toStrictEqual({
      outcome: "ready",
      objects: [
        {
          apiVersion: "v1",
          kind: "ConfigMap",
          metadata: { name: "a", namespace: "default" },
          data: { mode: "plain" },
        },
      ],
      status: (await render(operator, thing)).status,
      effects: [],
    });
    expect(() => rendered.get(Secret)).toThrow(
      "Expected one Secret, but the reconciler asks for ConfigMap default/a",
    );
  });

  test("finds only the given inputs, and shows Secret values unless they are generated", async () => {
    const operator = thingDoing(async (_, ctx) => {
      const source = (await ctx.get(Secret, { name: "source" })) ?? ctx.wait("NoSource", "Create it.");
      const names = (await ctx.list(Thing, { tier: "x" })).map(
        (each) => `${each.metadata.name}:${each.spec.mode}`,
      );
      await ctx.apply(
        Secret,
        { data: source.data },
        { createOnly: () => ({ stringData: { made: randomUUID() } }) },
      );
      ctx.status({ note: names.join() });
    });
    expect(await render(operator, thing)).toMatchObject({
      outcome: "waiting",
      reason: "NoSource",
      objects: [],
    });
    const other = (name, tier, namespace?) =>
      manifest(Thing, { metadata: { name, namespace, labels: { tier } } });
    const source = manifest(Secret, { metadata: { name: "source" }, stringData: { key: "hunter22" } });
    const inputs = [source, other("c", "x"), other("b", "x"), other("d", "y"), other("e", "x", "elsewhere")];
    const rendered = await render(operator, thing, { inputs });
    expect(rendered.get(Secret).data).toEqual({ key: btoa("hunter22"), made: "***" });
    expect(rendered.status).toEqual({ note: "b:plain,c:plain" });
  });

  test("lists patches, external resources and actions, and carries none of them out", async () => {
    const operator = thingDoing(async (_, ctx) => {
      await ctx.patch(Service, { name: "theirs" }, { metadata: { labels: { a: "b" } } });
      await ctx.external(bucket, { name: "photos" });
      await ctx.action("failover", () => expect.unreachable());
    });
    const { effects } = await render(operator, thing, {
      inputs: [{ kind: "Service", metadata: { name: "theirs" } }],
    });
    expect(effects).toEqual(["patch Service default/theirs", "create bucket photos", "run action failover"]);
  });

  test("throws a bug with its own stack, and reports a terminal error or a bad spec as the outcome", async () => {
    const bug = await render(
      thingDoing((it) => it.nothing.here),
      thing,
    ).catch((error) => error);
    expect(bug.stack).toMatch(/^TypeError.*\n.*kit.test.ts:\d+/);
    const refusing = thingDoing(() => Promise.reject(new TerminalError("No.", { reason: "Refused" })));
    expect(await render(refusing, thing)).toMatchObject({ outcome: "stalled", reason: "Refused" });
    expect((await render(site, { ...hello, spec: { html: 1 } })).message).toContain("spec.html");
  });
});

describe("assertIdempotent", () => {
  const today = () => new Date().toISOString().slice(0, 10);
  test.each([
    [
      "a date",
      (ctx) => ctx.apply(ConfigMap, { data: { day: today() } }),
      /ConfigMap a: data.day was "\d+-.*, then "/,
    ],
    ["ctx.now in the status", (ctx) => ctx.status({ note: ctx.now.toISOString() }), /status: note was/],
    [
      "a random name",
      (ctx) => ctx.apply(ConfigMap, { metadata: { name: randomUUID() } }),
      /only one of the runs/,
    ],
    [
      "a random password",
      (ctx) => ctx.apply(Secret, { stringData: { pw: randomUUID() } }),
      /Secret a: data.pw changed\n/,
    ],
    [
      "a time in a scope",
      (ctx) => ctx.scope("s", (inner) => inner.apply(ConfigMap, { data: { at: `${Date.now()}` } })),
      /data.at was/,
    ],
    [
      "a random external",
      (ctx) => ctx.external(bucket, { name: "b", tags: [Math.random()] }),
      /bucket b: tags\[0\] was/,
    ],
    ["a random action key", (ctx) => ctx.action(randomUUID(), () => {}), /action .* only one of the runs/],
    ["a run that stops early", (ctx) => ctx.wait("Missing", "No input."), /ended as waiting.*No input/],
  ])("catches %s", async (_, step, message) => {
    await expect(
      assertIdempotent(
        thingDoing((_, ctx) => step(ctx)),
        thing,
      ),
    ).rejects.toThrow(message);
  });

  test("lets createOnly and ignore vary, and leaves the clock of other tests alone", async () => {
    const [RealDate, drift] = [Date, [] as number[]];
    const timer = setInterval(() => drift.push(Math.abs(Date.now() - RealDate.now())), 1);
    const operator = thingDoing(async (_, ctx) => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      await ctx.apply(Secret, {}, { createOnly: () => ({ stringData: { pw: randomUUID() } }) });
      await ctx.apply(ConfigMap, { data: { since: today() } }, { ignore: ["data.since"] });
    });
    await Promise.all([assertIdempotent(operator, thing), assertIdempotent(site, hello)]).finally(() =>
      clearInterval(timer),
    );
    expect(Math.max(...drift)).toBeLessThan(3_600_000);
    expect(Date).toBe(RealDate);
  });
});

const pod = { containers: [{ name: "c", image: "c" }] };
const selected = {
  selector: { matchLabels: { a: "b" } },
  template: { metadata: { labels: { a: "b" } }, spec: pod },
};
const things = thingDoing(
  async ({ spec: { mode } }, ctx) => {
    if (mode === "restless") await ctx.apply(ConfigMap, { data: { at: randomUUID() } });
    if (mode === "terminal") throw new TerminalError("It cannot work.");
    if (mode === "buggy") JSON.parse("{");
  },
  { finalize() {} },
);
const workloads = reconciler({
  name: "workloads",
  for: Namespace,
  selector: { workloads: "all" },
  owns: [Deployment, StatefulSet, DaemonSet, Job, Pod, PersistentVolumeClaim, Service],
  async reconcile(_, ctx) {
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const all = await Promise.all([
      ctx.apply(Deployment, { spec: { ...selected, replicas: 3 } }),
      ctx.apply(StatefulSet, { spec: selected }),
      ctx.apply(DaemonSet, { spec: selected }),
      ctx.apply(Job, { spec: { template: { spec: { ...pod, restartPolicy: "Never" } } } }),
      ctx.apply(Pod, { spec: pod }),
      ctx.apply(PersistentVolumeClaim, { spec: claim }),
      ctx.apply(Service, { spec: { type: "LoadBalancer", ports: [{ port: 80 }] } }),
    ]);
    for (const each of all) await each.ready();
  },
});

describe.concurrent("a test cluster", () => {
  let cluster: TestCluster;
  let simulated: TestCluster;
  const patient = { timeout: "40s" } as const;
  beforeAll(async () => {
    [cluster, simulated] = await Promise.all([
      startCluster([site, things]),
      startCluster([site, workloads], { simulateReady: true }),
    ]);
  });
  afterAll(() => Promise.all([cluster?.stop(), simulated?.stop()]));

  test("runs nothing until it is told to, and then once", async ({ expect }) => {
    const t = await cluster.namespace();
    await t.apply(Site, hello);
    expect(await t.list(ConfigMap)).toEqual([]);
    expect((await t.invoke(Site, "hello")).changes.map(({ action }) => action)).toEqual([
      "create",
      "create",
      "status",
    ]);
    await t.patch(ConfigMap, "hello-html", { data: { "index.html": "defaced" } });
    await t.markReady(Deployment, "hello");
    expect((await t.settle(Site, "hello", patient)).status?.configMap).toBe("hello-html");
    expect(await cluster.kubectl("get", "cm/hello-html", "-n", t.namespace, "-o=jsonpath={.data}")).toContain(
      '"hi"',
    );
  });

  test("says why an object does not settle", async ({ expect }) => {
    const failureOf = async (kind, object) => {
      const t = await cluster.namespace();
      if (object) await t.apply(kind, { ...object, metadata: { name: "a" } });
      return t.settle(kind, "a", { timeout: 100 }).catch((error) => error.message);
    };
    expect(await failureOf(Site, hello)).toMatch(
      /did not become ready within 0.1 s[^]*0 of 1 pods[^]*markReady/,
    );
    expect(await failureOf(Thing, { spec: { mode: "restless" } })).toMatch(
      /did not settle[^]*update ConfigMap[^]*assertIdempotent/,
    );
    expect(await failureOf(Thing, { spec: { mode: "terminal" } })).toContain("It cannot work.");
    expect(await failureOf(Thing, { spec: { mode: "buggy" } })).toMatch(
      /failed.*JSON[^]*at test\/infra\/testing\/kit.test.ts:\d+/,
    );
    expect(await failureOf(Thing, undefined)).toContain("It does not exist.");
    expect(await failureOf(ConfigMap, undefined)).toContain("does not reconcile ConfigMap");
  });

  test("runs a deleted primary's cleanup", async ({ expect }) => {
    const t = await cluster.namespace();
    await t.apply(Thing, { ...thing, spec: {} });
    await t.settle(Thing, "a", patient);
    await t.delete(Thing, "a");
    expect(await t.get(Thing, "a")).toBeDefined();
    await t.gone(Thing, "a", patient);
    expect(await t.get(Thing, "a")).toBeUndefined();
  });

  test("simulates every kind of workload, under a cluster-scoped primary too", async ({ expect }) => {
    const t = await simulated.namespace();
    await t.apply(Namespace, { metadata: { name: "everything", labels: { workloads: "all" } } });
    await t.settle(Namespace, "everything", patient);
    expect(
      (await t.get(Deployment, { name: "everything", namespace: "everything" }))?.status?.readyReplicas,
    ).toBe(3);
  });

  test("runs the real watcher on request", async ({ expect }) => {
    const t = await simulated.namespace();
    await t.watch();
    await t.apply(Site, hello);
    await t.settle(Site, "hello", patient);
    await t.delete(ConfigMap, "hello-html");
    await t.settle(Site, "hello", patient);
    await expect
      .poll(() => t.runs.map(({ trigger }) => trigger.cause))
      .toEqual(expect.arrayContaining(["created", "drift"]));
    expect(t.runs.some(({ trigger }) => trigger.cause === "manual")).toBe(false);
  });
});
