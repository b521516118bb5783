import { external, reconciler } from "opless";
import { ConfigMap, ControllerRevision, Deployment, Namespace, Secret, ServiceAccount } from "opless/kinds";
import { beforeAll, describe } from "vitest";
import { installCrds } from "../../../shared/crd/install.ts";
import { isWrite, useCluster } from "../../support/cluster.ts";
import { conditionOf, eventually } from "../../support/operator.ts";
import { type Stage, stagedOn } from "../../support/stage.ts";
import { configMap, setThing, Thing, thingReconciler, workload } from "../../support/thing.ts";

const cluster = useCluster();
const staged = stagedOn(cluster);
beforeAll(async () => {
  await installCrds(cluster.kube, [Thing]);
  await cluster.plane.startControllerManager();
});

const message = (thing: unknown) => conditionOf(thing).message;
const hold = { metadata: { finalizers: ["example.com/hold"] } };

/** Applies the spec's ConfigMaps one after the other. */
const chain = (settings: object = {}, namespace?: string) =>
  thingReconciler(async (spec, ctx) => {
    for (const name of spec.maps ?? []) await ctx.apply(ConfigMap, { metadata: { name, namespace } });
  }, settings);

/** The same in a second namespace, which garbage collection cannot reach. */
async function abroad(t: Stage, settings = {}) {
  const namespace = await cluster.namespace();
  const names = async () =>
    (await t.kube.list(ConfigMap, { namespace })).map(({ metadata }) => metadata.name);
  return {
    namespace,
    names,
    operator: chain({ owns: [{ kind: ConfigMap, namespace }], ...settings }, namespace),
  };
}

describe("pruning", () => {
  staged("nothing is pruned after an error, caught or not, or when an input cannot be read", async (t) => {
    const proxy = await t.proxy();
    proxy.rule(({ path }) => (path.endsWith("/secrets/input") ? { status: 500 } : undefined));
    await t.run(
      thingReconciler(async (spec, ctx) => {
        if (spec.do === "apply") await ctx.apply(ConfigMap, {});
        if (spec.do === "throw") throw new Error("unknown");
        if (spec.do === "read") await ctx.get(Secret, { name: "input" }).catch(() => undefined);
        if (spec.do === "forget to await") void ctx.apply(ConfigMap, configMap("Bad_Name"));
      }),
      { kubeconfig: proxy.kubeconfig },
    );
    await setThing(t, { do: "apply" });
    await setThing(t, { do: "throw" }, "ReconcileError");
    await setThing(t, { do: "read" }, "RequestFailed");
    await setThing(t, { do: "forget to await" }, "Invalid");
    t.expect(await t.names(ConfigMap)).toEqual(["it"]);
    await setThing(t, {});
    t.expect(await t.names(ConfigMap)).toEqual([]);
  });

  staged("replacements come first, and each object is gone before the one that it came after", async (t) => {
    await t.run(chain());
    await setThing(t, { maps: ["a", "b", "c"] });
    await t.edit(ConfigMap, "b", hold);
    const since = await cluster.mark();
    t.expect(message(await setThing(t, { maps: ["new"] }, "Terminating"))).toMatch(
      /\/b is being deleted, and waits for example.com\/hold/,
    );
    t.expect(await t.names(ConfigMap)).toEqual(["a", "b", "new"]);
    await t.edit(ConfigMap, "b", { metadata: { finalizers: null } });
    await t.reaches(Thing, "it");
    const writes = (await t.requests(since)).filter(
      (each) => isWrite(each) && each.resource === "configmaps",
    );
    t.expect(writes.map(({ verb, name }) => `${verb} ${name}`)).toEqual([
      "patch new",
      "delete c",
      "delete b",
      "delete a",
    ]);
  });

  staged("an object that goes while a run is recording the wait for it holds nothing up", async (t) => {
    const proxy = await t.proxy();
    await t.run(chain(), { kubeconfig: proxy.kubeconfig });
    await setThing(t, { maps: ["a", "b"] });
    await t.edit(ConfigMap, "b", hold);
    const released = t
      .has(ConfigMap, "b", { metadata: { deletionTimestamp: t.expect.any(String) } })
      .then(() => t.edit(ConfigMap, "b", { metadata: { finalizers: null } }));
    void proxy.once(({ method }) => method === "DELETE", { holdReply: released });
    await setThing(t, {});
    t.expect(await t.names(ConfigMap)).toEqual([]);
  });

  staged("an object that goes just after a run has found it being deleted is made again", async (t) => {
    const releasing = async (error: unknown) => {
      await t.edit(ConfigMap, "it", { metadata: { finalizers: null } });
      throw error;
    };
    await t.run(thingReconciler((_spec, ctx) => ctx.apply(ConfigMap, {}, { adopt: true }).catch(releasing)));
    const removeHeld = async () => {
      const { uid } = (await t.edit(ConfigMap, "it", hold)).metadata;
      await t.remove(ConfigMap, "it");
      return () =>
        eventually(async () => t.expect((await t.has(ConfigMap, "it")).metadata.uid).not.toBe(uid));
    };
    await t.create(ConfigMap, "it");
    const strangerReplaced = await removeHeld();
    await setThing(t, {});
    await strangerReplaced();
    const oursReplaced = await removeHeld();
    await oursReplaced();
  });

  staged("an object that changes hands between the read and the delete survives", async (t) => {
    const proxy = await t.proxy();
    await t.run(chain(), { kubeconfig: proxy.kubeconfig });
    await setThing(t, { maps: ["replaced", "released"] });
    const seen = new Set();
    proxy.rule(async ({ method, path }) => {
      if (method !== "DELETE" || seen.has(path)) return;
      seen.add(path);
      if (path.endsWith("released"))
        return void (await t.edit(ConfigMap, "released", { metadata: { annotations: null } }));
      await t.remove(ConfigMap, "replaced");
      await t.create(ConfigMap, "replaced");
    });
    await setThing(t, {});
    t.expect([seen.size, await t.names(ConfigMap)]).toEqual([2, ["released", "replaced"]]);
  });

  staged("what a run made before it failed to record anything is found and pruned", async (t) => {
    const proxy = await t.proxy();
    const crashing = await t.manual(chain(), { kubeconfig: proxy.kubeconfig });
    proxy.rule(({ path }) => (path.endsWith("/status") ? { status: 500 } : undefined));
    await t.create(Thing, "it", { spec: { maps: ["stray"] } });
    await t.expect(crashing.invoke(t.ref("it"))).rejects.toThrow();
    await t.edit(Thing, "it", { spec: { maps: ["wanted"] } });
    await t.run(chain());
    await eventually(async () => t.expect(await t.names(ConfigMap)).toEqual(["wanted"]));
  });
});

describe("finalizers", () => {
  staged(
    "ours is stored before anything needs it, and other controllers' come and go undisturbed",
    async (t) => {
      const { operator, names } = await abroad(t);
      const proxy = await t.proxy();
      await t.create(Thing, "it", { spec: { maps: ["far"] }, metadata: { finalizers: ["example.com/old"] } });
      let raced = false;
      proxy.rule(async ({ isWrite }) => {
        if (!isWrite || raced) return;
        raced = true;
        await t.edit(Thing, "it", hold);
      });
      await t.run(operator, { kubeconfig: proxy.kubeconfig });
      t.expect((await t.reaches(Thing, "it")).metadata.finalizers).toEqual([
        "example.com/hold",
        "opless.dev/thing",
      ]);
      const written = proxy.requests
        .filter(({ isWrite, status = 0 }) => isWrite && status < 300)
        .map(({ path }) => path.split("/").at(-1));
      t.expect(written).toEqual(["it", "controllerrevisions", "far", "status"]);

      await t.remove(Thing, "it");
      await t.has(Thing, "it", hold);
      t.expect([await names(), await t.names(ControllerRevision)]).toEqual([[], []]);
    },
  );

  staged("nothing is made for a primary whose deletion starts before our finalizer is on", async (t) => {
    const { operator, names } = await abroad(t);
    const proxy = await t.proxy();
    await t.create(Thing, "it", { spec: { maps: ["far"] }, ...hold });
    proxy.rule(async ({ isWrite }) => void (isWrite && (await t.remove(Thing, "it"))));
    await (await t.manual(operator, { kubeconfig: proxy.kubeconfig })).invoke(t.ref("it"));
    t.expect([await names(), (await t.get(Thing, "it")).metadata.finalizers]).toEqual([
      [],
      hold.metadata.finalizers,
    ]);
  });

  staged(
    "finalize runs first and until it succeeds, then cleanup goes in reverse, and survives a lost reply",
    async (t) => {
      const seen: string[][] = [];
      const { operator, names } = await abroad(t, {
        async finalize() {
          if (seen.push(await names()) === 1) throw new Error("not yet");
        },
      });
      const proxy = await t.proxy();
      await t.run(operator, { kubeconfig: proxy.kubeconfig });
      await setThing(t, { maps: ["a", "b", "c"] });
      void proxy.once(({ method, path }) => method === "DELETE" && path.endsWith("/b"), "lose-reply");
      void proxy.once(({ method, path }) => method === "DELETE" && path.endsWith("/a"), { status: 500 });
      await t.remove(Thing, "it");
      await t.gone(Thing, "it");
      t.expect([seen, await names()]).toEqual([Array(2).fill(["a", "b", "c"]), []]);
      const deleted = proxy.requests.filter(
        ({ method, path }) => method === "DELETE" && path.includes("configmaps"),
      );
      t.expect([...new Set(deleted.map(({ path }) => path.at(-1)))]).toEqual(["c", "b", "a"]);
    },
  );

  staged("a finalizer that somebody strips is put back", async (t) => {
    await t.run((await abroad(t)).operator);
    await setThing(t, { maps: ["far"] });
    await t.edit(Thing, "it", { metadata: { finalizers: null, annotations: null } });
    await t.has(Thing, "it", { metadata: { finalizers: ["opless.dev/thing"] } });
  });

  staged("a terminating namespace finishes, and what lay outside it is cleaned up", async (t) => {
    const { operator, names } = await abroad(t);
    await t.run(operator);
    await setThing(t, { maps: ["far"] });
    await t.remove(Namespace, t.namespace);
    await t.gone(Namespace, t.namespace);
    t.expect(await names()).toEqual([]);
  });

  staged(
    "--cascade=orphan leaves everything, even if the operator sees the deletion only later",
    async (t) => {
      const { operator, names } = await abroad(t);
      const first = await t.run(operator);
      await setThing(t, { maps: ["far"] });
      await first.stop();
      await t.has(ControllerRevision, (await t.names(ControllerRevision))[0]!);
      await t.quiet();
      await t.remove(Thing, "it", { propagationPolicy: "Orphan" });
      await t.has(Thing, "it", { metadata: { finalizers: ["opless.dev/thing"] } });
      await t.run(operator);
      await t.gone(Thing, "it");
      t.expect([await names(), await t.names(ControllerRevision)]).toEqual([["far"], []]);

      await setThing(t, { maps: ["other"] });
      await t.remove(Thing, "it", { propagationPolicy: "Foreground" });
      await t.gone(Thing, "it");
      t.expect(await names()).toEqual(["far"]);
    },
  );

  staged('finalize can answer "orphan", and a namesake takes the dependents back', async (t) => {
    await t.run(chain({ finalize: () => "orphan" }));
    await setThing(t, { maps: ["kept"] });
    const { uid } = (await t.get(ConfigMap, "kept")).metadata;
    await t.remove(Thing, "it");
    await t.gone(Thing, "it");
    t.expect((await t.get(ConfigMap, "kept")).metadata.ownerReferences).toBeUndefined();
    const { metadata } = await setThing(t, { maps: ["kept"] });
    await t.has(ConfigMap, "kept", { metadata: { uid, ownerReferences: [{ uid: metadata.uid }] } });
  });
});

describe("selectors", () => {
  for (const [what, kind, body] of [
    ["a custom", Thing, { spec: {} }],
    ["a built-in", ServiceAccount, {}],
  ] as const) {
    staged(
      `${what} primary that leaves the selector during downtime is cleaned up and left as it was`,
      async (t) => {
        const selective = reconciler({
          name: "selective",
          for: kind,
          selector: { managed: "yes" },
          owns: [ConfigMap],
          reconcile: (_it, ctx) => ctx.apply(ConfigMap, {}),
        });
        const first = await t.run(selective);
        const ignored = await t.create(kind, "ignored", body);
        await t.create(kind, "it", { ...body, metadata: { labels: { managed: "yes" } } });
        await eventually(() => t.expect(first.runs).toHaveLength(1));
        await first.stop();
        await t.edit(kind, "it", { metadata: { labels: null } });
        const { stats } = await t.run(selective);
        await t.gone(ConfigMap, "it");
        await eventually(() => t.expect(stats().keys).toBe(0));
        const { metadata, status } = await t.get(kind, "it");
        t.expect([metadata.annotations, status?.conditions ?? [], status?.opless ?? {}]).toEqual([
          undefined,
          [],
          {},
        ]);
        t.expect(await t.get(kind, "ignored")).toEqual(ignored);
      },
    );
  }
});

describe("patches", () => {
  const patching = thingReconciler(
    (spec, ctx) =>
      spec.name && ctx.patch(spec.account ? ServiceAccount : Deployment, { name: spec.name }, spec.fields),
    { patches: [Deployment, ServiceAccount] },
  );
  const pod = (spec: object) => ({ spec: { template: { spec } } });

  staged("one item goes into an atomic list, and just that item comes out", async (t) => {
    await t.create(ServiceAccount, "app", { imagePullSecrets: [{ name: "first" }] });
    await t.run(patching);
    const adding = (name: string) => ({
      name: "app",
      account: true,
      fields: { imagePullSecrets: [{ name }] },
    });
    await setThing(t, adding("ours"));
    await setThing(t, adding("first"), undefined, "redundant");
    await t.edit(ServiceAccount, "app", [
      { op: "add", path: "/imagePullSecrets/-", value: { name: "last" } },
    ]);
    await t.has(ServiceAccount, "app", {
      imagePullSecrets: [{ name: "first" }, { name: "ours" }, { name: "last" }],
    });
    for (const name of ["it", "redundant"]) await setThing(t, {}, undefined, name);
    const account = await t.get(ServiceAccount, "app");
    t.expect([account.imagePullSecrets, account.metadata.annotations]).toEqual([
      [{ name: "first" }, { name: "last" }],
      undefined,
    ]);
  });

  staged(
    "another manager's value is refused, and ours is changed, repaired and undone with its defaults",
    async (t) => {
      const before = await t.create(Deployment, "app", workload());
      await t.run(patching);
      const container = (fields: object) => ({
        name: "app",
        fields: pod({ containers: [{ name: "app", ...fields }] }),
      });
      t.expect(message(await setThing(t, container({ image: "ours" }), "FieldConflict"))).toMatch(
        /containers\[app\].image \(set by "somebody"\)/,
      );
      t.expect(await t.get(Deployment, "app")).toEqual(before);

      for (const port of [80, 81]) await setThing(t, container({ livenessProbe: { httpGet: { port } } }));
      await t.edit(Deployment, "app", [
        { op: "remove", path: "/spec/template/spec/containers/0/livenessProbe" },
      ]);
      await t.has(Deployment, "app", workload({ livenessProbe: { httpGet: { port: 81 } } }));
      await t.remove(Thing, "it");
      await t.gone(Thing, "it");
      t.expect((await t.get(Deployment, "app")).spec).toEqual(before.spec);
    },
  );

  staged(
    "an undo that the server refuses is reported with the remedy, and follows when that is done",
    async (t) => {
      await t.create(Deployment, "app", workload());
      await t.run(patching);
      await setThing(t, { name: "app", fields: pod({ volumes: [{ name: "ours", emptyDir: {} }] }) });
      const mounts = "/spec/template/spec/containers/0/volumeMounts";
      await t.edit(Deployment, "app", [
        { op: "add", path: mounts, value: [{ name: "ours", mountPath: "/x" }] },
      ]);
      t.expect(message(await setThing(t, {}, "UndoRefused"))).toMatch(
        /Deployment .*\/app: .*volumeMounts.*Remove that/,
      );
      await t.edit(Deployment, "app", [{ op: "remove", path: mounts }]);
      await t.reaches(Thing, "it");
      t.expect((await t.get(Deployment, "app")).spec.template.spec.volumes).toBeUndefined();
    },
  );
});

describe("external resources", () => {
  /** A service that hands out a key on creation, and never again. */
  function buckets({ tagged = true, updatable = true } = {}) {
    const all = new Map<string, any>();
    const faults: { afterCreate?: () => void; beforeCreate?: () => void } = {};
    let keys = 0;
    const bucket = external({
      name: "bucket",
      poll: "300ms",
      id: ({ name }: any) => name,
      read: async ({ name }) => all.get(name),
      ...(tagged && { ownerOf: (actual: any) => actual.tag }),
      async create(wanted, { owner }) {
        faults.beforeCreate?.();
        all.set(wanted.name, { ...wanted, tag: owner });
        faults.afterCreate?.();
        return { key: `private-key-${++keys}` };
      },
      ...(updatable && {
        update: async (wanted: any, _actual: any, { owner }: any) =>
          void all.set(wanted.name, { ...wanted, tag: owner }),
      }),
      delete: async ({ name }) => all.delete(name),
    });
    const states: unknown[] = [];
    const operator = thingReconciler(
      async ({ options, ...wanted }, ctx) =>
        wanted.name && states.push((await ctx.external(bucket, wanted, options)).state),
      { externals: [bucket] },
    );
    return { all, faults, states, operator };
  }
  const named = (t: Stage, name = "a") => `${t.namespace}-${name}`;

  staged("one is made, updated, repaired by polling, replaced with its identity, and deleted", async (t) => {
    const { all, states, operator } = buckets();
    await t.run(operator);
    await setThing(t, { name: named(t), size: 1 });
    const thing = await setThing(t, { name: named(t), size: 2 });
    all.get(named(t)).size = 99;
    await eventually(() => t.expect(all.get(named(t)).size).toBe(2));
    t.expect(new Set(states.map((state) => JSON.stringify(state)))).toEqual(
      new Set(['{"key":"private-key-1"}']),
    );
    t.expect(JSON.stringify(thing)).not.toContain("private-key");
    t.expect((await t.cost(async () => {})).writes).toBe(0);

    await setThing(t, { name: named(t, "b") });
    t.expect([...all.keys()]).toEqual([named(t, "b")]);
    await t.remove(Thing, "it");
    await t.gone(Thing, "it");
    t.expect(all.size).toBe(0);
    const [, namespace, name] = JSON.parse(thing.status.opless.thing).items[0].id.split("/");
    t.expect([namespace, await t.kube.get(Secret, { namespace, name })]).toEqual([
      "opless-system",
      undefined,
    ]);
  });

  staged("one is still ours, and is deleted, after the operator takes on another namespace", async (t) => {
    const { all, operator } = buckets();
    const covering = (...namespaces: string[]) =>
      t.manual(
        thingReconciler((spec, ctx) => ctx.external(operator.externals[0], spec), {
          externals: operator.externals,
          namespaces,
        }),
        { namespace: undefined },
      );
    await t.create(Thing, "it", { spec: { name: named(t) } });
    await (await covering(t.namespace)).invoke(t.ref("it"));
    t.expect(all.size).toBe(1);

    const { invoke } = await covering(await cluster.namespace(), t.namespace);
    t.expect((await invoke(t.ref("it"))).outcome).toBe("ready");
    await t.remove(Thing, "it");
    await invoke(t.ref("it"));
    t.expect([all.size, await t.names(Thing)]).toEqual([0, []]);
  });

  staged("one that is adopted under a new form of id is not deleted for its old claim", async (t) => {
    const { all, operator } = buckets({ tagged: false });
    await t.create(Thing, "it", { spec: { name: named(t) } });
    await (await t.manual(operator)).invoke(t.ref("it"));
    const bucket = external({ ...operator.externals[0], id: ({ name }: any) => `eu/${name}` });
    const { invoke } = await t.manual(
      thingReconciler((spec, ctx) => ctx.external(bucket, spec, { adopt: true }), { externals: [bucket] }),
    );
    t.expect((await invoke(t.ref("it"))).outcome).toBe("ready");
    t.expect([...all.keys()]).toEqual([named(t)]);
    await t.remove(Thing, "it");
    await invoke(t.ref("it"));
    t.expect([all.size, await t.names(Thing)]).toEqual([0, []]);
  });

  staged("of several primaries that name one resource at once, exactly one owns it", async (t) => {
    const { all, operator } = buckets({ tagged: false });
    const { invoke } = await t.manual(operator);
    const names = ["a", "b", "c", "d"];
    for (const name of names)
      await t.create(Thing, name, { spec: { name: named(t), of: name, options: { adopt: true } } });
    await Promise.all(names.map((name) => invoke(t.ref(name))));
    const results = await Promise.all(names.map((name) => invoke(t.ref(name))));
    const winner = all.get(named(t)).of;
    t.expect(results.map(({ reason }) => reason)).toEqual(
      names.map((name) => (name === winner ? undefined : "NotOwned")),
    );
    for (const name of names.filter((each) => each !== winner)) {
      await t.remove(Thing, name);
      await invoke(t.ref(name));
    }
    t.expect([all.get(named(t)).of, await t.names(Thing)]).toEqual([winner, [winner]]);
  });

  staged("one that exists already is refused and never deleted, unless it is adopted", async (t) => {
    const { all, operator } = buckets();
    all.set(named(t), { size: 7 });
    await t.run(operator);
    t.expect(message(await setThing(t, { name: named(t), size: 1 }, "NotOwned"))).toMatch(
      /already exists.*adopt/,
    );
    await setThing(t, {});
    t.expect(all.get(named(t))).toEqual({ size: 7 });
    await setThing(t, { name: named(t), size: 1, options: { adopt: true, keep: true } });
    await setThing(t, {});
    t.expect(all.get(named(t))).toMatchObject({ size: 1 });
  });

  staged("a namesake that somebody made in its place is not deleted", async (t) => {
    const { all, operator } = buckets();
    await t.run(operator);
    await setThing(t, { name: named(t) });
    all.set(named(t), { theirs: true });
    await t.reaches(Thing, "it", "NotOwned");
    await t.remove(Thing, "it");
    await t.gone(Thing, "it");
    t.expect(all.get(named(t))).toEqual({ theirs: true });
  });

  staged("after a create that failed, what somebody else makes under that name is not ours", async (t) => {
    const { all, faults, operator } = buckets({ tagged: false });
    faults.beforeCreate = () => t.expect.unreachable("over quota");
    const { invoke } = await t.manual(operator);
    await t.create(Thing, "it", { spec: { name: named(t) } });
    t.expect((await invoke(t.ref("it"))).message).toMatch(/Cannot create bucket .*over quota/);
    all.set(named(t), { theirs: true });
    t.expect((await invoke(t.ref("it"))).reason).toBe("NotOwned");
    await t.remove(Thing, "it");
    await invoke(t.ref("it"));
    t.expect([all.size, await t.names(Thing)]).toEqual([1, []]);
  });

  staged("an interrupted create leaves no duplicate, and the state that it lost is made anew", async (t) => {
    const { all, faults, states, operator } = buckets({ updatable: false });
    faults.afterCreate = () => t.expect.unreachable("connection lost");
    const { invoke } = await t.manual(operator);
    await t.create(Thing, "it", { spec: { name: named(t) } });
    await invoke(t.ref("it"));
    faults.afterCreate = undefined;
    t.expect((await invoke(t.ref("it"))).outcome).toBe("ready");
    t.expect([all.size, states]).toEqual([1, [{ key: "private-key-1" }]]);
  });
});
