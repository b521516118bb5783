import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type Context, external, reconciler, TerminalError } from "opless";
import { ConfigMap, Event, Secret, ServiceAccount } from "opless/kinds";
import { beforeAll, describe, vi } from "vitest";
import { startHttp } from "../../../functions/reconcile/server.ts";
import { installCrds } from "../../../shared/crd/install.ts";
import { createHandler } from "../../../shared/engine/run/handler.ts";
import { toEvent } from "../../../shared/events/cloudevent.ts";
import { httpSink } from "../../../shared/events/http-sink.ts";
import type { Hint } from "../../../shared/events/trigger.ts";
import { hexDigest } from "../../../shared/record/hash.ts";
import { readRecord } from "../../../shared/record/record.ts";
import { listen } from "../../../shared/telemetry/health.ts";
import { startTracing } from "../../../shared/telemetry/tracing.ts";
import { isWrite, useCluster } from "../../support/cluster.ts";
import { eventually } from "../../support/operator.ts";
import { type Stage, stagedOn } from "../../support/stage.ts";
import { configMap, setThing, Thing, thingReconciler } from "../../support/thing.ts";

// What somebody can do who may edit one primary, or send the operator an event, and nothing else.

const cluster = useCluster();
const staged = stagedOn(cluster);
beforeAll(() => installCrds(cluster.kube, [Thing]));

const recordOf = (thing: any) => readRecord({ name: "thing", ownStatus: true }, thing);

async function setRecord(t: Stage, fields: object, name = "it") {
  const thing = await t.get(Thing, name);
  const opless = { thing: JSON.stringify({ ...recordOf(thing).record, ...fields }) };
  return t.edit(Thing, name, { status: { opless } }, { subresource: "status" });
}

/** A victim primary with one of everything, strangers' objects, and a second primary whose editor covets them. */
async function victims(t: Stage) {
  const buckets = new Set<string>();
  const bucket = external({
    name: "bucket",
    id: (name: string) => name,
    read: async (name) => buckets.has(name) || undefined,
    create: async (name) => void buckets.add(name),
    delete: async (name) => buckets.delete(name),
  });
  const operator = thingReconciler(
    async ({ map, patch, store }, ctx) => {
      if (map) await ctx.apply(ConfigMap, configMap(map, { by: "the operator" }));
      if (patch) await ctx.patch(ConfigMap, { name: "shared" }, { data: { [patch]: "on" } });
      if (store) await ctx.external(bucket, store);
    },
    { owns: [ConfigMap], patches: [ConfigMap], externals: [bucket], stateNamespace: t.namespace },
  );
  const manual = await t.manual(operator, { namespace: undefined });
  const elsewhere = await cluster.namespace();
  const foreign = await t.create(ConfigMap, "foreign", { data: { by: "a stranger" } });
  await t.create(ConfigMap, "shared");
  await t.create(Thing, "victim", { spec: { map: "victims", patch: "victim", store: "victims" } });
  await t.create(Thing, "it", { spec: { map: "own", store: "own" } });
  for (const name of ["victim", "it"]) await manual.invoke(t.ref(name));
  const claim = `opless-${hexDigest("bucket", "victims")}`;
  const prey = [
    [ConfigMap, foreign],
    [ConfigMap, await t.get(ConfigMap, "victims")],
    [ConfigMap, await t.get(ConfigMap, "shared")],
    [Secret, await t.get(Secret, claim)],
    [ServiceAccount, await t.create(ServiceAccount, "undeclared")],
    [ConfigMap, await t.create(ConfigMap, "far", { metadata: { namespace: elsewhere } })],
  ] as const;
  const items = prey.map(([{ kind }, { metadata }]) => ({
    id: `${kind}/${metadata.namespace}/${metadata.name}`,
    uid: metadata.uid as string,
    at: metadata.resourceVersion as string,
    stamp: "another",
  }));
  const since = await cluster.mark();

  async function expectUnharmed() {
    for (const [kind, object] of prey) t.expect(await t.kube.get(kind, object.metadata)).toEqual(object);
    const names = prey.map(([, { metadata }]) => metadata.name);
    const landed = (await t.requests(since)).filter((each) => isWrite(each) && each.code! < 300);
    t.expect(landed.filter(({ name }) => names.includes(name))).toEqual([]);
    t.expect(buckets).toContain("victims");
  }
  return { ...manual, operator, items, ids: items.map(({ id }) => id), expectUnharmed };
}

describe.concurrent("the editor of a primary", () => {
  staged("cannot have anything deleted by listing it in the record, the intents or an event", async (t) => {
    const { items, ids, handle, expectUnharmed } = await victims(t);
    const { group, version, kind, plural, namespaced } = ServiceAccount;
    const kinds = { ServiceAccount: { group, version, kind, plural, namespaced } };
    const places = ids.map((id) => id.replace(/\/.*/, "//"));
    const intents = JSON.stringify({ places, patch: ids, external: ids, kinds });
    const typed = [undefined, "patch", "external"].flatMap((type) =>
      items.map((item) => ({ ...item, type })),
    );

    async function forgeAndRun(hinted: boolean) {
      await t.edit(Thing, "it", { metadata: { annotations: { "intents.opless.dev/thing": intents } } });
      const { digest } = recordOf(await setRecord(t, { items: typed, kinds }));
      const hint = hinted ? { record: digest, differs: ids } : undefined;
      return (await handle({ reconciler: "thing", ...t.ref("it"), hint })).outcome;
    }
    t.expect([await forgeAndRun(true), await forgeAndRun(false)]).toEqual(["ready", "ready"]);
    await t.remove(Thing, "it");
    t.expect(await forgeAndRun(true)).toBe("finalized");
    await expectUnharmed();
  });

  for (const fingerprint of [undefined, "", "-", "made-up"]) {
    staged(
      `cannot take an object over with a record whose fingerprint is ${JSON.stringify(fingerprint)}`,
      async (t) => {
        const { items, operator, invoke, expectUnharmed } = await victims(t);
        const forge = async (map: string) => {
          await t.edit(Thing, "it", { spec: { map } });
          await setRecord(t, { items: items.map((item) => ({ ...item, fingerprint })) });
        };
        await forge("foreign");
        t.expect((await invoke(t.ref("it"))).reason).toBe("NotOwned");
        await forge("victims");
        await t.run(operator);
        await t.reaches(Thing, "it", "NotOwned");
        await expectUnharmed();
      },
    );
  }

  staged("cannot take one over with a made-up event on top, as anybody may post those", async (t) => {
    const { items, expectUnharmed, ...parts } = await victims(t);
    const place = { host: "127.0.0.1", leaseNamespace: t.namespace };
    const server = await startHttp({ ...parts, ...place, declarations: [], resync: async () => {} });
    const sink = httpSink(`http://127.0.0.1:${server.port}`);
    t.onTestFinished(() => server.stop(0).finally(sink.close));
    await t.edit(Thing, "it", { spec: { map: "foreign" } });
    const forged = await setRecord(t, { items: items.map((item) => ({ ...item, fingerprint: "made-up" })) });
    const hint: Hint = { record: recordOf(forged).digest, differs: [] };
    await sink.send({ reconciler: "thing", ...t.ref("it"), hint });
    await t.reaches(Thing, "it", "NotOwned");
    await expectUnharmed();
  });

  staged(
    "cannot get another's external resource by naming it, or by copying the other's record",
    async (t) => {
      const { invoke, expectUnharmed } = await victims(t);
      const [victim, { metadata }] = [await t.get(Thing, "victim"), await t.get(Thing, "it")];
      await t.edit(Thing, "it", {
        metadata: { annotations: victim.metadata.annotations },
        spec: victim.spec,
      });
      await t.edit(Thing, "it", { spec: { map: null, patch: null } });
      await setRecord(t, { ...recordOf(victim).record, uid: metadata.uid });
      t.expect((await invoke(t.ref("it"))).reason).toBe("NotOwned");
      await t.remove(Thing, "it");
      t.expect((await invoke(t.ref("it"))).outcome).toBe("finalized");
      await expectUnharmed();
    },
  );

  const absurd = {
    "a scope of 200,000 parts": (id: string) => ({ seen: "", items: [{ id, scope: "/".repeat(200_000) }] }),
    "an input with 200,000 fields": (id: string) => ({
      state: "held",
      inputs: [{ id, version: "", fields: Array(200_000).fill("a") }],
    }),
    "a failure that began before time": () => ({ state: "failed", failedSince: -1e300 }),
    "100 ids of 1,000 characters": (id: string) => ({
      items: [...Array(100).keys()].map((i) => ({ id: id + String(i).repeat(1000), fingerprint: "x" })),
    }),
  };
  for (const [what, fields] of Object.entries(absurd)) {
    staged(`holds up nobody with ${what} in the record`, async (t) => {
      const operator = thingReconciler(async ({ fails }, ctx) => {
        if (fails) throw new Error("It always fails.");
        ctx.status({ value: (await ctx.get(ConfigMap, { name: "input" }))?.data?.value });
      });
      await t.create(ConfigMap, "input", { data: { value: "old" } });
      const { runs, problems } = await t.run(operator);
      await Promise.all([
        setThing(t, { fails: true }, "ReconcileError"),
        setThing(t, {}, undefined, "other"),
      ]);
      await setRecord(t, fields(`ConfigMap/${t.namespace}/input`));
      await t.quiet();
      await t.edit(ConfigMap, "input", { data: { value: "new" } });
      await t.has(Thing, "other", { status: { value: "new" } });
      t.expect(problems()).toEqual([]);
      t.expect(runs.length).toBeLessThan(20);
      for (const { trigger } of runs) t.expect(JSON.stringify(toEvent(trigger)).length).toBeLessThan(65_536);
    });
  }

  staged("holds up nobody with a spec that is nested 9,000 deep", async (t) => {
    const reader = reconciler({
      name: "reader",
      for: ServiceAccount,
      reads: [Thing],
      owns: [ConfigMap],
      async reconcile({ metadata: { name } }, ctx) {
        const thing = await ctx.get(Thing, { name });
        await ctx.apply(ConfigMap, { data: { value: String(thing?.spec.value) } });
      },
    });
    const { problems } = await t.run([thingReconciler(() => {}), reader]);
    for (const name of ["deep", "other"]) await t.create(ServiceAccount, name);
    await t.has(ConfigMap, "deep");
    const file = join(cluster.plane.folder, "deep.json");
    const head = JSON.stringify({ apiVersion: "test.opless.dev/v1", kind: "Thing", metadata: t.ref("deep") });
    const spec = `{"large":9007199254740993,"deep":${"[".repeat(9000)}${"]".repeat(9000)}}`;
    writeFileSync(file, `${head.slice(0, -1)},"spec":${spec}}`);
    await cluster.kubectl(
      "create",
      "--raw",
      `/apis/test.opless.dev/v1/namespaces/${t.namespace}/things`,
      "-f",
      file,
    );
    await setThing(t, { value: "new" }, undefined, "other");
    await t.has(ConfigMap, "other", { data: { value: "new" } });
    await t.reaches(Thing, "deep", "InvalidSpec");
    t.expect(problems()).toEqual([]);
  });
});

staged("a made-up event causes no write, whatever it names or claims", async (t) => {
  const { ids, handle, expectUnharmed } = await victims(t);
  const since = await cluster.mark();
  const { digest } = recordOf(await t.get(Thing, "victim"));
  const differs = [
    ...ids,
    "",
    "ConfigMap/../..",
    "constructor//x",
    `ConfigMap/${t.namespace}/victims/Secret:a:b`,
  ];
  const hints = [
    undefined,
    { differs: [] },
    { record: digest, differs },
    { record: "x", differs, contested: true },
  ];
  for (const name of ["victim", "it", "absent", "victim?x=y", "victim#", " ", "\0"]) {
    for (const hint of hints) {
      const { changes } = await handle({ reconciler: "thing", ...t.ref(name), cause: "deleted", hint });
      t.expect(changes).toEqual([]);
    }
  }
  t.expect((await t.requests(since)).filter(isWrite)).toEqual([]);
  await expectUnharmed();
});

staged(
  "a Secret's value reaches no log, Event, status, plan or trace, however a run spills it",
  async (t) => {
    const planted = 'hunter2 "planted"/+value';
    const vault = external({
      name: "vault",
      id: ({ key }: { key: string }) => key,
      read: async () => undefined,
      create: async ({ key }) => Promise.reject(new Error(`Access denied for ${key}`)),
      delete: async () => {},
    });
    const spills: Record<string, (value: string, ctx: Context) => unknown> = {
      error: (value) => Promise.reject(new Error(`Cannot log in with ${value}`, { cause: new Error(value) })),
      terminal: (value) => Promise.reject(new TerminalError(JSON.stringify({ value }))),
      reason: (value) => Promise.reject(new TerminalError("Refused.", { reason: value })),
      wait: (value, ctx) => ctx.wait("Waiting", `https://db.example/?p=${encodeURIComponent(value)}`),
      condition: (value, ctx) => ctx.condition("Known", true, { message: btoa(value) }),
      event: (value, ctx) => ctx.event("Seen", value),
      log(value, ctx) {
        ctx.log.child({ value }).info({ list: [value], [value]: 1, err: new Error(value) }, "%s", value);
        ctx.log.info({
          bytes: Buffer.from(value),
          url: new URL(`https://me:${encodeURIComponent(value)}@db.example`),
        });
      },
      copy: (value, ctx) => ctx.apply(Secret, { stringData: { value } }),
      inline: (value, ctx) => ctx.apply(ConfigMap, { data: { dsn: `me:${value}@db` } }),
      refused: (value, ctx) => ctx.apply(ConfigMap, { metadata: { labels: { value } } }),
      patch: (value, ctx) => ctx.patch(Secret, { name: "theirs" }, { stringData: { value } }),
      external: (value, ctx) => ctx.external(vault, { key: value }),
      action: (value, ctx) => ctx.action(value, () => {}),
      scope: (value, ctx) => ctx.scope("part", () => Promise.reject(value)),
    };
    const operator = thingReconciler(
      async (_spec, ctx, { metadata }) =>
        spills[metadata.name]!(atob((await ctx.get(Secret, { name: "source" }))!.data!.value!), ctx),
      { patches: [Secret], externals: [vault], stateNamespace: t.namespace },
    );
    const traces: string[] = [];
    const collector = createServer(async (request, response) => {
      traces.push(await text(request));
      response.end("{}");
    }).unref();
    vi.stubEnv(
      "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
      `http://127.0.0.1:${await listen(collector, "127.0.0.1", 0)}`,
    );
    const tracing = startTracing("test");
    const { handle, logs, runs, ...parts } = await t.manual(operator);
    await t.create(Secret, "source", { stringData: { value: planted } });
    await t.create(Secret, "theirs");
    for (const name of Object.keys(spills)) {
      await t.create(Thing, name, { spec: {} });
      await createHandler({ ...parts, dry: true })({ reconciler: "thing", ...t.ref(name) });
      await tracing.handler(handle)({ reconciler: "thing", ...t.ref(name) });
    }
    await tracing.flush();
    await eventually(() => t.expect(traces.join()).toContain("reconcile thing"));

    const list = (kind: any) => t.kube.list(kind, { namespace: t.namespace });
    const outputs = { logs, runs, traces, events: await list(Event), things: await list(Thing) };
    for (const [name, output] of Object.entries(outputs)) {
      const shown = JSON.stringify(output, null, 1);
      if (name !== "traces") t.expect(shown, name).toContain("***");
      const spilt = shown.split("\n").filter((line) => /hunter2|aHVudGVyMi/.test(line));
      t.expect.soft(spilt, name).toEqual([]);
    }
  },
);
