import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { field, kind, z } from "opless";
import { ConfigMap, CustomResourceDefinition, Role, RoleBinding } from "opless/kinds";
import {
  AlreadyExistsError,
  ConflictError,
  ForbiddenError,
  InvalidError,
  NotFoundError,
  openStore,
  OptionsError,
  storedIn,
  UnreachableError,
} from "opless/store";
import { beforeAll, describe, expect, test } from "vitest";
import { proxyCluster } from "../../../infra/testing/fault-proxy.ts";
import { crdOf } from "../../../shared/crd/generate.ts";
import { kindInfo } from "../../../shared/kube/object.ts";
import { useCluster } from "../../support/cluster.ts";
import { startProcess } from "../../support/process.ts";

// Without the watch cache, compacting etcd is what expires a version.
const cluster = useCluster({
  users: { app: [] },
  apiServerFlags: ["--watch-cache=false"],
});

const identity = { group: "store.opless.dev", version: "v1", kind: "Counter" } as const;
const extra = z.string().optional();
const port = z.object({ name: z.string(), port: z.int() });
const step = z.object({ run: z.string() });

const OldCounter = kind({
  ...identity,
  spec: z.object({
    count: z.int().min(0).default(0),
    color: z.enum(["red", "blue"]).optional(),
    ports: z.array(port).check(field.listMap("name")).optional(),
    steps: z.array(step).optional(),
    notes: z.record(z.string(), z.string()).optional(),
  }),
  status: z.object({ seen: z.int() }),
});
const Counter = kind({
  ...identity,
  selectableFields: [".spec.color"],
  spec: OldCounter.definition.spec.extend({
    extra,
    color: z.string().max(9).check(field.rule("self != 'plaid'")).optional(),
    total: z.int64().optional(),
    ports: z.array(port.extend({ extra })).check(field.listMap("name")).optional(),
    steps: z.array(step.extend({ extra })).optional(),
  }),
  status: z.object({ seen: z.int(), extra }),
});
const Zone = kind({ ...identity, kind: "Zone", scope: "Cluster", spec: z.object({}) });

const open = (type, options = {}) => openStore(type, { kubeconfig: cluster.kubeconfig, ...options });
const failure = (call) =>
  Promise.resolve()
    .then(call)
    .then(
      () => "no error",
      (error) => error,
    );
const names = (objects) => objects.map(({ metadata }) => metadata.name);
const a = { name: "a" };

beforeAll(() => Promise.all([Counter, Zone].map((type) => open(type, { install: true }))));

/** `store` goes through a proxy, and `direct` does not. Both are in a fresh namespace. */
async function setUp({ onTestFinished }) {
  const namespace = await cluster.namespace();
  const proxy = await proxyCluster(cluster.operatorKubeconfig);
  const store = await open(Counter, { namespace, kubeconfig: proxy.kubeconfig });
  const direct = await open(Counter, { namespace });
  proxy.requests.length = 0;
  onTestFinished(() => (store.close(), direct.close(), proxy.close()));
  const add = (...all: string[]) => Promise.all(all.map((name) => direct.create({ metadata: { name } })));
  return { namespace, proxy, store, direct, add };
}

/** Keeps a copy from a watch's events, and refuses any event that does not fit that copy. */
function mirror(watch, initial = []) {
  const held = new Map<string, any>(initial.map((object) => [object.metadata.name, object]));
  const seen: string[] = [];
  const ended = (async () => {
    for await (const { type, object } of watch) {
      seen.push(object ? `${type} ${object.metadata.name}` : type);
      if (type === "RESET") held.clear();
      else if (held.has(object.metadata.name) === (type === "ADDED")) throw new Error(`Unexpected: ${seen}`);
      else if (type === "DELETED") held.delete(object.metadata.name);
      else held.set(object.metadata.name, object);
    }
  })();
  return { seen, ended, objects: () => [...held.keys()].sort().map((name) => held.get(name)) };
}

describe.concurrent("objects", () => {
  test("are created with their defaults, read and deleted, with an error type for each refusal", async (context) => {
    const { expect } = context;
    const { store } = await setUp(context);
    const created = await store.create({ metadata: a, spec: { total: 5n } });
    expect(created.spec).toEqual({ count: 0, total: 5n });
    expect(await store.get(a)).toEqual(created);
    expect(await failure(() => store.create({ metadata: a }))).toBeInstanceOf(AlreadyExistsError);
    expect(await store.delete(a)).toBeUndefined();
    for (const call of [() => store.get(a), () => store.delete(a), () => store.update(a, () => {})]) {
      expect(await failure(call)).toBeInstanceOf(NotFoundError);
    }
    expect(await store.find(a)).toBeUndefined();
    expect(await store.delete(a, { ignoreNotFound: true })).toBeUndefined();
    expect((await store.create({ metadata: { generateName: "g-" } })).metadata.name).toMatch(/^g-./);
    await expect(store.create({ metadata: { ...a, namespace: "nowhere" } })).rejects.toThrow(
      /namespace does not/,
    );
  });

  test("that are invalid are refused with their field paths, whoever notices", async (context) => {
    const { store, add, namespace } = await setUp(context);
    const maps = await open(ConfigMap, { namespace });
    await add("a");
    const b = { name: "b" };
    const cases = [
      [
        () => store.create({ metadata: b, spec: { count: -1, ports: [{ name: "x" }] } }),
        "spec.count",
        "spec.ports[0].port",
      ],
      [() => store.create({ metadata: { name: "Not_A_Name" } }), "metadata.name"],
      [() => store.create({ metadata: b, spec: { cuont: 1, colr: "" } }), "spec.colr", "spec.cuont"],
      [() => store.update(a, (it) => (it.spec.color = "plaid")), "spec.color"],
      [() => store.update(a, (it) => (it.spec.cuont = 1)), "spec.cuont"],
      [() => store.updateStatus(a, (it) => (it.status.seen = "x")), "status.seen"],
      [() => store.apply({ metadata: b, spec: { cuont: 1 } }), "spec.cuont"],
      [() => store.apply({ metadata: b, spec: { count: -1 } }), "spec.count"],
      [() => store.patch(a, { spec: { cuont: 1 } }), "spec.cuont"],
      [() => maps.create({ metadata: b, immutable: "yes" }), "immutable"],
      [() => maps.create({ metadata: b, date: {} }), "date"],
    ];
    for (const [call, ...paths] of cases) {
      const error = await failure(call);
      context.expect(error).toBeInstanceOf(InvalidError);
      context.expect(error.fields.map(({ path }) => path).sort(), error.message).toEqual(paths);
    }
    context.expect(await store.list().toArray()).toMatchObject([{ metadata: { generation: 1 } }]);
  });

  test("survive a delete whose precondition is stale, or came out undefined", async (context) => {
    const { expect } = context;
    const { store, add } = await setUp(context);
    const [{ metadata: first }] = await add("a");
    await store.delete(a, { preconditions: { uid: first.uid } });
    const [{ metadata: second }] = await add("a");
    const current = await store.update(a, (it) => void (it.metadata.finalizers = ["opless.dev/hold"]));
    for (const preconditions of [
      { uid: first.uid },
      { uid: second.uid, resourceVersion: second.resourceVersion },
    ]) {
      expect(await failure(() => store.delete(a, { preconditions }))).toBeInstanceOf(ConflictError);
    }
    for (const options of [
      { preconditions: { uid: undefined } },
      { preconditions: {} },
      { uid: first.uid },
    ]) {
      expect(await failure(() => store.delete(a, options))).toBeInstanceOf(OptionsError);
    }
    await store.delete(a, { dryRun: true });
    expect(await store.get(a)).toEqual(current);
    const { uid, resourceVersion } = current.metadata;
    const held = await store.delete(a, { preconditions: { uid, resourceVersion } });
    expect(held.metadata.deletionTimestamp).toBeDefined();
  });

  test("are applied field by field, and another manager's field needs force", async (context) => {
    const { expect } = context;
    const { store } = await setUp(context);
    await store.apply({ metadata: a, spec: { color: "red", extra: "x" } });
    const other = { metadata: a, spec: { color: "blue" } };
    const error = await failure(() => store.apply(other, { fieldManager: "other" }));
    expect(error).toBeInstanceOf(ConflictError);
    expect(error.fields).toMatchObject([{ path: "spec.color" }]);
    await store.apply(other, { fieldManager: "other", force: true });
    expect((await store.apply({ metadata: a, spec: { count: 1 } })).spec).toEqual({
      count: 1,
      color: "blue",
    });
    expect((await store.patch(a, { spec: { color: null } })).spec).toEqual({ count: 1 });
  });

  test("are listed a page at a time, by label and by field", async (context) => {
    const { expect } = context;
    const { store, direct, proxy } = await setUp(context);
    const colors = { a: "red", b: "blue", c: "red", d: "x,y=z", e: "red" };
    for (const [name, color] of Object.entries(colors)) {
      await direct.create({ metadata: { name, labels: { vowel: `${/[ae]/.test(name)}` } }, spec: { color } });
    }
    const pages: string[] = [];
    for await (const { metadata } of store.list({ pageSize: 2 }))
      pages.push(metadata.name + proxy.requests.length);
    expect(pages).toEqual(["a1", "b1", "c2", "d2", "e3"]);
    const listed = async (options) => names(await store.list(options).toArray()).join("");
    expect(await listed({ labelSelector: { vowel: "true" }, pageSize: 1 })).toBe("ae");
    expect(await listed({ labelSelector: "vowel!=true", fieldSelector: { "spec.color": "red" } })).toBe("c");
    expect(await listed({ fieldSelector: { "spec.color": "x,y=z" } })).toBe("d");
  });
});

describe.concurrent("an update", () => {
  test("writes nothing when nothing changed, and starts over after a conflict", async (context) => {
    const { expect } = context;
    const { store, direct, proxy, add } = await setUp(context);
    await add("a");
    await store.update(a, (it) => ({ spec: { ...it.spec, color: undefined }, metadata: it.metadata }));
    await store.updateStatus(a, () => {});
    expect(proxy.requests.filter(({ isWrite }) => isWrite)).toEqual([]);

    const interfering = (times: number) => async (it) => {
      if (times-- > 0) await direct.update(a, (other) => (other.spec.count += 10));
      return { ...it, metadata: { ...it.metadata, resourceVersion: "" }, spec: { count: it.spec.count + 1 } };
    };
    expect((await store.update(a, interfering(2))).spec.count).toBe(21);
    expect(await failure(() => store.update(a, interfering(2), { retries: 1 }))).toBeInstanceOf(
      ConflictError,
    );
  });

  test("whose reply is lost is reported, and never made twice", async (context) => {
    const { store, proxy, add } = await setUp(context);
    await add("a");
    void proxy.once(({ isWrite }) => isWrite, "lose-reply");
    await context.expect(store.update(a, (it) => it.spec.count++)).rejects.toThrow(UnreachableError);
    context.expect((await store.get(a)).spec.count).toBe(1);
  });

  test("refuses a change that the server would ignore or misplace", async (context) => {
    const { expect } = context;
    const { store, add } = await setUp(context);
    await add("a", "b");
    await expect(store.update(a, (it) => (it.status = { seen: 1 }))).rejects.toThrow(/Use updateStatus/);
    await expect(store.updateStatus(a, (it) => it.spec.count++)).rejects.toThrow(/Use update for/);
    await expect(store.update(a, (it) => (it.metadata.name = "b"))).rejects.toThrow(/cannot be renamed/);
    await expect(store.update(a, () => ({ count: 1 }))).rejects.toThrow(/return a whole object/);
    expect((await store.updateStatus(a, (it) => (it.status.seen = 1))).status).toEqual({ seen: 1 });
  });

  test("by an older program keeps the fields that it does not know, however it is written", async (context) => {
    const { expect } = context;
    const { direct, namespace } = await setUp(context);
    const spec = {
      color: "green",
      extra: "top",
      total: 2n ** 63n - 1n,
      notes: { kept: "1", removed: "2" },
      ports: ["x", "y"].map((name) => ({ name, port: 1, extra: name })),
      steps: ["p", "q", "r"].map((run) => ({ run, extra: run })),
    };
    await direct.create({ metadata: a, spec });
    await direct.updateStatus(a, (it) => (it.status.extra = "status"));

    const old = await open(OldCounter, { namespace, install: true });
    await old.update(a, (it) => it.spec.count++);
    expect((await direct.get(a)).spec).toEqual({ ...spec, count: 1 });
    await old.update(a, ({ metadata }) => ({
      metadata,
      spec: {
        count: 2,
        notes: { kept: "1" },
        ports: [
          { name: "y", port: 2 },
          { name: "z", port: 3 },
        ],
        steps: [{ run: "r" }, { run: "q2" }, { run: "p" }],
      },
    }));
    await old.updateStatus(a, (it) => (it.status = { seen: 2 }));
    const after = await direct.get(a);
    expect(after.status).toEqual({ seen: 2, extra: "status" });
    expect(after.spec).toEqual({
      count: 2,
      extra: "top",
      total: spec.total,
      notes: { kept: "1" },
      ports: [
        { name: "y", port: 2, extra: "y" },
        { name: "z", port: 3 },
      ],
      steps: [
        { run: "r", extra: "r" },
        { run: "q2", extra: "q" },
        { run: "p", extra: "p" },
      ],
    });
  });
});

describe.concurrent("a store", () => {
  test("never guesses a namespace", async (context) => {
    const { expect } = context;
    const { namespace } = await setUp(context);
    const [counters, zones] = await Promise.all([open(Counter), open(Zone)]);
    const labels = { test: namespace };
    for (const place of ["default", namespace])
      await counters.create({ metadata: { ...a, namespace: place, labels } });
    expect(await counters.list({ allNamespaces: true, labelSelector: labels }).toArray()).toHaveLength(2);
    expect(await counters.list({ namespace: "default", labelSelector: labels }).toArray()).toHaveLength(1);
    await zones.create({ metadata: a });
    expect(names(await zones.list().toArray())).toEqual(["a"]);
    for (const call of [
      () => counters.list(),
      () => counters.watch(),
      () => counters.list({ namespace: "" }),
      () => counters.list({ namespace, allNamespaces: true }),
      () => counters.delete(a),
      () => counters.create({ metadata: a }),
      () => zones.delete({ ...a, namespace }),
      () => zones.apply({ metadata: { ...a, namespace } }),
      () => zones.list({ namespace }),
      () => open(Zone, { namespace }),
    ]) {
      expect(await failure(call)).toMatchObject({
        name: "OptionsError",
        problems: [expect.stringMatching(/namespace/)],
      });
    }
  });

  test("reports all that is wrong with a call at once, and sends nothing", async (context) => {
    const { expect } = context;
    const { store, proxy } = await setUp(context);
    const problems = async (call) => (await failure(call)).problems;
    expect(await problems(() => store.list({ pageSize: 0, limit: 1, labelSelector: { a: "b,c" } }))).toEqual([
      "pageSize must be a whole number from 1",
      expect.stringMatching(/^"limit" is not an option/),
      expect.stringMatching(/^labelSelector is not valid/),
    ]);
    expect(await problems(() => store.list({ labelSelector: { a: undefined } }))).toHaveLength(1);
    expect(await problems(() => store.update({ name: "a/status" }, {}, { retries: -1 }))).toHaveLength(3);
    expect(await problems(() => store.create({ kind: "Zone", apiVersion: "v1" }))).toHaveLength(3);
    expect(await problems(() => store.get("a"))).toHaveLength(1);
    expect(await problems(() => open(ConfigMap, { storageGroup: "x", instal: true }))).toHaveLength(3);
    expect(proxy.requests).toEqual([]);
  });

  test("needs rights on its own objects only, and names a right that it lacks", async (context) => {
    const { expect } = context;
    const { namespace } = await setUp(context);
    const [roles, bindings] = await Promise.all([
      open(Role, { namespace }),
      open(RoleBinding, { namespace }),
    ]);
    const verbs = ["create", "get", "update"];
    await roles.create({
      metadata: a,
      rules: [{ apiGroups: [Counter.group], resources: ["counters"], verbs }],
    });
    await bindings.create({
      metadata: a,
      roleRef: { kind: "Role", ...a },
      subjects: [{ kind: "User", name: "app" }],
    });
    const kubeconfig = cluster.plane.kubeconfigFor("app");
    const store = await open(Counter, { kubeconfig, namespace, install: true });
    await expect.poll(() => store.create({ metadata: a })).toBeDefined();
    await store.update(a, (it) => it.spec.count++);
    expect(await cluster.requests({ user: "app", resource: "customresourcedefinitions" })).toEqual([]);

    const error = await failure(() => store.updateStatus(a, (it) => (it.status.seen = 1)));
    expect(error).toBeInstanceOf(ForbiddenError);
    const permission = { user: "app", group: Counter.group };
    expect(error.permission).toEqual({
      ...permission,
      verb: "update",
      resource: "counters/status",
      namespace,
    });
    await expect(mirror(store.watch({ allNamespaces: true })).ended).rejects.toMatchObject({
      permission: { ...permission, verb: "list", resource: "counters", namespace: undefined },
    });
    const installing = await failure(() =>
      open(Zone, { kubeconfig, storageGroup: "other.dev", install: true }),
    );
    expect(installing.message).toMatch(/Cannot install.*cannot get resource "customresourcedefinitions"/s);
  });

  test("installs an imported kind, under a storage group too", async (context) => {
    const Imported = { ...kindInfo(Zone), crd: JSON.stringify(crdOf(Zone)) };
    const store = await open(Imported, { storageGroup: "imported.opless.dev", install: true });
    await store.create({ metadata: { ...a, labels: { a: "b" } }, spec: {} });
    const updated = await store.update(a, (it) => delete it.metadata.labels);
    context.expect(updated.apiVersion).toBe("store.opless.dev/v1");
    context.expect(updated.metadata.labels).toBeUndefined();
    context.expect(await cluster.kubectl("get", "zones.imported.opless.dev", "-o=name")).toContain("/a");
  });

  test("keeps objects in a storage group, and shows them in the public one", async (context) => {
    const { expect } = context;
    const { namespace, direct } = await setUp(context);
    const options = { namespace, storageGroup: "storage.opless.dev" };
    await expect(open(Counter, options)).rejects.toThrow(
      /does not serve Counter in storage.opless.dev\/v1.*install/,
    );
    const [store] = await Promise.all([1, 2].map(() => open(Counter, { ...options, install: true })));
    const { apiVersion, metadata } = await store.create({ metadata: a });
    expect(apiVersion).toBe("store.opless.dev/v1");
    const ownerReferences = [{ apiVersion, kind: "Counter", name: "a", uid: metadata.uid }];
    await store.apply({ apiVersion, metadata: { name: "b", ownerReferences } });
    const b = await store.update({ name: "b" }, (it) => it.spec.count++);
    expect(b).toMatchObject({ apiVersion, metadata: { ownerReferences } });
    expect(await direct.list().toArray()).toEqual([]);
    const stored = await cluster.kube.get(storedIn(options.storageGroup, Counter), b.metadata);
    expect(stored.metadata.ownerReferences[0].apiVersion).toBe("storage.opless.dev/v1");

    const watching = failure(() => mirror(store.watch()).ended);
    await (await open(CustomResourceDefinition)).delete({ name: "counters.storage.opless.dev" });
    expect((await watching).message).toMatch(/does not serve/);
    await expect(store.find(a)).rejects.toThrow(/does not serve/);
  });
});

// Compaction affects the whole cluster, so these run one at a time.
describe("a watcher", () => {
  async function churn({ direct, add }) {
    await add("added");
    await direct.update({ name: "changed" }, (it) => it.spec.count++);
    await Promise.all([direct.delete({ name: "deleted" }), direct.delete({ name: "reborn" })]);
    await add("reborn");
  }
  const start = ["changed", "deleted", "quiet", "reborn"];
  const difference = ["ADDED added", "MODIFIED changed", "DELETED reborn", "ADDED reborn", "DELETED deleted"];

  test.for(["cut off", "compacted away"])(
    "that is %s ends with exactly the server's state",
    async (how, context) => {
      const setup = await setUp(context);
      const { store, direct, proxy, add } = setup;
      await add(...start);
      const errors = [];
      const stop = new AbortController();
      const copy = mirror(
        store.watch({ signal: stop.signal, pageSize: 2, onError: (error) => errors.push(error.code) }),
      );
      await expect.poll(() => copy.seen).toHaveLength(4);
      proxy.partition();
      await churn(setup);
      if (how === "compacted away") await cluster.plane.compact();
      proxy.heal();
      void proxy.once(({ query }) => "continue" in query, { status: 500 });
      await expect.poll(copy.objects).toEqual(await direct.list().toArray());
      await add("later");
      await expect.poll(copy.objects).toEqual(await direct.list().toArray());
      expect(copy.seen.slice(4).sort()).toEqual([...difference, "ADDED later"].sort());
      // A watch that finds the server unreachable lists again, and so may never meet the compaction.
      if (how === "compacted away") expect(errors).not.toEqual([]);
      else expect(errors).not.toContain(410);
      stop.abort();
      await copy.ended;
    },
  );

  test("resumes where another stopped, and catches up if that version has expired", async (context) => {
    const setup = await setUp(context);
    const { store, direct, add } = setup;
    await add(...start);
    const stop = new AbortController();
    const first = store.watch({ signal: stop.signal, onSynced: () => stop.abort() });
    const before = mirror(first);
    await before.ended;
    const [known, { resourceVersion }] = [before.objects(), first];
    await churn(setup);
    const state = await direct.list().toArray();

    const resumed = mirror(store.watch({ resourceVersion }), known);
    await expect.poll(resumed.objects).toEqual(state);
    expect(resumed.seen.sort()).toEqual(difference.toSorted());
    await cluster.plane.compact();
    const told = mirror(store.watch({ resourceVersion, known }), known);
    const untold = mirror(store.watch({ resourceVersion }), known);
    await expect.poll(() => [told.objects(), untold.objects()]).toEqual([state, state]);
    expect(told.seen).toEqual(difference);
    expect(untold.seen[0]).toBe("RESET");
    store.close();
    await Promise.all([resumed.ended, told.ended, untold.ended]);
    await expect(store.get(a)).rejects.toThrow(/is closed/);
  });
});

test("a slow listing outlives its snapshot, and gives each object once", async (context) => {
  const { store, proxy, add } = await setUp(context);
  await add("a", "b", "c");
  const seen = [];
  for await (const object of store.list({ pageSize: 2 }))
    if (seen.push(object) === 1) await cluster.plane.compact();
  expect(names(seen)).toEqual(["a", "b", "c"]);
  expect(proxy.requests.map(({ status }) => status)).toEqual([200, 410, 200]);
});

test("50 writers in 5 processes each add 1 twenty times, and the counter ends at 1,000", async (context) => {
  const { direct, namespace, add } = await setUp(context);
  await add("shared");
  const script = fileURLToPath(new URL("../../support/counter-writers.mjs", import.meta.url));
  const args = [script, cluster.kubeconfig, JSON.stringify(kindInfo(Counter)), namespace];
  const writers = Array.from({ length: 5 }, () => startProcess(process.execPath, args));
  context.onTestFinished(() => Promise.all(writers.map((writer) => writer.stop("SIGKILL"))));
  await Promise.all(writers.map((writer) => writer.waitFor("ready")));
  await add("go");
  const lines = await Promise.all(writers.map((writer) => writer.waitFor("attempts", 170_000)));
  expect((await direct.get({ name: "shared" })).spec.count).toBe(1000);
  expect(lines.reduce((sum, line) => sum + Number(line.split(" ")[1]), 0)).toBeGreaterThan(1000);
  expect(await Promise.all(writers.map(({ exited }) => exited))).toEqual([0, 0, 0, 0, 0]);
}, 180_000);

test("importing opless/store loads neither zod nor the CRD generator", () => {
  const hook =
    "export function load(url, context, next) { if (/zod|yaml|generate/.test(url)) throw Error(url); return next(url, context) }";
  const script = `(await import("node:module")).register(${JSON.stringify(`data:text/javascript,${hook}`)});
    console.log(typeof (await import("opless/store")).openStore);`;
  expect(execFileSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" })).toBe(
    "function\n",
  );
});
