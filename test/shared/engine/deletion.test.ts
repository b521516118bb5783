import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { ConfigMap, PersistentVolumeClaim, Secret, StatefulSet } from "opless/kinds";
import { beforeAll } from "vitest";
import { installCrds } from "../../../shared/crd/install.ts";
import { approve, waitingOn } from "../../../shared/engine/commands/approve.ts";
import { resync } from "../../../shared/engine/commands/resync.ts";
import { useCluster } from "../../support/cluster.ts";
import { database, disksIn, eventOf, release, uidsOf } from "../../support/database.ts";
import { conditionOf, eventually } from "../../support/operator.ts";
import { type Stage, stagedOn } from "../../support/stage.ts";
import { configMap, setThing, Thing, workload } from "../../support/thing.ts";

const cluster = useCluster();
const scene = stagedOn(cluster);
beforeAll(() => installCrds(cluster.kube, [Thing]));

const runOnce = async (t: Stage, operator: unknown) => (await t.manual(operator)).invoke(t.ref("it"));
const pendingOn = async (t: Stage) => conditionOf(await t.get(Thing, "it"), "PendingDeletion");
const approveAll = async (t: Stage) => approve(t.kube, waitingOn(Thing, await t.get(Thing, "it")));
const aMoment = () => readFile(new URL(import.meta.url));

/** A primary that the first release has made a database for. Returns the database's uids. */
async function settled(t: Stage, first = release("1", (_, ctx) => database(ctx)), spec = {}) {
  await t.create(Thing, "it", { spec });
  t.expect((await runOnce(t, first)).outcome).toBe("ready");
  const uids = await uidsOf(t);
  t.expect(uids).not.toContain(undefined);
  return uids;
}

const onDemand = release("1", async (spec, ctx) => spec.db && (await database(ctx)));

scene("guard: an edit of the spec deletes a database at once", async (t) => {
  await settled(t, onDemand, { db: true });
  await t.edit(Thing, "it", { spec: { db: false } });
  await runOnce(t, onDemand);
  t.expect(await uidsOf(t)).toEqual([undefined, undefined]);
});

scene("an edit counts until the first complete run after it, and no longer", async (t) => {
  const flags = { rolledOut: false, second: true };
  const operator = release("1", async (spec, ctx) => {
    if (flags.second) await database(ctx, "second");
    if (spec.db || !flags.rolledOut) await database(ctx);
    if (!spec.db && !flags.rolledOut) ctx.wait("RollingOut", "The old password is still in use.");
  });
  await settled(t, operator, { db: true });
  await t.edit(Thing, "it", { spec: { db: false } });
  await runOnce(t, operator);
  flags.rolledOut = true;
  await runOnce(t, operator);
  t.expect(await uidsOf(t)).toEqual([undefined, undefined]);
  flags.second = false;
  t.expect((await runOnce(t, operator)).pending).toMatchObject([{ reason: "delay" }, { reason: "delay" }]);
});

scene(
  "guard: after a change of an input, a database waits for pruneAfter and a ConfigMap does not",
  async (t) => {
    const operator = release(
      "1",
      async (_, ctx) => {
        if (!(await ctx.get(ConfigMap, { name: "switch" }))) return;
        await Promise.all([database(ctx), ctx.apply(ConfigMap, configMap("cheap"))]);
      },
      { pruneAfter: "1h" },
    );
    await t.create(ConfigMap, "switch");
    const uids = await settled(t, operator);
    const { resourceVersion } = (await t.get(StatefulSet, "db")).metadata;
    await t.remove(ConfigMap, "switch");
    t.expect((await runOnce(t, operator)).outcome).toBe("ready");
    t.expect(await t.names(ConfigMap)).toEqual([]);
    t.expect(await uidsOf(t)).toEqual(uids);
    t.expect(await pendingOn(t)).toMatchObject({ status: "True", reason: "PruneAfter" });
    t.expect(await eventOf(t, "PendingDeletion")).toContain(
      `StatefulSet ${t.namespace}/db is no longer asked for`,
    );

    // An edit that comes later is not why it was dropped.
    await t.edit(Thing, "it", { spec: { unrelated: 1 } });
    await runOnce(t, operator);
    await t.create(ConfigMap, "switch");
    await runOnce(t, operator);
    t.expect((await t.get(StatefulSet, "db"))?.metadata.resourceVersion).toBe(resourceVersion);
    t.expect(await pendingOn(t)).toBeUndefined();
  },
);

scene("what has waited for pruneAfter goes by itself", async (t) => {
  const reconcile = async (_, ctx, { metadata }) => metadata.labels?.db && (await database(ctx));
  await t.run(release("1", reconcile, { pruneAfter: "2s" }));
  await t.create(Thing, "it", { metadata: { labels: { db: "yes" } }, spec: {} });
  await t.reaches(Thing, "it");
  const dropped = Date.now();
  await t.edit(Thing, "it", { metadata: { labels: null } });
  await t.gone(StatefulSet, "db");
  t.expect(Date.now() - dropped).toBeGreaterThanOrEqual(2000);
  await eventually(async () => t.expect(await pendingOn(t)).toBeUndefined());
});

const slips = {
  "guard: an early return": async () => {},
  "a throw inside Promise.allSettled": (_, ctx) =>
    Promise.allSettled(["db"].map(async (name) => database(ctx, JSON.parse(name)))),
};
for (const [slip, reconcile] of Object.entries(slips)) {
  scene(`${slip} in a release deletes no database, even beside an edit`, async (t) => {
    const uids = await settled(t);
    await t.edit(Thing, "it", { spec: { edited: true } });
    const result = await runOnce(t, release("2", reconcile, { pruneAfter: 0 }));
    t.expect(await uidsOf(t)).toEqual(uids);
    t.expect(result.outcome).toBe("ready");
    t.expect((await pendingOn(t)).message).toContain(`opless approve thing/it -n ${t.namespace}`);
    await runOnce(
      t,
      release("3", (_, ctx) => database(ctx)),
    );
    t.expect(await uidsOf(t)).toEqual(uids);
    t.expect(await pendingOn(t)).toBeUndefined();
  });
}

scene("guard: a renamed scope that waits deletes nothing, whatever else changes", async (t) => {
  const all = (ctx) => Promise.all([database(ctx), ctx.apply(ConfigMap, configMap("cheap"))]);
  const uids = await settled(
    t,
    release("1", (_, ctx) => ctx.scope("data", all)),
  );
  await t.edit(Thing, "it", { metadata: { labels: { team: "a" } } });
  await runOnce(
    t,
    release("2", (_, ctx) => ctx.scope("storage", () => ctx.wait("NotYet", "Soon."))),
  );
  t.expect(await uidsOf(t)).toEqual(uids);
  t.expect(await t.names(ConfigMap)).toEqual(["cheap"]);
});

scene("guard: an approval covers what was shown, and nothing that waits later", async (t) => {
  const flags = { db: true, second: true };
  const operator = release("1", async (_, ctx) => {
    for (const name of ["db", "second"]) if (flags[name]) await database(ctx, name);
  });
  const uids = await settled(t, operator);
  flags.db = false;
  await runOnce(t, operator);
  const shown = waitingOn(Thing, await t.get(Thing, "it"));
  for (const step of [{ db: true }, { db: false, second: false }]) {
    Object.assign(flags, step);
    await runOnce(t, operator);
  }
  await approve(t.kube, shown);
  await runOnce(t, operator);
  t.expect(await uidsOf(t)).toEqual(uids);

  await approveAll(t);
  await runOnce(t, operator);
  t.expect([...(await t.names(StatefulSet)), ...(await t.names(Secret))]).toEqual([]);
  t.expect((await t.get(Thing, "it")).metadata.annotations).toBeUndefined();
});

scene(
  "the precious option overrides the default, is read from the object, and restarts nothing",
  async (t) => {
    const stamps: string[] = [];
    const first = (precious?: boolean) =>
      release("1", async (_, ctx) => {
        stamps.push((await ctx.apply(ConfigMap, configMap("ledger"), { precious })).stamp);
        await ctx.apply(StatefulSet, workload(), { precious: false });
      });
    await t.create(Thing, "it", { spec: {} });
    for (const precious of [undefined, true]) await runOnce(t, first(precious));
    t.expect(stamps[1]).toBe(stamps[0]);
    await t.edit(Thing, "it", { status: { opless: null } }, { subresource: "status" });
    const { pending } = await runOnce(
      t,
      release("2", () => {}),
    );
    t.expect(pending).toEqual([{ title: `ConfigMap ${t.namespace}/ledger`, reason: "consent" }]);
    t.expect(await t.names(StatefulSet)).toEqual([]);
  },
);

scene("ctx.delete and ctx.deleteExternal are the code's consent, for its own things only", async (t) => {
  const disks = new Map();
  const disk = disksIn(disks);
  const settings = { externals: [disk], stateNamespace: t.namespace };
  await settled(
    t,
    release("1", (_, ctx) => Promise.all([database(ctx), ctx.external(disk, { name: "a" })]), settings),
  );
  await t.create(ConfigMap, "theirs");
  t.expect(
    (
      await runOnce(
        t,
        release("2", () => {}, settings),
      )
    ).pending,
  ).toHaveLength(3);
  t.expect(disks.size).toBe(1);

  const outcomes: string[] = [];
  const third = release(
    "3",
    async (_, ctx) => {
      const calls = [
        ctx.delete(StatefulSet, { name: "db" }),
        ctx.delete(Secret, (await ctx.get(Secret, { name: "db" })) ?? { name: "db" }),
        ctx.deleteExternal(disk, { name: "a" }),
        ctx.delete(ConfigMap, { name: "theirs" }),
      ];
      outcomes.push((await Promise.all(calls)).map(({ outcome }) => outcome).join());
    },
    settings,
  );
  for (let run = 0; run < 2; run++) await runOnce(t, third);
  t.expect(outcomes).toEqual(["deleted,deleted,deleted,absent", "absent,absent,absent,absent"]);
  t.expect([await uidsOf(t), disks.size, await t.names(ConfigMap)]).toEqual([
    [undefined, undefined],
    0,
    ["theirs"],
  ]);
});

scene("guard: ctx.delete refuses a volume claim that is kept", async (t) => {
  const settings = { owns: [PersistentVolumeClaim] };
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  await t.create(Thing, "it", { spec: {} });
  await runOnce(
    t,
    release("1", (_, ctx) => ctx.apply(PersistentVolumeClaim, { spec }), settings),
  );
  await runOnce(
    t,
    release("1", () => {}, settings),
  );
  const result = await runOnce(
    t,
    release("2", (_, ctx) => ctx.delete(PersistentVolumeClaim, { name: "it" }), settings),
  );
  t.expect(result).toMatchObject({ outcome: "stalled", reason: "Kept" });
  t.expect((await t.get(PersistentVolumeClaim, "it")).metadata.deletionTimestamp).toBeUndefined();
});

scene("guard: an object that is applied twice, once with keep, is refused", async (t) => {
  await t.create(Thing, "it", { spec: {} });
  const twice = async (_, ctx) => {
    await ctx.apply(ConfigMap, {});
    await ctx.apply(ConfigMap, {}, { keep: true });
  };
  t.expect(await runOnce(t, release("1", twice))).toMatchObject({
    reason: "Duplicate",
    message: t.expect.stringContaining("with different options"),
  });
});

const leave = ({ metadata }) => metadata.annotations?.manual === "yes";
for (const where of ["call", "reconciler"]) {
  scene(
    `guard: what the ${where}'s leave test holds for is neither written nor pruned after an edit`,
    async (t) => {
      const operator = release(
        "1",
        (spec, ctx) =>
          Promise.all(
            spec.names.map((name) =>
              ctx.apply(ConfigMap, configMap(name, { v: spec.v }), where === "call" ? { leave } : {}),
            ),
          ),
        where === "call" ? {} : { leave },
      );
      await t.create(Thing, "it", { spec: { names: ["written", "pruned", "ordinary"], v: "1" } });
      await runOnce(t, operator);
      for (const name of ["written", "pruned"])
        await t.edit(ConfigMap, name, { metadata: { annotations: { manual: "yes" } } });
      await t.edit(Thing, "it", { spec: { names: ["written"], v: "2" } });
      await runOnce(t, operator);
      t.expect((await t.get(ConfigMap, "written")).data).toEqual({ v: "1" });
      await t.edit(Thing, "it", { spec: { names: [] } });
      await runOnce(t, operator);
      t.expect(await t.names(ConfigMap)).toEqual(["pruned", "written"]);
    },
  );
}

scene("guard: a run that outgrows its record deletes nothing, and repeats no action", async (t) => {
  let actions = 0;
  const operator = release("1", async (spec, ctx) => {
    await ctx.action("migrate", () => actions++);
    await ctx.scope("small", async () => spec.big || (await ctx.apply(Secret, {})));
    const names = Array.from({ length: spec.big ? 2200 : 0 }, (_, index) => `${"n".repeat(200)}-${index}`);
    await ctx.scope("big", async () => {
      for (const name of names) await ctx.get(ConfigMap, { name }, { fields: [name] });
    });
  });
  await t.create(Thing, "it", { spec: {} });
  await runOnce(t, operator);
  await t.edit(Thing, "it", { spec: { big: "x".repeat(900_000) } });
  for (let run = 0; run < 2; run++) await runOnce(t, operator).catch(() => {});
  t.expect(await t.names(Secret)).toEqual(["it"]);
  t.expect(conditionOf(await t.get(Thing, "it"))).toMatchObject({
    status: "False",
    reason: "TooManyDependents",
  });
  t.expect(actions).toBe(1);
});

scene(
  "guard: a branch that is left running fails the run, which says where and deletes nothing",
  async (t) => {
    const cheap = (ctx) => ctx.apply(ConfigMap, configMap("cheap"));
    const uids = await settled(
      t,
      release("1", (_, ctx) => Promise.all([database(ctx), cheap(ctx)])),
    );
    const late = release("2", (_, ctx) => {
      [database, cheap].forEach(async (part) => {
        await aMoment();
        await part(ctx);
      });
    });
    const result = await runOnce(t, late);
    t.expect(await uidsOf(t)).toEqual(uids);
    t.expect(result).toMatchObject({ outcome: "failed", reason: "NotAwaited" });
    t.expect(result.message).toMatch(
      /apply\(\) at (database|deletion\.test)\.ts:\d+ was called after the function had returned/,
    );
    t.expect(result.changes.filter(({ action }) => action === "delete")).toEqual([]);
  },
);

const unawaited = {
  "a call": (ctx) => void database(ctx),
  "a scope": (ctx) => void ctx.scope("data", () => database(ctx)),
  "a call in a scope": (ctx) => ctx.scope("data", () => void database(ctx)),
  "a branch with nothing to prune": (ctx) => void (async () => (await aMoment(), await database(ctx)))(),
};
for (const [what, reconcile] of Object.entries(unawaited)) {
  scene(`${what} that is not awaited fails the run`, async (t) => {
    await t.create(Thing, "it", { spec: {} });
    t.expect(
      (
        await runOnce(
          t,
          release("1", (_, ctx) => reconcile(ctx)),
        )
      ).reason,
    ).toBe("NotAwaited");
  });
}

scene("guard: an error in a branch that nothing awaits fails the run", async (t) => {
  const operator = release("1", async (spec, ctx) => {
    if (!spec.text) return database(ctx);
    [spec.text].forEach(async (text) => database(ctx, JSON.parse(await text)));
  });
  const uids = await settled(t, operator);
  await t.edit(Thing, "it", { spec: { text: "{" } });
  t.expect((await runOnce(t, operator)).outcome).toBe("failed");
  t.expect(await uidsOf(t)).toEqual(uids);
});

scene("guard: an edit does not delete a database while a slow branch may still ask for it", async (t) => {
  let resume;
  const slow = () => new Promise((resolve) => (resume = resolve));
  const operator = release("1", (spec, ctx) =>
    spec.slow
      ? void slow()
          .then(() => database(ctx))
          .catch(() => {})
      : database(ctx),
  );
  const uids = await settled(t, operator);
  await t.edit(Thing, "it", { spec: { slow: true } });
  await runOnce(t, operator);
  t.expect(await uidsOf(t)).toEqual(uids);
  resume();
});

scene("guard: a call after its run has ended is reported, and that code prunes no more", async (t) => {
  const late = release("1", async (spec, ctx) => {
    if (spec.cheap) await ctx.apply(ConfigMap, {});
    setTimeout(() => database(ctx).catch(() => {}), 100);
  });
  const { invoke } = await t.manual(late);
  await t.create(Thing, "it", { spec: { cheap: true } });
  await invoke(t.ref("it"));
  await eventually(
    async () => t.expect((await t.get(Thing, "it")).status.opless.thing).toContain("late"),
    5000,
  );
  await t.edit(Thing, "it", { spec: { cheap: false } });
  await invoke(t.ref("it"));
  t.expect(await t.names(ConfigMap)).toEqual(["it"]);
  t.expect(conditionOf(await t.get(Thing, "it")).message).toMatch(
    /database\.ts:\d+ was called after its run had ended/,
  );
  t.expect(
    (
      await runOnce(
        t,
        release("2", () => {}),
      )
    ).outcome,
  ).toBe("ready");
});

scene("a fetch, a timeout that lost its race and a caught error do not count as branches", async (t) => {
  const server = createServer((_, response) => response.end("{}")).listen(0, "127.0.0.1");
  t.onTestFinished(() => void server.close());
  await sleep(10);
  const url = `http://127.0.0.1:${(server.address() as any).port}`;
  const operator = release("1", async (spec, ctx) => {
    await (await fetch(url)).json();
    await (await fetch(url, { signal: ctx.signal })).text();
    await Promise.race([aMoment(), sleep(200)]);
    clearTimeout(setTimeout(() => {}, 60_000));
    await promisify(execFile)("true");
    await Promise.reject(new Error("expected")).catch(() => {});
    if (spec.db) await database(ctx);
  });
  await settled(t, operator, { db: true });
  await t.edit(Thing, "it", { spec: { db: false } });
  t.expect((await runOnce(t, operator)).outcome).toBe("ready");
  t.expect(await uidsOf(t)).toEqual([undefined, undefined]);
});

scene("a loop that catches its waits times out, and the other primaries go on", async (t) => {
  const operator = release(
    "1",
    async (spec, ctx) => {
      const set = await ctx.apply(StatefulSet, workload());
      while (spec.loop) await set.ready().catch(() => {});
    },
    { timeout: "3s" },
  );
  await t.run(operator);
  const looping = setThing(t, { loop: true }, "Timeout");
  await setThing(t, {}, "Reconciled", "other");
  t.expect(conditionOf(await looping).reason).toBe("Timeout");
});

scene("ctx.wait from a timer that outlives the run is a log line", async (t) => {
  const { invoke, logs } = await t.manual(
    release("1", (_, ctx) => void setTimeout(() => ctx.wait("Late", "Late."), 50)),
  );
  await t.create(Thing, "it", { spec: {} });
  await invoke(t.ref("it"));
  await eventually(() =>
    t.expect(logs.map(({ msg }) => msg).join()).toContain("ctx.wait was called after its run"),
  );
});

scene(
  "a new revision that changes nothing costs one write, shows in no plan, and is then silent",
  async (t) => {
    await settled(t);
    const next = await t.manual(release("2", (_, ctx) => database(ctx)));
    const planned: unknown[] = [];
    const sink = { send: async (trigger) => void (await next.handle(trigger)) };
    const cost = () =>
      t.cost(() => resync({ ...next, sink, onResult: ({ changes }) => planned.push(...changes) }));
    t.expect([(await cost()).writes, (await cost()).writes, planned]).toEqual([1, 0, []]);
  },
);

const nothing = release("2", () => {});

scene("guard: what is kept outlives the edit that drops it", async (t) => {
  const operator = release("1", (spec, ctx) => spec.map && ctx.apply(ConfigMap, {}, { keep: true }));
  await t.create(Thing, "it", { spec: { map: true } });
  await runOnce(t, operator);
  await t.edit(Thing, "it", { spec: { map: false } });
  await runOnce(t, operator);
  t.expect(await t.names(ConfigMap)).toEqual(["it"]);
});

scene("guard: on a throwaway control plane, new code deletes a database at once", async (t) => {
  await settled(t);
  await runOnce(t, { ...nothing, autoApprove: true });
  t.expect(await uidsOf(t)).toEqual([undefined, undefined]);
});

scene("guard: what waits for approval is shown by its own name, and goes with its primary", async (t) => {
  const disks = new Map();
  const disk = disksIn(disks);
  const settings = { externals: [disk], stateNamespace: t.namespace };
  await t.create(Thing, "it", { spec: {} });
  await runOnce(
    t,
    release("1", (_, ctx) => ctx.external(disk, { name: "a" }), settings),
  );
  await t.edit(Thing, "it", { status: { opless: null } }, { subresource: "status" });
  const second = release("2", () => {}, settings);
  t.expect((await runOnce(t, second)).pending).toEqual([{ title: "disk a", reason: "consent" }]);
  await t.remove(Thing, "it");
  await runOnce(t, second);
  t.expect(disks.size).toBe(0);
});

scene("guard: an edit deletes at once the database that a crashed first run made", async (t) => {
  const api = await t.proxy();
  api.rule(({ path }) => (path.endsWith("/status") ? "drop" : undefined));
  await t.create(Thing, "it", { spec: { db: true } });
  const { invoke } = await t.manual(onDemand, { kubeconfig: api.kubeconfig });
  await t.expect(invoke(t.ref("it"))).rejects.toThrow();
  t.expect(await uidsOf(t)).not.toContain(undefined);
  await t.edit(Thing, "it", { spec: { db: false } });
  await runOnce(t, onDemand);
  t.expect(await uidsOf(t)).toEqual([undefined, undefined]);
});

const forgetting = {
  "its record is lost": (t: Stage) =>
    t.edit(Thing, "it", { status: { opless: null } }, { subresource: "status" }),
  "a release has let it go": (t: Stage) =>
    runOnce(
      t,
      release("2", () => {}, { selector: { tier: "gold" } }),
    ),
};
for (const [how, forget] of Object.entries(forgetting)) {
  scene(`guard: an edit of long ago does not delete a primary's database after ${how}`, async (t) => {
    let wanted = true;
    const operator = release("1", (_, ctx) => wanted && database(ctx));
    const uids = await settled(t, operator);
    await t.edit(Thing, "it", { spec: { unrelated: 1 } });
    await runOnce(t, operator);
    await forget(t);
    wanted = false;
    t.expect((await runOnce(t, operator)).pending).toHaveLength(2);
    t.expect(await uidsOf(t)).toEqual(uids);
  });
}

scene("guard: a release lets a primary go only once an Event names all that stays", async (t) => {
  await t.create(Thing, "it", { spec: {} });
  await runOnce(
    t,
    release("1", (_, ctx) => ctx.apply(ConfigMap, configMap("cheap"))),
  );
  await t.edit(Thing, "it", { status: { opless: { thing: "damaged" } } }, { subresource: "status" });
  const api = await t.proxy();
  const selective = release("2", () => {}, { selector: { tier: "gold" } });
  const { invoke } = await t.manual(selective, { kubeconfig: api.kubeconfig });
  api.rule(({ path }) => (path.endsWith("/events") ? { status: 500 } : undefined));
  await t.expect(invoke(t.ref("it"))).rejects.toThrow();
  api.heal();
  t.expect((await invoke(t.ref("it"))).reason).toBe("NoLongerSelected");
  t.expect(await t.names(ConfigMap)).toEqual(["cheap"]);
  t.expect(await eventOf(t, "NoLongerSelected")).toContain(`ConfigMap ${t.namespace}/cheap`);
});

scene("guard: what has changed since its call's leave test ran goes on approval", async (t) => {
  const operator = release("1", (spec, ctx) => spec.map && ctx.apply(ConfigMap, {}, { leave }));
  await t.create(Thing, "it", { spec: { map: true } });
  await runOnce(t, operator);
  await t.edit(ConfigMap, "it", { metadata: { labels: { team: "a" } } });
  await t.edit(Thing, "it", { spec: { map: false } });
  t.expect((await runOnce(t, operator)).pending).toMatchObject([{ reason: "consent" }]);
  await approveAll(t);
  await runOnce(t, operator);
  t.expect(await t.names(ConfigMap)).toEqual([]);
});

scene("a misspelt option in a release is refused, and the password stays", async (t) => {
  await settled(t);
  const before = await t.get(Secret, "db");
  for (const options of [{ createonly: true }, { createOnly: true, keep: "false" }] as any[]) {
    const result = await runOnce(
      t,
      release("2", (_, ctx) => ctx.apply(Secret, { metadata: { name: "db" } }, options)),
    );
    t.expect(result).toMatchObject({
      reason: "InvalidOption",
      message: t.expect.stringContaining(`Secret ${t.namespace}/db`),
    });
  }
  t.expect(await t.get(Secret, "db")).toEqual(before);
  for (const settings of [
    { pruneafter: "1h" },
    { pruneAfter: "10" },
    { formerly: "old" },
    { formerly: { name: ["old"] } },
  ]) {
    t.expect(() => release("3", () => {}, settings)).toThrow(/option|duration/);
  }
});

scene("guard: a release that drops createOnly does not erase the generated password", async (t) => {
  await settled(t);
  const before = await t.get(Secret, "db");
  const plain = (options) =>
    release("2", (_, ctx) => ctx.apply(Secret, { metadata: { name: "db" } }, options));
  t.expect((await runOnce(t, plain({}))).message).toContain("would erase data.password");
  t.expect(await t.get(Secret, "db")).toEqual(before);
  await runOnce(t, plain({ precious: false }));
  t.expect((await t.get(Secret, "db")).data).toBeUndefined();
});

const callbacks = {
  "a timer": (then) => setTimeout(then, 200),
  "a slow timer": (then) => setTimeout(then, 1500),
  "a child process": (then) => execFile("sleep", ["0.2"], then),
  "a promise from outside the run": (then, outside) => outside.then(then),
};
for (const [what, later] of Object.entries(callbacks)) {
  scene(`an edit deletes no database that the callback of ${what} asks for`, async (t) => {
    let resolve;
    const outside = new Promise((done) => (resolve = done));
    const operator = release("1", (spec, ctx) =>
      spec.later ? void later(() => database(ctx).catch(() => {}), outside) : database(ctx),
    );
    const uids = await settled(t, operator);
    await t.edit(Thing, "it", { spec: { later: true } });
    await runOnce(t, operator);
    resolve();
    t.expect(await uidsOf(t)).toEqual(uids);
  });
}

scene("guard: an input that goes missing while an edit is rolled out deletes nothing at once", async (t) => {
  const operator = release("1", async (spec, ctx) => {
    if (!(await ctx.get(ConfigMap, { name: "settings" }))) return;
    await database(ctx);
    if (spec.size) ctx.wait("RollingOut", "Pods are starting.");
  });
  await t.create(ConfigMap, "settings");
  const uids = await settled(t, operator);
  await t.edit(Thing, "it", { spec: { size: 3 } });
  await runOnce(t, operator);
  await t.remove(ConfigMap, "settings");
  await runOnce(t, operator);
  t.expect(await uidsOf(t)).toEqual(uids);
});

scene("guard: a Secret that is applied only while it is missing keeps its value", async (t) => {
  const operator = release("1", async (_, ctx) => {
    if (!(await ctx.get(Secret, { name: "it" })))
      await ctx.apply(Secret, { stringData: { password: crypto.randomUUID() } });
  });
  await t.create(Thing, "it", { spec: {} });
  await runOnce(t, operator);
  const before = await t.get(Secret, "it");
  await runOnce(t, operator);
  t.expect(await t.get(Secret, "it")).toEqual(before);
});

scene("an apply inside an action is refused", async (t) => {
  await t.create(Thing, "it", { spec: {} });
  const result = await runOnce(
    t,
    release("1", (_, ctx) => ctx.action("init", () => database(ctx))),
  );
  t.expect([result.reason, await t.names(Secret)]).toEqual(["InsideAction", []]);
});

scene("recreate does not delete a StatefulSet whose claims would go with it", async (t) => {
  const policy = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
  const operator = release("1", (spec, ctx) =>
    ctx.apply(StatefulSet, workload({}, { ...policy, ...spec }), { recreate: true }),
  );
  await t.create(Thing, "it", { spec: { serviceName: "a" } });
  await runOnce(t, operator);
  const before = await t.get(StatefulSet, "it");
  await t.edit(Thing, "it", { spec: { serviceName: "b" } });
  t.expect((await runOnce(t, operator)).reason).toBe("WouldErase");
  t.expect(await t.get(StatefulSet, "it")).toEqual(before);
});
