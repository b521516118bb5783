import { randomUUID } from "node:crypto";
import { kind, reconciler, TerminalError, z } from "opless";
import { ConfigMap, Deployment, Event, Secret } from "opless/kinds";
import { beforeAll, describe } from "vitest";
import { installCrds } from "../../../shared/crd/install.ts";
import { resync } from "../../../shared/engine/commands/resync.ts";
import { useCluster } from "../../support/cluster.ts";
import { conditionOf, eventually } from "../../support/operator.ts";
import { type Stage, stagedOn } from "../../support/stage.ts";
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
const events = async (t: Stage) =>
  (await t.kube.list(Event, { namespace: t.namespace })).map((each) => `${each.type} ${each.reason}`).sort();

/** Waits until the operator has stopped running, and returns how many runs it has made. */
async function settled(t: Stage, runs: unknown[]) {
  await eventually(async () => {
    const count = runs.length;
    await t.quiet();
    t.expect(runs).toHaveLength(count);
  }, 20_000);
  return runs.length;
}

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

describe("status", () => {
  staged(
    "fields and conditions that are no longer set go, others' stay, and times move only on a flip",
    async (t) => {
      await t.run(
        thingReconciler((spec, ctx) => {
          ctx.status(spec.status);
          if (spec.backup) ctx.condition("BackedUp", true, { message: spec.backup });
        }),
      );
      const { status } = await setThing(t, { status: { value: 1, count: 1 }, backup: "monday" });
      const long = { lastTransitionTime: "2020-01-01T00:00:00Z" };
      const conditions = [
        ...status.conditions.map((each: object) => ({ ...each, ...long })),
        { type: "Theirs", status: "True", reason: "X", message: "", ...long },
      ];
      await t.edit(Thing, "it", { status: { other: "theirs", conditions } }, { subresource: "status" });

      const second = await setThing(t, { status: { value: 2 }, backup: "tuesday" });
      t.expect(conditionOf(second, "BackedUp")).toMatchObject({ message: "tuesday", ...long });
      t.expect([second.status.value, second.status.count, second.status.other]).toEqual([
        2,
        undefined,
        "theirs",
      ]);
      t.expect((await setThing(t, { status: {} })).status.conditions.map(({ type }: any) => type)).toEqual([
        "Ready",
        "Theirs",
      ]);
    },
  );

  staged("a status that the schema refuses is reported", async (t) => {
    await t.run(thingReconciler((_spec, ctx) => ctx.status({ count: -1 })));
    t.expect(message(await setThing(t, {}, "InvalidStatus"))).toMatch(/status.count/);
  });

  staged("a run never writes its status on a namesake", async (t) => {
    const { invoke } = await t.manual(
      thingReconciler(async (_spec, ctx) => {
        await t.remove(Thing, "it");
        await t.create(Thing, "it", { spec: {} });
        ctx.status({ value: "stale" });
      }),
    );
    await t.create(Thing, "it", { spec: {} });
    t.expect(await invoke(t.ref("it"))).toMatchObject({ outcome: "skipped", reason: "PrimaryGone" });
    t.expect((await t.get(Thing, "it")).status).toBeUndefined();
  });

  staged("two reconcilers of one kind keep their own records, conditions and dependents", async (t) => {
    const named = (name: string) =>
      thingReconciler((spec, ctx) => spec[name] && ctx.apply(ConfigMap, configMap(name)), { name });
    const { runs } = await t.run([named("main"), named("side-car")]);
    await setThing(t, { main: true, "side-car": true });
    await setThing(t, { "side-car": true });
    await settled(t, runs);
    const thing = await t.get(Thing, "it");
    t.expect([conditionOf(thing, "SideCarReady").observedGeneration, await t.names(ConfigMap)]).toEqual([
      2,
      ["side-car"],
    ]);
    t.expect(runs.length).toBeLessThanOrEqual(4);
  });

  staged("a spec that the schema cannot decode stalls that object alone", async (t) => {
    const Strict = kind({ ...Thing.definition, spec: z.object({ size: z.number() }) });
    await t.run(thingReconciler(() => {}, { for: Strict }));
    t.expect(message(await setThing(t, { size: "large" }, "InvalidSpec", "bad"))).toMatch(/size/);
    await setThing(t, { size: 1 });
  });
});

describe("errors, timers, actions and Events", () => {
  staged("a TerminalError is not retried until an input changes", async (t) => {
    const { runs } = await t.run(
      thingReconciler(async (_spec, ctx) => {
        if (!(await ctx.get(ConfigMap, { name: "licence" })))
          throw new TerminalError("No licence.", { reason: "Unlicensed" });
      }),
    );
    await setThing(t, {}, "Unlicensed");
    await t.quiet();
    t.expect(runs).toHaveLength(1);
    await t.create(ConfigMap, "licence");
    await t.reaches(Thing, "it");
  });

  staged("a periodic recheck runs without writing, and one at an instant runs once", async (t) => {
    const at = Date.now() + 4000;
    const { runs } = await t.run(thingReconciler((spec, ctx) => ctx.recheck(spec.every ? spec : { at })));
    await setThing(t, {}, undefined, "once");
    await eventually(() => t.expect(Date.now()).toBeGreaterThan(at));
    await settled(t, runs);
    t.expect(JSON.parse((await t.get(Thing, "once")).status.opless.thing).recheckAt).toBeUndefined();
    t.expect(runs.length).toBeLessThanOrEqual(2);

    await setThing(t, { every: "200ms" });
    const { writes } = await t.cost(() => eventually(() => t.expect(runs.length).toBeGreaterThan(6)));
    t.expect(writes).toBe(0);
  });

  staged("an action runs once per key, again after a failure, and never in a dry run", async (t) => {
    const done: string[] = [];
    let broken = true;
    const acting = thingReconciler((spec, ctx) =>
      ctx.action(spec.key, () => {
        if (broken) throw new Error("not now");
        done.push(spec.key);
      }),
    );
    const operator = await t.run(acting);
    await setThing(t, { key: "a" }, "ReconcileError");
    broken = false;
    await t.reaches(Thing, "it");
    await setThing(t, { key: "a", unrelated: 1 });
    await operator.stop();
    await t.edit(Thing, "it", { spec: { key: "b" } });
    const manual = await t.manual(acting);
    t.expect((await resync({ ...manual, sink: { async send() {} } })).enqueued).toBe(1);
    t.expect(done).toEqual(["a"]);
    await manual.invoke(t.ref("it"));
    t.expect(done).toEqual(["a", "b"]);
  });

  staged("an Event that the last run sent is not sent again", async (t) => {
    await t.run(
      thingReconciler((spec, ctx) => [1, 2].map(() => ctx.event(spec.reason, "Something happened."))),
    );
    for (const spec of [{ reason: "One" }, { reason: "One", unrelated: 1 }, { reason: "Two" }])
      await setThing(t, spec);
    t.expect(await events(t)).toEqual(["Normal One", "Normal Two"]);
  });

  staged("a primary whose status is not ours gets Events and an annotation", async (t) => {
    const { runs } = await t.run(
      reconciler({
        name: "mirror",
        for: ConfigMap,
        owns: [Secret],
        async reconcile({ data, metadata }, ctx) {
          if (data?.fail) throw new TerminalError("Told to fail.");
          await ctx.apply(Secret, { metadata: { annotations: metadata.annotations }, stringData: data });
        },
      }),
    );
    await t.create(ConfigMap, "it", { data: { a: "b" } });
    await t.has(Secret, "it");
    t.expect(await settled(t, runs)).toBe(1);
    await t.edit(ConfigMap, "it", { data: { fail: "yes" } });
    await eventually(async () =>
      t.expect(await events(t)).toEqual(["Normal Reconciled", "Warning TerminalError"]),
    );
  });

  staged("a paused primary is left alone, and catches up when it is resumed", async (t) => {
    const { stats } = await t.run(thingReconciler((spec, ctx) => ctx.apply(ConfigMap, { data: spec })));
    await setThing(t, { v: "1" });
    await t.edit(Thing, "it", { metadata: { annotations: { "opless.dev/paused": "true" } } });
    await setThing(t, { v: "2" }, "Paused");
    await t.edit(ConfigMap, "it", { data: { v: "by hand" } });
    await t.quiet();
    t.expect([(await t.get(ConfigMap, "it")).data.v, stats().dirty]).toEqual(["by hand", 0]);
    await t.edit(Thing, "it", { metadata: { annotations: null } });
    await t.has(ConfigMap, "it", { data: { v: "2" } });
  });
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
