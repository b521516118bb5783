import { kind, reconciler, z } from "opless";
import { ConfigMap, Deployment } from "opless/kinds";
import { beforeAll, describe } from "vitest";
import { installCrds } from "../../../shared/crd/install.ts";
import { useCluster } from "../../support/cluster.ts";
import { conditionOf, eventually } from "../../support/operator.ts";
import { settled, stagedOn } from "../../support/stage.ts";
import { configMap, reportPods, setThing, Thing, thingReconciler, workload } from "../../support/thing.ts";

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

describe("ordering", () => {
  staged("ready() holds back what follows, and wakes on a change instead of polling", async (t) => {
    const { runs } = await t.run(
      thingReconciler(async (_spec, ctx) => {
        await (await ctx.apply(Deployment, workload({}, { replicas: 2 }))).ready();
        await ctx.apply(ConfigMap, {});
      }),
    );
    await setThing(t, {}, "DependentNotReady");
    await reportPods(t, "it", 1);
    await eventually(async () =>
      t
        .expect(message(await t.get(Thing, "it")))
        .toMatch(/Deployment .*\/it is not ready: 1 of 2 pods are available/),
    );
    const before = await settled(t, runs);
    await t.edit(Deployment, "it", { status: { collisionCount: 3 } }, { subresource: "status" });
    await t.quiet();
    t.expect([runs.length, await t.names(ConfigMap)]).toEqual([before, []]);
    await reportPods(t, "it", 2);
    await t.reaches(Thing, "it");
    t.expect(await t.names(ConfigMap)).toEqual(["it"]);
  });

  staged("ready() takes a predicate, and a custom resource's Ready condition", async (t) => {
    await t.run(
      thingReconciler(
        async (_spec, ctx) => {
          await (await ctx.apply(ConfigMap, {})).ready(({ data }) => data?.answer);
          await (await ctx.apply(Other, { spec: {} })).ready();
        },
        { owns: [ConfigMap, Other] },
      ),
    );
    t.expect(message(await setThing(t, {}, "DependentNotReady"))).toMatch(/ConfigMap/);
    await t.edit(ConfigMap, "it", { data: { answer: "42" } });
    await eventually(async () =>
      t.expect(message(await t.get(Thing, "it"))).toMatch(/Other .* has not reported a status/),
    );
    await t.run(reconciler({ name: "other", for: Other, reconcile() {} }));
    await t.reaches(Thing, "it");
  });

  staged(
    "a waiting run keeps what it did not reach, and is silent about its drift until it does",
    async (t) => {
      const { runs, stats } = await t.run(
        thingReconciler(async (spec, ctx) => {
          ctx.status({ value: spec.wait ?? "no" });
          if (spec.wait) ctx.wait("NotYet", "Not yet.");
          await ctx.apply(ConfigMap, { data: { v: "ours" } });
          ctx.status({ other: "late" });
        }),
      );
      await setThing(t, {});
      t.expect((await setThing(t, { wait: "yes" }, "NotYet")).status).toMatchObject({
        value: "yes",
        other: "late",
      });
      await t.edit(ConfigMap, "it", { data: { v: "theirs" } });
      await settled(t, runs);
      t.expect(stats().dirty).toBe(0);
      await setThing(t, {});
      await t.has(ConfigMap, "it", { data: { v: "ours" } });
    },
  );

  staged("branches beside a failed one run to their end, and every error is reported", async (t) => {
    await t.run(
      thingReconciler((_spec, ctx) =>
        Promise.all([
          ctx.apply(ConfigMap, configMap("Bad_One")),
          ctx.apply(ConfigMap, configMap("Bad_Two")),
          (async () => {
            for (const name of ["a", "b", "c"]) await ctx.apply(ConfigMap, configMap(name));
          })(),
        ]),
      ),
    );
    t.expect(message(await setThing(t, {}, "Invalid"))).toMatch(/Bad_One[^]*Bad_Two/);
    t.expect(await t.names(ConfigMap)).toEqual(["a", "b", "c"]);
  });
});

describe("scopes", () => {
  // The calls are made on the outer ctx on purpose.
  const scoped = thingReconciler(async (spec, ctx) => {
    const results = Object.entries<any>(spec).map(([name, { maps, does }]) =>
      ctx.scope(name, async () => {
        if (does === "fail") throw new Error(`${name} broke`);
        if (does === "wait") ctx.wait("NotYet", `${name} waits`);
        for (const map of maps) await ctx.apply(ConfigMap, configMap(map));
      }),
    );
    ctx.status({ value: (await Promise.all(results)).map(({ state }) => state) });
  });

  staged("those that wait or fail keep their objects, while the others go on and prune", async (t) => {
    await t.run(scoped);
    await setThing(t, {
      a: { maps: ["a1"] },
      b: { maps: ["b1"] },
      c: { maps: ["c1", "c2"] },
      d: { maps: ["d1"] },
    });
    const thing = await setThing(
      t,
      { a: { does: "fail" }, b: { does: "wait" }, c: { maps: ["c2", "c3"] } },
      "ReconcileError",
    );
    t.expect([message(thing), thing.status.value]).toEqual([
      "a: a broke\nb: b waits",
      ["failed", "waiting", "ready"],
    ]);
    t.expect(await t.names(ConfigMap)).toEqual(["a1", "b1", "c2", "c3"]);
  });

  staged("an object that moves to another scope is not recreated", async (t) => {
    await t.run(scoped);
    await setThing(t, { a: { maps: ["x"] }, b: { maps: [] } });
    const before = await t.get(ConfigMap, "x");
    await setThing(t, { a: { maps: [] }, b: { maps: ["x"] } });
    t.expect(await t.get(ConfigMap, "x")).toEqual(before);
  });

  for (const from of ["the top level", "another scope"]) {
    staged(`an object that new code moves from ${from} outlasts its new scope's wait`, async (t) => {
      const applyAll = (ctx, ...names) =>
        Promise.all(names.map((name) => ctx.apply(ConfigMap, configMap(name))));
      const old = async (ctx) => {
        await (await ctx.apply(ConfigMap, configMap("gate", { v: "1" }))).read();
        await applyAll(ctx, "data", "obsolete");
      };
      const first = await t.run(
        thingReconciler((_, ctx) => (from === "the top level" ? old(ctx) : ctx.scope("old", old))),
      );
      await setThing(t, {});
      await first.stop();
      const before = await t.get(ConfigMap, "data");

      await t.run(
        thingReconciler((_, ctx) =>
          ctx.scope("new", async () => {
            const gate = await ctx.apply(ConfigMap, configMap("gate", { v: "2" }));
            await gate.ready(({ data }) => data?.open);
            await applyAll(ctx, "data");
          }),
        ),
        { resyncMs: 60_000 },
      );
      await t.reaches(Thing, "it", "DependentNotReady");
      await setThing(t, { edited: true }, "DependentNotReady");
      t.expect(await t.names(ConfigMap)).toEqual(["data", "gate", "obsolete"]);
      await t.edit(ConfigMap, "gate", { data: { open: "yes" } });
      await t.reaches(Thing, "it");
      t.expect(await t.names(ConfigMap)).toEqual(["data", "gate"]);
      t.expect(await t.get(ConfigMap, "data")).toEqual(before);
    });
  }

  staged("one that begins to wait delays no removal that an edit or an input asks for", async (t) => {
    await t.create(ConfigMap, "input", { data: { a: "" } });
    await t.run(
      thingReconciler(async (spec, ctx) => {
        const { data } = await ctx.get(ConfigMap, { name: "input" });
        for (const [name, does] of Object.entries({ ...data, ...spec }))
          await ctx.scope(name, () =>
            does ? ctx.wait("NotYet", "") : ctx.apply(ConfigMap, configMap(name)),
          );
      }),
    );
    await setThing(t, { b: "" });
    await t.edit(ConfigMap, "input", { data: { a: null, c: "wait" } });
    await t.reaches(Thing, "it", "NotYet");
    t.expect(await t.names(ConfigMap)).toEqual(["b", "input"]);
    await setThing(t, { d: "wait" }, "NotYet");
    t.expect(await t.names(ConfigMap)).toEqual(["input"]);
  });

  staged("one that waits delays no removal that the clock or a failover explains", async (t) => {
    const world = { expired: false, down: false };
    const { invoke } = await t.manual(
      thingReconciler(async (_, ctx) => {
        const stuck = () => ctx.wait("NotYet", "");
        await ctx.scope("stuck", stuck);
        if (!world.expired) await ctx.apply(ConfigMap, configMap("grant"));
        const probe = await ctx.scope("probe", () => world.down && stuck());
        if (probe.state === "ready") await ctx.apply(ConfigMap, configMap("route"));
        else await ctx.scope("fallback", stuck);
      }),
    );
    await t.create(Thing, "it", { spec: {} });
    await invoke(t.ref("it"));
    t.expect(await t.names(ConfigMap)).toEqual(["grant", "route"]);
    world.expired = true;
    await invoke(t.ref("it"));
    t.expect(await t.names(ConfigMap)).toEqual(["route"]);
    world.down = true;
    await invoke(t.ref("it"));
    t.expect(await t.names(ConfigMap)).toEqual([]);
  });
});
