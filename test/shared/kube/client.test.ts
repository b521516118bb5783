import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { proxyCluster } from "../../../infra/testing/fault-proxy.ts";
import { toYaml } from "../../../shared/files/documents.ts";
import { connect } from "../../../shared/kube/client.ts";
import { servedKinds } from "../../../shared/kube/discovery.ts";
import { UnreachableError } from "../../../shared/kube/errors.ts";
import { parseJson, toJson } from "../../../shared/kube/json.ts";
import { fieldEquals } from "../../../shared/kube/selector.ts";
import { watch } from "../../../shared/kube/watch.ts";
import { awkwardObject } from "../../support/awkward-values.ts";
import { useCluster } from "../../support/cluster.ts";

const cluster = useCluster({ apiServerFlags: ["--watch-cache-sizes=configmaps#0"] });

const kindOf = (group: string, kind: string, namespaced = true): any => ({
  group,
  version: "v1",
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});
const ConfigMap = kindOf("", "ConfigMap");
const Role = kindOf("rbac.authorization.k8s.io", "Role");
const ControllerRevision = kindOf("apps", "ControllerRevision");

async function behindProxy({ onTestFinished }) {
  const proxy = await proxyCluster(cluster.operatorKubeconfig);
  const kube = await connect({ kubeconfig: proxy.kubeconfig });
  const namespace = await cluster.namespace();
  const stop = new AbortController();
  onTestFinished(() => (stop.abort(), proxy.close()));
  const named = (name: string) => ({ metadata: { name, namespace } });
  /** Collects the names that a watch reports from now on. */
  async function follow(options = {}) {
    const { resourceVersion } = await cluster.kube.page(ConfigMap, { namespace });
    const names: string[] = [];
    const events = watch(kube, ConfigMap, resourceVersion, { namespace, signal: stop.signal, ...options });
    const ended = (async () => {
      for await (const event of events) if (event.type !== "BOOKMARK") names.push(event.object.metadata.name);
    })().catch((error) => error);
    return { names, ended };
  }
  return { proxy, kube, namespace, named, follow, stop };
}

/** A copy of the operator's kubeconfig with other credentials. */
function kubeconfigWith(
  name: string,
  user: (token: string) => object,
  original = cluster.operatorKubeconfig,
) {
  const config = JSON.parse(readFileSync(original, "utf8"));
  config.users[0].user = user(config.users[0].user.token);
  const kubeconfig = join(cluster.plane.folder, name);
  writeFileSync(kubeconfig, JSON.stringify(config));
  return { kubeconfig };
}

describe.concurrent("requests", () => {
  test("share one TLS connection, refusals included", async ({ expect }) => {
    const kube = await connect({ kubeconfig: cluster.kubeconfig });
    const ports = new Set();
    for (let turn = 0; turn < 5; turn++) {
      await kube.get(ConfigMap, { name: "absent", namespace: "default" });
      const response = await kube.transport.open({ path: "/version" });
      ports.add(response.socket.localPort);
      await response.toArray();
    }
    expect(ports.size).toBe(1);
  });

  test("wait out a plain-text 429 and are sent again", async (context) => {
    const { proxy, kube, named } = await behindProxy(context);
    void proxy.once(() => true, { status: 429 });
    await kube.create(ConfigMap, named("a"));
    context.expect(proxy.requests.map(({ status }) => status)).toEqual([undefined, 201]);
  });

  test("end with the signal's reason, while throttled or unanswered", async (context) => {
    const { proxy, kube, namespace } = await behindProxy(context);
    for (const fault of [{ status: 429, retryAfter: 600 }, "silent"] as const) {
      void proxy.once(() => true, fault);
      const page = kube.page(ConfigMap, { namespace, signal: AbortSignal.timeout(500) });
      await context.expect(page).rejects.toMatchObject({ name: "TimeoutError" });
    }
  });

  test("survive a pooled connection that the server closed, but a create is never sent twice", async (context) => {
    const { proxy, kube, named } = await behindProxy(context);
    await kube.create(ConfigMap, named("a"));
    proxy.cut();
    context.expect(await kube.get(ConfigMap, named("a").metadata)).toBeDefined();
    void proxy.once(() => true, "lose-reply");
    await context.expect(kube.create(ConfigMap, named("b"))).rejects.toThrow(UnreachableError);
    context.expect(proxy.requests.filter(({ body }) => body.includes('"b"'))).toHaveLength(1);
  });

  test("give up on a server that stays silent", async (context) => {
    const { proxy, kube } = await behindProxy(context);
    proxy.rule(() => ({ hold: new Promise(() => {}) }));
    await context
      .expect(kube.transport.json({ path: "/version", silenceMs: 100 }))
      .rejects.toThrow(/no answer/);
  });

  test("follow a token file that is replaced, once the old token is refused", async (context) => {
    const { proxy, namespace } = await behindProxy(context);
    const ServiceAccount = kindOf("", "ServiceAccount");
    async function rotateTo(name: string) {
      await cluster.kube.create(ServiceAccount, { metadata: { name, namespace } });
      const token = await cluster.kubectl("create", "token", name, "-n", namespace);
      writeFileSync(join(cluster.plane.folder, "token"), `${token}\n`);
    }
    await rotateTo("old");
    const kube = await connect(
      kubeconfigWith("token-file", () => ({ tokenFile: "token" }), proxy.kubeconfig),
    );
    const whoAmI = () =>
      kube.create<any>(kindOf("authentication.k8s.io", "SelfSubjectReview", false), { metadata: {} });
    // The server would remember the old token as good for ten seconds, so it must not see it yet.
    void proxy.once(() => true, "drop");
    await whoAmI().catch(() => {});
    await cluster.kube.delete(ServiceAccount, { name: "old", namespace });
    await rotateTo("new");
    context.expect((await whoAmI()).status.userInfo.username).toMatch(/:new$/);
    context.expect(proxy.requests.map(({ status }) => status)).toEqual([undefined, 401, 201]);
  });

  test("take a token from a command, and say so when the command fails", async ({ expect }) => {
    const exec = (script: string) => ({ exec: { command: process.execPath, args: ["-e", script] } });
    const print = (token: string) => exec(`console.log(JSON.stringify({ status: { token: "${token}" } }))`);
    const working = await connect(kubeconfigWith("with-command", print));
    expect(await working.list(Role, { namespace: "kube-system" })).not.toEqual([]);
    const broken = await connect(kubeconfigWith("with-bad-command", () => exec("process.exit(1)")));
    await expect(broken.list(Role)).rejects.toThrow(/Cannot get credentials/);
  });

  test("tell an absent object from a kind that is not served", async ({ expect }) => {
    const ref = { name: "absent", namespace: "default" };
    expect(await cluster.kube.get(ConfigMap, ref)).toBeUndefined();
    for (const group of ["", "no.such.dev"]) {
      await expect(cluster.kube.get(kindOf(group, "Nothing"), ref)).rejects.toMatchObject({
        kindNotServed: true,
      });
    }
    expect(await servedKinds(cluster.kube, "no.such.dev/v1")).toEqual([]);
  });

  test("keep large integers exact, and odd keys beside them", async ({ expect }) => {
    const metadata = { name: "a", namespace: await cluster.namespace() };
    const text =
      '{"__proto__":{"a":1},"b":{"isLosslessNumber":true},"c":[-9007199254740993,0.1],"d":":1234567890123456789"}';
    await cluster.kube.create(ControllerRevision, {
      metadata,
      revision: 2n ** 63n - 1n,
      data: parseJson(text),
    });
    const read = await cluster.kube.get<any>(ControllerRevision, metadata);
    expect(read.revision).toBe(2n ** 63n - 1n);
    expect(toJson(read.data)).toBe(text);
  });

  test("treat an odd name as a name", async ({ expect }) => {
    const namespace = await cluster.namespace();
    for (const name of ["a:b", "a b?c=d#e", "x,y=z\\", "é+&"]) {
      await cluster.kube.create(Role, { metadata: { name, namespace } });
      expect((await cluster.kube.get(Role, { name, namespace }))?.metadata.name).toBe(name);
      const fieldSelector = fieldEquals("metadata.name", name);
      expect(await cluster.kube.list(Role, { namespace, fieldSelector })).toHaveLength(1);
    }
    for (const name of ["", "..", "a/status"]) {
      await expect(cluster.kube.delete(Role, { name, namespace })).rejects.toThrow(/cannot name/);
    }
    expect(await cluster.kube.list(Role, { namespace })).toHaveLength(4);
  });

  test('an apply with resourceVersion "1" creates, and never changes what exists', async ({ expect }) => {
    const metadata = { name: "a", namespace: await cluster.namespace(), resourceVersion: "1" };
    const apply = (value: string) =>
      cluster.kube.apply(ConfigMap, { metadata, data: { value } }, { fieldManager: "test", force: true });
    await apply("first");
    await expect(apply("second")).rejects.toMatchObject({ code: 409 });
    expect(await cluster.kube.get(ConfigMap, metadata)).toMatchObject({ data: { value: "first" } });
  });
});

test("of several files in $KUBECONFIG the first decides, as in kubectl", async (context) => {
  const { proxy } = await behindProxy(context);
  vi.stubEnv("KUBECONFIG", ["/no/such/file", proxy.kubeconfig, cluster.kubeconfig].join(delimiter));
  context.onTestFinished(() => void vi.unstubAllEnvs());
  await (await connect()).list(Role);
  expect(proxy.requests).toMatchObject([{ status: 200 }]);
});

test("a create after a long freeze does not use a connection from before it", async (context) => {
  const { proxy, kube, named } = await behindProxy(context);
  await kube.create(ConfigMap, named("a"));
  vi.setSystemTime(Date.now() + 120_000);
  context.onTestFinished(() => void vi.useRealTimers());
  await kube.create(ConfigMap, named("b"));
  expect(proxy.requests.map(({ connection }) => connection)).toEqual([1, 2]);
});

test("a list of large objects comes in pages of a few, each object once", async (context) => {
  const { proxy, kube, namespace, named } = await behindProxy(context);
  const names = [..."abcdefghijkl"];
  for (const name of names)
    await cluster.kube.create(ConfigMap, { ...named(name), data: { text: "x".repeat(900_000) } });
  const pages: string[][] = [];
  for await (const { items } of kube.pages(ConfigMap, { namespace }))
    pages.push(items.map(({ metadata }) => metadata.name));
  expect(pages).toEqual([names.slice(0, 8), names.slice(8)]);
  expect(proxy.requests.map(({ query }) => query.limit)).toEqual(["500", "63", "8", "5"]);
});

describe("a watch", () => {
  test("delivers each change once across cuts, refusals and silence, and ends on abort", async (context) => {
    const { proxy, named, follow, stop } = await behindProxy(context);
    const { names, ended } = await follow({ renewSeconds: 1 });
    const faults = {
      none() {},
      cut: () => proxy.cut(),
      silence: () => proxy.silence(),
      error: () => (proxy.cut(), proxy.once(() => true, { status: 500 })),
      mute: () => (proxy.cut(), proxy.once(() => true, "silent")),
    };
    for (const [name, fault] of Object.entries(faults)) {
      await fault();
      await cluster.kube.create(ConfigMap, named(name));
      await expect.poll(() => names).toContain(name);
    }
    stop.abort();
    expect(await ended).toBeUndefined();
    expect(names).toEqual(Object.keys(faults));
  });

  test("throws a 410, whether it comes as a status, as an event or from compaction", async (context) => {
    const { proxy, named, follow } = await behindProxy(context);
    for (const fault of [{ status: 410 }, "expired-event"] as const) {
      void proxy.once(() => true, fault);
      expect(await (await follow()).ended).toMatchObject({ code: 410 });
    }
    proxy.partition();
    const { ended } = await follow();
    await cluster.kube.create(ConfigMap, named("a"));
    await cluster.plane.compact();
    proxy.heal();
    expect(await ended).toMatchObject({ code: 410 });
  });
});

test("kubectl reads our YAML back unchanged", () => {
  const values = fc.sample(awkwardObject, { seed: 2, numRuns: 1000 });
  const input = toYaml([{ apiVersion: "a.dev/v1", kind: "A", metadata: { name: "a" }, values }]);
  const args = [`--kubeconfig=${cluster.kubeconfig}`, "label", "--local", "-f", "-", "a=b", "-o", "json"];
  const output = execFileSync(cluster.plane.kubectl, args, { input, encoding: "utf8" });
  expect(parseJson<any>(output).values).toEqual(values);
});
