import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { basicAuth } from "hono/basic-auth";
import { Secret } from "opless/kinds";
import { openStore } from "opless/store";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { catalogApi } from "../../examples/catalog/api.ts";
import { tinyBroker } from "../../examples/catalog/broker.ts";
import { kinds, storageGroup } from "../../examples/catalog/kinds.ts";
import operator from "../../examples/catalog/operator.ts";
import { runChild } from "../../infra/local/child.ts";
import { proxyServer } from "../../infra/testing/fault-proxy.ts";
import { createHandler } from "../../shared/engine/run/handler.ts";
import { toYaml } from "../../shared/files/documents.ts";
import { restrictedKubeconfig } from "../support/account.ts";
import { useCluster } from "../support/cluster.ts";
import { conditionOf, manualOperator, runOperator } from "../support/operator.ts";
import { startProcess } from "../support/process.ts";

const cluster = useCluster({ apiServerFlags: ["--watch-cache=false"] });
const apiVersion = "catalog.example.opless.dev/v1";
const servers = [];
let url: string;
let restricted: Promise<string>;

async function listen({ fetch }) {
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0 });
  servers.push(server);
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

beforeAll(async () => {
  url = await listen(await catalogApi({ kubeconfig: cluster.kubeconfig }));
  restricted = restrictedKubeconfig(cluster, operator);
});
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

const flags = () => [
  "--kubeconfig=/dev/null",
  `--server=${url}`,
  `--cache-dir=${cluster.plane.folder}/catalog`,
];
const kubectl = (...args: string[]) => runChild(cluster.plane.kubectl, [...flags(), ...args]);

function fileOf(object) {
  const path = join(cluster.plane.folder, `${object.kind}-${object.metadata.name}.yaml`);
  writeFileSync(path, toYaml([{ apiVersion, ...object }]));
  return path;
}

describe.concurrent("the catalog's API", () => {
  test.for([
    ["ServiceBroker", { url: "http://127.0.0.1:1" }],
    ["ServiceClass", { brokerName: "a", externalID: "a", description: "a", plans: [] }],
    ["ServiceInstance", { serviceClassName: "a", planName: "a" }],
    ["ServiceInstanceCredential", { instanceName: "a" }],
  ])("lets kubectl create, get, watch and delete a %s", async ([kind, spec], { expect, onTestFinished }) => {
    const scope = kind.includes("Instance") ? ["-n", await cluster.namespace()] : [];
    await kubectl("create", ...scope, "-f", fileOf({ kind, metadata: { name: "a" }, spec }));
    const read = JSON.parse(await kubectl("get", ...scope, kind, "a", "-o", "json"));
    expect(read).toMatchObject({ apiVersion, kind, spec });
    expect(await cluster.kubectl("get", ...scope, `${kind}.${storageGroup}`, "-o", "name")).toContain("/a");

    const watcher = startProcess(cluster.plane.kubectl, [
      ...flags(),
      "get",
      ...scope,
      kind,
      "-w",
      "--output-watch-events",
    ]);
    onTestFinished(() => watcher.stop());
    await watcher.waitFor(/^ADDED +a /);
    await kubectl("label", ...scope, kind, "a", "seen=yes");
    await watcher.waitFor(/^MODIFIED +a /);
    await kubectl("delete", ...scope, kind, "a");
    await watcher.waitFor(/^DELETED +a /);
    await expect(kubectl("get", ...scope, kind, "a")).rejects.toThrow(/\(NotFound\)/);
  });

  test("lets kubectl apply, replace and page, and answers mistakes with a Status", async ({ expect }) => {
    const namespace = await cluster.namespace();
    const file = (name: string, spec = {}, metadata = {}) =>
      fileOf({
        kind: "ServiceInstance",
        metadata: { name, namespace, ...metadata },
        spec: { serviceClassName: "a", planName: "a", ...spec },
      });
    await kubectl("apply", "-f", file("b"));
    await kubectl("apply", "-f", file("b", { planName: "b" }));
    const resourceVersion = await kubectl(
      "apply",
      "--server-side",
      "-f",
      file("c"),
      "-o=jsonpath={.metadata.resourceVersion}",
    );
    await kubectl("replace", "-f", file("c", { planName: "c" }, { resourceVersion }));
    await kubectl("delete", "--dry-run=server", "-f", file("c"));
    expect(
      await kubectl(
        "get",
        "serviceinstances",
        "-n",
        namespace,
        "--chunk-size=1",
        "-o=jsonpath={.items[*].spec.planName}",
      ),
    ).toBe("b c");
    await expect(kubectl("replace", "-f", file("c", {}, { resourceVersion }))).rejects.toThrow(
      /\(Conflict\)/,
    );
    await expect(kubectl("create", "-f", file("c"))).rejects.toThrow(/\(AlreadyExists\)/);
    await expect(kubectl("create", "-f", file("d", { plan: "x" }))).rejects.toThrow(
      /spec.plan: unknown field/,
    );
  });

  test("refuses a request that is malformed, or meant for another host", async ({ expect }) => {
    const send = async (path: string, body: string, type = "application/json") => {
      const request = { method: "POST", body, headers: { "content-type": type } };
      const response = await fetch(`${url}/apis/${apiVersion}/${path}`, request);
      expect(await response.json()).toMatchObject({ kind: "Status", code: response.status });
      return response.status;
    };
    const elsewhere = '{"metadata":{"name":"a","namespace":"kube-system"}}';
    expect(await send("namespaces/default/serviceinstances", elsewhere)).toBe(400);
    expect(await send("servicebrokers", elsewhere)).toBe(400);
    expect(await send("namespaces/default/servicebrokers", "{}")).toBe(404);
    expect(await send("servicebrokers", "{")).toBe(400);
    expect(await send("servicebrokers", "{}", "text/plain")).toBe(415);
    const [response] = await once(get(`${url}/apis`, { headers: { host: "other.example" } }), "response");
    expect(response.resume().statusCode).toBe(403);
  });
});

test("the catalog's API ends a watch from an expired version with a 410", async () => {
  const collection = `${url}/apis/${apiVersion}/serviceinstances`;
  const { metadata } = await (await fetch(collection)).json();
  await cluster.namespace();
  await cluster.plane.compact();
  const response = await fetch(`${collection}?watch=true&resourceVersion=${metadata.resourceVersion}`);
  expect(await response.json()).toMatchObject({ type: "ERROR", object: { kind: "Status", code: 410 } });
});

describe.concurrent("the catalog's reconcilers, under their generated RBAC,", () => {
  let stopOperator;
  beforeAll(async () => {
    await runOperator(cluster, operator, {
      kubeconfig: await restricted,
      onTestFinished: (stop) => (stopOperator = stop),
    });
  });
  afterAll(() => stopOperator());

  /** A broker that wants a login, behind a proxy. Broker, class and namespace share one name. */
  async function setUp({ expect, onTestFinished }) {
    const name = await cluster.namespace();
    const { kubeconfig } = cluster;
    const [brokers, classes, instances, credentials] = await Promise.all(
      kinds.map((kind) =>
        openStore(kind, { kubeconfig, storageGroup, namespace: kind.namespaced ? name : undefined }),
      ),
    );
    const secrets = await openStore(Secret, { kubeconfig, namespace: name });
    const broker = tinyBroker({ delayMs: 1000 });
    broker.services[0].name = name;
    const login = { username: "catalog", password: "sesame" };
    const proxy = await proxyServer(await listen(new Hono().use(basicAuth(login)).route("/", broker.app)));
    onTestFinished(() => proxy.close());
    await secrets.create({ metadata: { name: "login" }, stringData: login });
    await brokers.create({
      metadata: { name },
      spec: { url: proxy.url, authSecret: { namespace: name, name: "login" } },
    });

    const reaches = (store, reason: string, ref = db) =>
      expect
        .poll(async () => {
          const object = await store.get(ref);
          const ready = conditionOf(object);
          return (
            ready?.observedGeneration === object.metadata.generation && `${ready.reason}: ${ready.message}`
          );
        })
        .toMatch(reason);
    const order = (planName: string, parameters?: object) =>
      instances.apply({ metadata: db, spec: { serviceClassName: name, planName, parameters } });
    const bind = (metadata = db) => credentials.create({ metadata, spec: { instanceName: "db" } });
    /** What the broker has carried out, such as "PUT binding 201". */
    const writes = () =>
      proxy.requests
        .filter(({ isWrite }) => isWrite)
        .map(
          ({ method, path, status }) =>
            `${method} ${path.includes("bindings") ? "binding" : "instance"} ${status}`,
        );
    return {
      name,
      brokers,
      classes,
      instances,
      credentials,
      secrets,
      broker,
      proxy,
      reaches,
      order,
      bind,
      writes,
    };
  }
  const db = { name: "db" };

  test("provision asynchronously, bind, and on deletion unbind before they deprovision", async (context) => {
    const { expect } = context;
    const { name, brokers, classes, instances, credentials, secrets, broker, proxy, ...it } =
      await setUp(context);
    await Promise.all([it.bind(), it.order("dedicated", { size: 1 })]);
    await it.reaches(credentials, "Reconciled");
    expect((await classes.get({ name })).spec.plans).toMatchObject([
      { name: "shared" },
      { name: "dedicated" },
    ]);
    const [{ bindings }] = broker.databases.values();
    const [{ password }] = bindings.values();
    expect((await secrets.get(db)).data).toMatchObject({ password: btoa(password), port: btoa("5432") });
    expect(JSON.stringify(await credentials.get(db))).not.toContain(password);

    await brokers.delete({ name });
    await it.reaches(brokers, "InUse", { name });
    // However long unbinding takes, the instance waits for it.
    const isUnbind = ({ method, path }) => method === "DELETE" && path.includes("bindings");
    const gate = new AbortController();
    const unbinding = proxy.once(isUnbind, { hold: once(gate.signal, "abort") });
    const deleting = kubectl("delete", "-n", name, "serviceinstance", "db");
    await Promise.all([unbinding, it.reaches(instances, "Unbinding")]);
    gate.abort();
    await deleting;
    expect(it.writes()).toEqual([
      "PUT instance 202",
      "PUT binding 201",
      "DELETE binding 200",
      "DELETE instance 202",
    ]);
    expect(broker.databases.size).toBe(0);
    await expect
      .poll(() => Promise.all([secrets.find(db), brokers.find({ name }), classes.find({ name })]))
      .toEqual([undefined, undefined, undefined]);
  });

  test("restore a lost Secret, unbind a deleted credential, and keep an instance whose class has gone", async (context) => {
    const { expect } = context;
    const { name, brokers, classes, instances, credentials, secrets, broker, ...it } = await setUp(context);
    await Promise.all([it.bind(), it.order("shared")]);
    await it.reaches(credentials, "Reconciled");
    const { data } = await secrets.get(db);
    await secrets.delete(db);
    await expect.poll(() => secrets.find(db)).toMatchObject({ data });

    broker.services.length = 0;
    await brokers.patch({ name }, { metadata: { annotations: { refresh: "1" } } });
    await expect.poll(() => classes.find({ name })).toBeUndefined();
    await credentials.delete(db);
    await expect.poll(() => credentials.find(db)).toBeUndefined();
    expect(await secrets.find(db)).toBeUndefined();
    expect([...broker.databases.values()].map(({ bindings }) => bindings.size)).toEqual([0]);
    await instances.delete(db);
    await expect.poll(() => broker.databases.size).toBe(0);
  });

  test("bind nothing in a dry run", async (context) => {
    const { name, proxy, ...it } = await setUp(context);
    const binding = proxy.once(({ path }) => path.includes("bindings"), "silent");
    await Promise.all([it.bind(), it.order("shared"), binding]);
    const preview = createHandler({ ...(await manualOperator(cluster, operator, context)), dry: true });
    const { changes } = await preview({ reconciler: "catalog-credential", namespace: name, ...db });
    context.expect(changes).toContainEqual(expect.objectContaining({ title: `Secret ${name}/db` }));
    context.expect(it.writes().filter((write) => write.includes("binding"))).toHaveLength(1);
  });

  test("report what the broker refuses, and go on once the spec is corrected", async (context) => {
    const { instances, broker, ...it } = await setUp(context);
    await it.order("huge");
    await it.reaches(instances, "PlanMissing: Choose one of");
    await it.order("shared", { size: 1000 });
    await it.reaches(instances, /^Rejected: .*No disk is that large/);
    await it.order("dedicated", { size: 1000 });
    await it.reaches(instances, /^OperationFailed: .*No disk is that large/);
    for (const size of [10, 20]) {
      await it.order("dedicated", { size });
      await it.reaches(instances, "Reconciled");
      context.expect([...broker.databases.values()]).toMatchObject([{ order: { parameters: { size } } }]);
    }
  });

  test("change a plan only if the broker says that the present one may be left", async (context) => {
    const { expect } = context;
    const { name, brokers, classes, instances, broker, ...it } = await setUp(context);
    const [service] = broker.services;
    const offer = async (
      plan_updateable: boolean | undefined,
      onShared: boolean | undefined,
      expected: boolean[],
    ) => {
      const [shared, dedicated] = service.plans;
      Object.assign(service, {
        plan_updateable,
        plans: [{ ...shared, plan_updateable: onShared }, dedicated],
      });
      await brokers.patch({ name }, { metadata: { annotations: { refresh: String(expected) } } });
      await expect
        .poll(async () => (await classes.find({ name }))?.spec.plans.map(({ updatable }) => updatable))
        .toEqual(expected);
    };
    await offer(undefined, undefined, [false, false]);
    await it.order("shared");
    await it.reaches(instances, "Reconciled");
    await it.order("dedicated");
    await it.reaches(instances, /^PlanNotUpdatable: .*the plan shared/);
    expect(it.writes()).toEqual(["PUT instance 201"]);

    await offer(undefined, true, [true, false]);
    await it.reaches(instances, "Reconciled");
    expect([...broker.databases.values()]).toMatchObject([{ order: { plan_id: "dedicated-plan" } }]);
    await it.order("shared");
    await it.reaches(instances, /^PlanNotUpdatable: .*the plan dedicated/);
  });

  test("leak nothing at a broker that never answers a provisioning or a binding", async (context) => {
    const { expect } = context;
    const { instances, credentials, broker, proxy, ...it } = await setUp(context);
    proxy.rule(({ method }) => (method === "PUT" ? "lose-reply" : undefined));
    await it.order("shared");
    await expect.poll(() => broker.databases.size).toBe(1);
    await instances.delete(db);
    await expect.poll(() => instances.find(db)).toBeUndefined();
    expect(broker.databases.size).toBe(0);

    proxy.heal();
    proxy.rule(({ method, path }) =>
      method === "PUT" && path.includes("bindings") ? "lose-reply" : undefined,
    );
    await Promise.all([it.bind(), it.order("shared")]);
    const bindings = () => [...broker.databases.values()].map((database) => database.bindings.size);
    await expect.poll(bindings).toEqual([1]);
    await credentials.delete(db);
    await expect.poll(() => credentials.find(db)).toBeUndefined();
    expect(bindings()).toEqual([0]);
  });
});
