import { kind, reconciler, z } from "opless";
import { ConfigMap, CustomResourceDefinition, Secret, StatefulSet } from "opless/kinds";
import { openStore } from "opless/store";
import { beforeAll, vi } from "vitest";
import { installCrds } from "../../../shared/crd/install.ts";
import { approve, waitingOn } from "../../../shared/engine/commands/approve.ts";
import { createHandler } from "../../../shared/engine/run/handler.ts";
import { restrictedKubeconfig } from "../../support/account.ts";
import { isWrite, useCluster } from "../../support/cluster.ts";
import { database, disksIn, eventOf, release, uidsOf } from "../../support/database.ts";
import { conditionOf, eventually } from "../../support/operator.ts";
import { type Stage, stagedOn } from "../../support/stage.ts";
import { configMap, Thing } from "../../support/thing.ts";

const group = "test.opless.dev";
const Site = kind({ group, version: "v1", kind: "Site", scope: "Cluster", spec: z.object({}) });

const cluster = useCluster();
const scene = stagedOn(cluster);
beforeAll(() =>
  Promise.all([installCrds(cluster.kube, [Thing, Site]), cluster.plane.startControllerManager()]),
);
// What wrongly falls back on the ambient kubeconfig reaches this control plane, where it shows.
beforeAll(() => void vi.stubEnv("KUBECONFIG", cluster.kubeconfig));

/** With no limit on its namespaces, as these reach into others. */
const runOnce = async (t: Stage, operator: unknown, ref: any = t.ref("it"), options = {}) =>
  (await t.manual(operator, { namespace: undefined, ...options })).invoke(ref);
const approveAll = async (t: Stage) => approve(t.kube, waitingOn(Thing, await t.get(Thing, "it")));
const far = { owns: [{ kind: ConfigMap, crossNamespace: true }, Secret, StatefulSet] };
const inNamespace = (namespace: string, name = "far") => ({ metadata: { name, namespace } });

scene("guard: a primary that a release no longer selects is let go with everything in place", async (t) => {
  await t.create(Thing, "it", { spec: {} });
  await runOnce(
    t,
    release("1", (_, ctx) => database(ctx), { finalize() {} }),
  );
  const uids = await uidsOf(t);
  await runOnce(
    t,
    release("2", (_, ctx) => database(ctx), { finalize() {}, selector: { tier: "gold" } }),
  );
  t.expect(await uidsOf(t)).toEqual(uids);
  t.expect(await eventOf(t, "NoLongerSelected")).toContain(`StatefulSet ${t.namespace}/db`);
  t.expect((await t.get(Thing, "it")).metadata.finalizers).toBeUndefined();
  t.expect(
    (
      await runOnce(
        t,
        release("3", (_, ctx) => database(ctx)),
      )
    ).outcome,
  ).toBe("ready");
  t.expect(await uidsOf(t)).toEqual(uids);
});

scene("relabelling a primary out of the selector does not delete what waits for approval", async (t) => {
  const selector = { tier: "gold" };
  await t.create(Thing, "it", { metadata: { labels: selector }, spec: {} });
  await runOnce(
    t,
    release("1", (_, ctx) => database(ctx), { selector }),
  );
  const second = release("2", (_, ctx) => database(ctx, "new"), { selector });
  await runOnce(t, second);
  await t.edit(Thing, "it", { metadata: { labels: null } });
  t.expect((await runOnce(t, second)).reason).toBe("PendingDeletion");
  t.expect(await t.names(StatefulSet)).toEqual(["db"]);
  await approveAll(t);
  t.expect((await runOnce(t, second)).outcome).toBe("finalized");
  t.expect(await t.names(StatefulSet)).toEqual([]);
});

async function site(t: Stage) {
  const disks = new Map();
  const disk = disksIn(disks);
  const states: unknown[] = [];
  const ref = { name: t.namespace };
  const operator = (stateNamespace: string, settings = {}) => ({
    ...reconciler({
      name: "site",
      for: Site,
      owns: [Secret],
      externals: [disk],
      stateNamespace,
      async reconcile(_, ctx) {
        await ctx.apply(Secret, inNamespace(t.namespace));
        states.push((await ctx.external(disk, { name: "a" })).state);
      },
      ...settings,
    }),
    revision: stateNamespace,
  });
  const [old, fresh] = [await cluster.namespace(), await cluster.namespace()];
  await t.kube.create(Site, { metadata: ref, spec: {} });
  await runOnce(t, operator(old), ref);
  const claims = (namespace: string) => t.kube.list(Secret, { namespace });
  return { disks, states, ref, operator, old, fresh, claims };
}

scene(
  "guard: an orphaning delete keeps everything, also just after stateNamespace has changed",
  async (t) => {
    const { disks, ref, operator, old, fresh, claims } = await site(t);
    for (const { metadata, ...claim } of await claims(old)) {
      await t.kube.create(Secret, {
        ...claim,
        metadata: { name: metadata.name, labels: metadata.labels, namespace: fresh },
      });
    }
    await t.kube.delete(Site, ref, { propagationPolicy: "Orphan" });
    await eventually(async () =>
      t.expect((await t.kube.get(Site, ref))?.metadata.finalizers).toEqual(["opless.dev/site"]),
    );
    await runOnce(t, operator(fresh), ref);
    t.expect([disks.size, await t.names(Secret)]).toEqual([1, ["far"]]);
    t.expect(await t.kube.get(Site, ref)).toBeUndefined();
  },
);

scene(
  "guard: claims follow stateNamespace once the former one is named, and nothing happens before",
  async (t) => {
    const { disks, states, ref, operator, old, fresh, claims } = await site(t);
    t.expect(await runOnce(t, operator(fresh), ref)).toMatchObject({
      reason: "StateNamespaceChanged",
      message: t.expect.stringContaining(`formerly: { stateNamespaces: ["${old}"] }`),
    });
    const moved = operator(fresh, { formerly: { stateNamespaces: [old] } });
    const kubeconfig = await restrictedKubeconfig(cluster, moved);
    t.expect(await runOnce(t, moved, ref, { kubeconfig })).toMatchObject({ outcome: "ready" });
    t.expect(states[1]).toEqual(states[0]);
    t.expect([(await claims(old)).length, (await claims(fresh)).length]).toEqual([0, 1]);
    await t.kube.delete(Site, ref);
    t.expect((await runOnce(t, moved, ref, { kubeconfig })).outcome).toBe("finalized");
    t.expect([disks.size, await claims(fresh)]).toEqual([0, []]);
  },
);

/** Deletes objects and creates them again, as a backup tool does. */
async function restore(t: Stage, objects: [any, string][]) {
  for (const [kind, name] of objects) {
    const { metadata, status: _status, ...body } = await t.get(kind, name);
    await t.edit(kind, name, { metadata: { finalizers: null } });
    await t.remove(kind, name);
    await t.create(kind, name, {
      ...body,
      metadata: { labels: metadata.labels, annotations: metadata.annotations },
    });
  }
}

scene(
  "after a restore, what the spec no longer asks for goes, or waits for approval if it is precious",
  async (t) => {
    const disks = new Map();
    const disk = disksIn(disks);
    const operator = release(
      "1",
      async (spec, ctx) =>
        spec.all &&
        (await Promise.all([
          database(ctx),
          ctx.apply(ConfigMap, configMap("cheap")),
          ctx.external(disk, { name: "a" }),
        ])),
      { externals: [disk], stateNamespace: t.namespace },
    );
    await t.create(Thing, "it", { spec: { all: true } });
    await runOnce(t, operator);
    const secrets = (await t.names(Secret)).map((name): [any, string] => [Secret, name]);
    await restore(t, [...secrets, [StatefulSet, "db"], [ConfigMap, "cheap"], [Thing, "it"]]);
    await t.edit(Thing, "it", { spec: { all: false } });
    await t.run(operator);
    await t.gone(ConfigMap, "cheap");
    await eventually(async () => t.expect(waitingOn(Thing, await t.get(Thing, "it")).items).toHaveLength(3));
    t.expect([await t.names(StatefulSet), disks.size]).toEqual([["db"], 1]);
    await approveAll(t);
    await eventually(async () =>
      t.expect([await t.names(StatefulSet), await t.names(Secret), disks.size]).toEqual([[], [], 0]),
    );
  },
);

scene("guard: what was orphaned on purpose is not deleted by a later primary of the name", async (t) => {
  const operator = release(
    "1",
    async (spec, ctx) => spec.all && (await ctx.apply(ConfigMap, configMap("cheap"))),
  );
  await t.create(Thing, "it", { spec: { all: true } });
  await runOnce(t, operator);
  await t.edit(ConfigMap, "cheap", { metadata: { ownerReferences: null } });
  await t.remove(Thing, "it");
  await t.create(Thing, "it", { spec: {} });
  t.expect((await runOnce(t, operator)).pending).toBeUndefined();
  t.expect(await t.names(ConfigMap)).toContain("cheap");
});

for (const other of [true, false]) {
  scene(
    `guard: a version that is no longer served ${other ? "is cleaned up in another" : "holds the finalizer"}`,
    async (t) => {
      const Part = kind({
        group: `${t.namespace}.opless.dev`,
        version: "v1",
        kind: "Part",
        spec: z.object({}),
      });
      const Next = kind({ ...Part.definition, version: "v2", spec: z.object({}) });
      await installCrds(t.kube, [Part.withVersion(Next)]);
      const elsewhere = inNamespace(await cluster.namespace());
      const operator = release("1", (_, ctx) => ctx.apply(Part, { ...elsewhere, spec: {} }), {
        owns: [{ kind: Part, crossNamespace: true }],
      });
      await t.create(Thing, "it", { spec: {} });
      await runOnce(t, operator);
      const crd = { name: `parts.${Part.group}` };
      const { spec }: any = await t.kube.get(CustomResourceDefinition, crd);
      const versions = spec.versions.map((each) => ({ ...each, served: other && each.name === "v2" }));
      await t.kube.patch(CustomResourceDefinition, crd, { spec: { versions } });
      await eventually(() => t.expect(t.kube.list(Part)).rejects.toThrow());
      await t.remove(Thing, "it");
      if (!other) return t.expect((await runOnce(t, operator)).outcome).toBe("failed");
      await eventually(async () => t.expect((await runOnce(t, operator)).outcome).toBe("finalized"));
      t.expect(await t.kube.list(Next)).toEqual([]);
    },
  );
}

scene("guard: a patch is undone after kubectl replace has wiped the primary's annotations", async (t) => {
  const operator = reconciler({
    name: "pointer",
    for: ConfigMap,
    selector: { pointer: "yes" },
    patches: [ConfigMap],
    reconcile: ({ data }, ctx) => ctx.patch(ConfigMap, { name: data!.target! }, { data: { from: "it" } }),
  });
  for (const name of ["a", "b"]) await t.create(ConfigMap, name);
  const metadata = { ...t.ref("it"), labels: { pointer: "yes" } };
  await t.create(ConfigMap, "it", { metadata, data: { target: "a" } });
  await runOnce(t, operator);
  await t.kube.update(ConfigMap, { metadata, data: { target: "b" } });
  await runOnce(t, operator);
  t.expect([(await t.get(ConfigMap, "a")).data, (await t.get(ConfigMap, "b")).data]).toEqual([
    undefined,
    { from: "it" },
  ]);
});

scene("guard: what a release no longer declares is reported until it is deleted or approved", async (t) => {
  await t.create(ConfigMap, "target");
  await t.create(Thing, "it", { spec: {} });
  const first = async (_, ctx) => {
    for (const name of ["by-hand", "approved"]) await ctx.apply(ConfigMap, configMap(name));
    await ctx.patch(ConfigMap, { name: "target" }, { data: { from: "it" } });
  };
  await runOnce(t, release("1", first, { patches: [ConfigMap] }));
  const second = release("2", () => {}, { owns: [] });
  t.expect((await runOnce(t, second)).pending?.map(({ reason }) => reason)).toEqual(
    Array(3).fill("undeclared"),
  );
  await t.remove(ConfigMap, "by-hand");
  t.expect((await runOnce(t, second)).pending).toHaveLength(2);
  await approveAll(t);
  t.expect((await runOnce(t, second)).pending).toBeUndefined();
  t.expect([await t.get(ConfigMap, "approved"), (await t.get(ConfigMap, "target")).data]).toEqual([
    undefined,
    undefined,
  ]);
});

scene(
  "under the new release's own RBAC, an undeclared object holds the finalizer until it is approved",
  async (t) => {
    const elsewhere = inNamespace(await cluster.namespace());
    await t.create(Thing, "it", { spec: {} });
    await runOnce(
      t,
      release("1", (_, ctx) => ctx.apply(ConfigMap, elsewhere), far),
    );
    const second = release("2", () => {}, { owns: [], finalize() {} });
    const kubeconfig = await restrictedKubeconfig(cluster, second);
    const run = () => runOnce(t, second, t.ref("it"), { kubeconfig });
    t.expect(await run()).toMatchObject({ outcome: "ready", pending: [{ reason: "undeclared" }] });
    await t.remove(Thing, "it");
    t.expect((await run()).reason).toBe("PendingDeletion");
    await approveAll(t);
    t.expect((await run()).outcome).toBe("finalized");
    t.expect(await eventOf(t, "LeftBehind")).toContain(`ConfigMap ${elsewhere.metadata.namespace}/far`);
  },
);

for (const deleted of [false, true]) {
  scene(
    `a renamed reconciler takes over all that it had${deleted ? ", from a primary that is being deleted" : ""}`,
    async (t) => {
      const disks = new Map();
      const disk = disksIn(disks);
      const elsewhere = inNamespace(await cluster.namespace());
      const seen: unknown[] = [];
      let actions = 0;
      async function reconcile(spec, ctx) {
        await database(ctx);
        const { stamp } = await ctx.apply(ConfigMap, { ...elsewhere, data: spec.data });
        await ctx.patch(ConfigMap, { name: "target" }, { data: spec.data });
        await ctx.action("once", () => actions++);
        seen.push([stamp, (await ctx.external(disk, { name: "a" })).state]);
      }
      const settings = { ...far, patches: [ConfigMap], externals: [disk], stateNamespace: t.namespace };
      await t.create(ConfigMap, "target");
      await t.create(Thing, "it", { spec: { data: { a: "1", b: "1" } } });
      await runOnce(t, release("1", reconcile, settings));
      const uids = await uidsOf(t);
      const renamed = release("2", reconcile, {
        ...settings,
        name: "renamed",
        formerly: { names: ["thing"] },
      });

      if (!deleted) {
        const since = await cluster.mark();
        const dry = createHandler({ ...(await t.manual(renamed, { namespace: undefined })), dry: true });
        t.expect((await dry({ reconciler: "renamed", ...t.ref("it") })).changes[0]?.title).toContain(
          "taken over",
        );
        t.expect((await t.requests(since)).filter(isWrite)).toEqual([]);
        t.expect(await runOnce(t, renamed)).toMatchObject({ outcome: "ready" });
        t.expect([await uidsOf(t), seen[1], actions]).toEqual([uids, seen[0], 1]);
        t.expect((await t.get(StatefulSet, "db")).metadata.generation).toBe(1);
        t.expect((await runOnce(t, renamed)).changes).toEqual([]);
        await t.edit(Thing, "it", { spec: { data: { a: "2", b: null } } });
        await runOnce(t, renamed);
        const objects = [await t.get(ConfigMap, "target"), await t.kube.get(ConfigMap, elsewhere.metadata)];
        const { metadata, status } = await t.get(Thing, "it");
        t.expect(objects.map(({ data }) => data)).toEqual([{ a: "2" }, { a: "2" }]);
        t.expect(JSON.stringify([objects, { ...metadata, managedFields: [] }, status])).not.toMatch(
          /opless(\.dev)?\/thing|"thing"/,
        );
      }
      await t.remove(Thing, "it");
      t.expect((await runOnce(t, renamed)).outcome).toBe("finalized");
      const left = [
        await t.get(Thing, "it"),
        await t.kube.get(ConfigMap, elsewhere.metadata),
        (await t.get(ConfigMap, "target")).data,
      ];
      t.expect([left, disks.size]).toEqual([[undefined, undefined, undefined], 0]);
    },
  );
}

scene("guard: a primary that a release finds invalid is still cleaned up", async (t) => {
  const Strict = kind({ ...Thing.definition, spec: z.object({ required: z.string() }) });
  let finalized = 0;
  await t.create(Thing, "it", { spec: {} });
  await runOnce(
    t,
    release("1", () => {}, { finalize() {} }),
  );
  await t.remove(Thing, "it");
  await runOnce(
    t,
    release("2", () => {}, { for: Strict, finalize: () => void finalized++ }),
  );
  t.expect([await t.get(Thing, "it"), finalized]).toEqual([undefined, 1]);
});

scene(
  "a predecessor's finalizer comes off under generated RBAC, and an orphaning delete keeps the dependents",
  async (t) => {
    const operator = release("1", (_, ctx) => database(ctx), {
      replacesFinalizers: ["old.example.com/cleanup"],
    });
    const kubeconfig = await restrictedKubeconfig(cluster, operator);
    await t.create(Thing, "it", { metadata: { finalizers: ["old.example.com/cleanup"] }, spec: {} });
    await runOnce(t, operator, t.ref("it"), { kubeconfig });
    const uids = await uidsOf(t);
    await t.remove(Thing, "it", { propagationPolicy: "Orphan" });
    await eventually(async () => t.expect((await t.get(Thing, "it")).metadata.finalizers).toHaveLength(1));
    t.expect((await runOnce(t, operator, t.ref("it"), { kubeconfig })).outcome).toBe("finalized");
    t.expect([await t.get(Thing, "it"), await uidsOf(t)]).toEqual([undefined, uids]);
  },
);

scene("guard: a ledger, a mark or intents in a later format are left alone", async (t) => {
  const later = JSON.stringify({ v: 2, something: "new" });
  const operator = release(
    "1",
    (spec, ctx) =>
      Promise.all([
        ctx.scope("patch", () => ctx.patch(ConfigMap, { name: "target" }, { data: spec })),
        ctx.scope("apply", () => ctx.apply(ConfigMap, { data: spec }, { adopt: true })),
      ]),
    { patches: [ConfigMap] },
  );
  await t.create(ConfigMap, "target");
  await t.create(Thing, "it", { spec: { a: "1" } });
  await runOnce(t, operator);
  const overwrite = async (kind, name) => {
    const [key] = Object.keys((await t.get(kind, name)).metadata.annotations);
    return t.edit(kind, name, { metadata: { annotations: { [key!]: later } } });
  };
  const objects = [await overwrite(ConfigMap, "target"), await overwrite(ConfigMap, "it")];
  await t.edit(Thing, "it", { spec: { b: "2" } });
  await runOnce(t, operator);
  t.expect([await t.get(ConfigMap, "target"), await t.get(ConfigMap, "it")]).toEqual(objects);
  const primary = await overwrite(Thing, "it");
  t.expect((await runOnce(t, operator)).reason).toBe("NewerOperator");
  t.expect(await t.get(Thing, "it")).toEqual(primary);
});

scene(
  "guard: a store that is opened in a run uses the run's cluster, and cannot write in a dry run",
  async (t) => {
    const removeIt = async () => {
      const store = await openStore(ConfigMap, { namespace: t.namespace });
      await store.delete(t.ref("victim")).finally(() => store.close());
    };
    await t.create(ConfigMap, "victim");
    await t.create(Thing, "it", { spec: {} });
    const dry = createHandler({ ...(await t.manual(release("1", removeIt))), dry: true });
    const { message } = await dry({ reconciler: "thing", ...t.ref("it") });
    t.expect(await t.get(ConfigMap, "victim")).toBeDefined();
    t.expect(message).toContain("cannot write in a dry run");
    await runOnce(
      t,
      release("1", (_, ctx) => ctx.action("remove", removeIt)),
    );
    t.expect([conditionOf(await t.get(Thing, "it")).reason, await t.get(ConfigMap, "victim")]).toEqual([
      "Reconciled",
      undefined,
    ]);
  },
);
