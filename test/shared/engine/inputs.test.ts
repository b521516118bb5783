import { randomUUID } from "node:crypto";
import { kind, reconciler, z } from "opless";
import { ConfigMap, Deployment, Event, Secret } from "opless/kinds";
import { beforeAll, describe } from "vitest";
import { installCrds } from "../../../shared/crd/install.ts";
import { useCluster } from "../../support/cluster.ts";
import { conditionOf, eventually } from "../../support/operator.ts";
import { settled, type Stage, stagedOn } from "../../support/stage.ts";
import { setThing, Thing, thingReconciler, workload } from "../../support/thing.ts";

const Other = kind({
  group: "test.opless.dev",
  version: "v1",
  kind: "Other",
  spec: z.looseObject({}),
  status: z.object({ value: z.unknown() }),
});

const cluster = useCluster();
const staged = stagedOn(cluster);
beforeAll(() => installCrds(cluster.kube, [Thing, Other]));

const message = (thing: unknown) => conditionOf(thing).message;
const events = async (t: Stage) =>
  (await t.kube.list(Event, { namespace: t.namespace })).map((each) => `${each.type} ${each.reason}`).sort();

describe("inputs", () => {
  staged("get follows an input that appears, changes and goes, and nothing else", async (t) => {
    const { runs } = await t.run(
      thingReconciler(async (_spec, ctx) =>
        ctx.status({
          value: (await ctx.get(ConfigMap, { name: "in" }, { fields: ["data.v"] }))?.data?.v ?? "none",
        }),
      ),
    );
    const shows = (value: string) => t.has(Thing, "it", { status: { value } });
    await setThing(t, {});
    await t.create(ConfigMap, "in", { data: { v: "1" } });
    await shows("1");
    await t.edit(ConfigMap, "in", { data: { v: "2" } });
    await shows("2");
    await t.edit(ConfigMap, "in", { data: { other: "x" } });
    await t.create(ConfigMap, "unrelated");
    await t.quiet();
    t.expect(runs).toHaveLength(3);
    await t.remove(ConfigMap, "in");
    await shows("none");
  });

  staged("list follows objects into and out of its selector, across a restart too", async (t) => {
    const listing = thingReconciler(async (_spec, ctx) =>
      ctx.status({ value: (await ctx.list(Secret, { tier: "web" })).map(({ metadata }) => metadata.name) }),
    );
    const shows = (value: string[]) => t.has(Thing, "it", { status: { value } });
    const first = await t.run(listing);
    await t.create(Secret, "a", { metadata: { labels: { tier: "web" } } });
    await t.create(Secret, "b");
    await setThing(t, {});
    await t.edit(Secret, "b", { metadata: { labels: { tier: "web" } } });
    await shows(["a", "b"]);
    await t.edit(Secret, "a", { metadata: { labels: { tier: "db" } } });
    await shows(["b"]);
    await first.stop();
    await t.remove(Secret, "b");
    await t.run(listing);
    await shows([]);
  });

  staged("a change between the read and the record is not missed", async (t) => {
    await t.create(ConfigMap, "in", { data: { v: "old" } });
    await t.run(
      thingReconciler(async (_spec, ctx) => {
        const value = (await ctx.get(ConfigMap, { name: "in" }))?.data?.v;
        await t.edit(ConfigMap, "in", { data: { v: "new" } });
        ctx.status({ value });
      }),
    );
    await t.create(Thing, "it", { spec: {} });
    await t.has(Thing, "it", { status: { value: "new" } });
  });

  staged("a selector's text cannot widen a list", async (t) => {
    await t.run(thingReconciler((spec, ctx) => ctx.list(Secret, { tier: spec.tier })));
    t.expect(message(await setThing(t, { tier: "a),x notin (y" }, "RequestFailed"))).toMatch(
      /cannot be part of a label/,
    );
  });

  for (const [what, mine, theirs, body] of [
    ["custom kinds", Thing, Other, { spec: {} }],
    ["Deployments", Deployment, Deployment, workload()],
    ["Secrets", Secret, Secret, { stringData: { a: "b" } }],
  ] as const) {
    staged(`two reconcilers that read each other's primaries settle: ${what}`, async (t) => {
      const reading = (name: string, own: any, other: any, wanted: string) =>
        reconciler({
          name,
          for: own,
          selector: { side: name },
          reads: [other],
          condition: "Ready",
          reconcile: (_own, ctx: any) => ctx.get(other, { name: wanted }),
        });
      const left = await t.run(reading("left", mine, theirs, "right"));
      const right = await t.run(reading("right", theirs, mine, "left"));
      await t.create(mine, "left", { ...body, metadata: { labels: { side: "left" } } });
      await t.create(theirs, "right", { ...body, metadata: { labels: { side: "right" } } });
      const before = await settled(t, left.runs);
      t.expect(before + right.runs.length).toBeLessThanOrEqual(12);
      await t.edit(theirs, "right", { metadata: { labels: { news: "yes" } } });
      t.expect(await settled(t, left.runs)).toBeGreaterThan(before);
    });
  }
});

describe("a reconciler that cannot settle", () => {
  const unstable = (t: Stage) =>
    eventually(
      async () => (await t.has(Thing, "it")) && conditionOf(await t.get(Thing, "it"), "Unstable").message,
    );

  staged(
    "one that fights another controller is slowed down, and told the field and the manager",
    async (t) => {
      const { runs } = await t.run(
        thingReconciler((_spec, ctx) => ctx.apply(ConfigMap, { data: { color: "red" } })),
      );
      await setThing(t, {});
      const rival = setInterval(
        () =>
          t.edit(ConfigMap, "it", { data: { color: "blue" } }, { fieldManager: "painter" }).catch(() => {}),
        100,
      );
      t.onTestFinished(() => clearInterval(rival));
      t.expect(await unstable(t)).toMatch(/data.color \(set by "painter"\)/);
      await t.quiet();
      t.expect(runs.length).toBeLessThan(12);
    },
  );

  staged("one whose output changes on every run is slowed down, and told the field", async (t) => {
    const { runs } = await t.run(
      thingReconciler(async (_spec, ctx) =>
        (await ctx.apply(ConfigMap, { data: { nonce: randomUUID() } })).read(),
      ),
    );
    await setThing(t, {});
    const echo = setInterval(
      () => t.edit(ConfigMap, "it", { data: { echo: randomUUID() } }).catch(() => {}),
      100,
    );
    t.onTestFinished(() => clearInterval(echo));
    t.expect(await unstable(t)).toMatch(/different content in ConfigMap .*: data.nonce/);
    await t.quiet();
    t.expect(runs.length).toBeLessThan(10);
  });
});

describe("the version gate", () => {
  const versioned = (version?: object, options?: object) =>
    thingReconciler(
      (_spec, ctx) => ctx.apply(ConfigMap, { data: { by: JSON.stringify(version) ?? "" } }, options),
      { version },
    );
  const handledBy = async (t: Stage, version?: object, options?: object) =>
    (await t.manual(versioned(version, options))).invoke(t.ref("it"));

  staged("an older operator keeps off a newer one's work, unless it is a deliberate rollback", async (t) => {
    await t.create(Thing, "it", { spec: {} });
    await handledBy(t, { current: "2.0.0" });
    const before = [await t.get(Thing, "it"), await t.get(ConfigMap, "it")];
    for (const older of [{ current: "1.10.0" }, { current: "2.0.0-rc.1" }, undefined]) {
      t.expect(await handledBy(t, older)).toMatchObject({
        outcome: "skipped",
        message: t.expect.stringMatching(/rollbackFrom to "2.0.0"/),
      });
    }
    t.expect([await t.get(Thing, "it"), await t.get(ConfigMap, "it")]).toEqual(before);
    t.expect(await events(t)).toEqual(["Warning NewerOperator"]);
    t.expect((await handledBy(t, { current: "1.10.0", rollbackFrom: "2.0.0" })).outcome).toBe("ready");
    t.expect((await handledBy(t, { current: "1.10.0" })).outcome).toBe("ready");
  });

  staged(
    "an object from before the minimum is left untouched until a version in between has run",
    async (t) => {
      await t.create(Thing, "it", { spec: {} });
      await handledBy(t, { current: "1.0.0" });
      const before = await t.get(ConfigMap, "it");
      for (let twice = 0; twice < 2; twice++) await handledBy(t, { current: "3.0.0", minimum: "2.0.0" });
      t.expect(message(await t.reaches(Thing, "it", "OperatorTooNew"))).toMatch(/1.0.0.*2.0.0/);
      t.expect(await t.get(ConfigMap, "it")).toEqual(before);
      await handledBy(t, { current: "2.0.0" });
      t.expect((await handledBy(t, { current: "3.0.0", minimum: "2.0.0" })).outcome).toBe("ready");
    },
  );

  staged(
    "an object with no version whose dependents lack our mark is left untouched, unless they are adopted",
    async (t) => {
      const version = { current: "3.0.0", minimum: "2.0.0" };
      const { metadata } = await t.create(Thing, "it", { spec: {} });
      const ownerReferences = [
        { apiVersion: "test.opless.dev/v1", kind: "Thing", name: "it", uid: metadata.uid, controller: true },
      ];
      const legacy = await t.create(ConfigMap, "it", { metadata: { ownerReferences } });
      for (let twice = 0; twice < 2; twice++)
        t.expect((await handledBy(t, version)).reason).toBe("UnknownOperatorVersion");
      t.expect(await t.get(ConfigMap, "it")).toEqual(legacy);
      t.expect((await handledBy(t, version, { adopt: true })).outcome).toBe("ready");
    },
  );
});

staged("a spawned reconciler keeps to the namespace that the operator is limited to", async (t) => {
  const spawn = () =>
    reconciler({
      name: "spawned",
      for: Other,
      owns: [ConfigMap],
      reconcile: async (_, ctx) => void (await ctx.apply(ConfigMap, {})),
    });
  const outside = { name: "it", namespace: await cluster.namespace() };
  const untouched = await t.kube.create(Other, { metadata: outside, spec: {} });
  await t.run(thingReconciler(() => {}, { spawn }));
  await setThing(t, {});
  await t.create(Other, "it", { spec: {} });
  await t.has(ConfigMap, "it");
  await t.quiet();
  t.expect(await t.kube.get(Other, outside)).toEqual(untouched);
});
