import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type CustomKind, kind, z } from "opless";
import { ConfigMap, Secret, Service, StatefulSet, ValidatingWebhookConfiguration } from "opless/kinds";
import { describe, expect, onTestFinished, test } from "vitest";
import { SearchCluster, SearchClusterV1alpha1 } from "../../examples/search/kinds.ts";
import previousSearch from "../../examples/search/previous.ts";
import virtualClusters, { ClusterVersion, VirtualCluster } from "../../examples/virtualcluster/operator.ts";
import { createCertificate, sharedCertificate } from "../../functions/webhook/certificate.ts";
import { webhookLambda } from "../../functions/webhook/lambda.ts";
import { startWebhook } from "../../functions/webhook/server.ts";
import type { Permission } from "../../shared/api/reconciler.ts";
import { hookPermissions, installAdmission, registrationPermissions } from "../../shared/crd/admission.ts";
import { crdOf } from "../../shared/crd/generate.ts";
import { getCrd, installCrds } from "../../shared/crd/install.ts";
import { migrate } from "../../shared/crd/migrate.ts";
import { toYaml } from "../../shared/files/documents.ts";
import type { Kind } from "../../shared/kube/object.ts";
import { createLogger } from "../../shared/telemetry/log.ts";
import { restrictedKubeconfig } from "../support/account.ts";
import { useCluster } from "../support/cluster.ts";
import { interruptMigration } from "../support/migration.ts";
import { eventually, reaches } from "../support/operator.ts";
import { ready, runOpless, startOpless } from "../support/process.ts";

const cluster = useCluster({ audit: false });
const log = createLogger("silent");
const example = (path: string) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));
const opless = (...args: string[]) => runOpless([...args, "--kubeconfig", cluster.kubeconfig]);

/** An account with only the permissions that are derived from these reconcilers and kinds. */
function accountFor(reconcilers: unknown, ...kinds: CustomKind[]) {
  const also = [...hookPermissions(kinds), ...registrationPermissions(kinds)] as Permission[];
  return restrictedKubeconfig(cluster, reconcilers, { also });
}

async function run(file: string, kubeconfig = cluster.operatorKubeconfig) {
  const operator = startOpless(["run", example(file), "--kubeconfig", kubeconfig]);
  onTestFinished(() => operator.stop());
  await operator.waitFor(ready);
  return operator;
}

test("200 objects move to a new version while a client reads and writes, and nothing is lost", async () => {
  const { kube } = cluster;
  const namespace = await cluster.namespace();
  const crd = "searchclusters.example.opless.dev";
  await opless("install", example("search/previous.ts"), "--max-desc-len", "0");
  const account = accountFor(previousSearch, SearchCluster);
  const previous = await run("search/previous.ts");
  const specs = Array.from({ length: 200 }, (_, index) => ({
    version: "2.0.0",
    nodeCount: 1 + (index % 5),
    podTemplate: { metadata: { labels: { index: `${index}` } }, spec: { nodeName: "n" } },
  }));
  const refOf = (index: number) => ({ name: `s${String(index).padStart(3, "0")}`, namespace });
  const write = (index: number) =>
    kube.apply(
      SearchClusterV1alpha1,
      { metadata: refOf(index), spec: specs[index] },
      { fieldManager: "client" },
    );
  const settled = (version: Kind) =>
    eventually(async () => {
      const objects: any[] = await kube.list(version, { namespace });
      expect(
        objects.filter(({ metadata, status }) => status?.observedGeneration === metadata.generation),
      ).toHaveLength(200);
      expect(objects.filter(({ status }) => status.conditions[0].status !== "True")).toEqual([]);
      return objects;
    }, 120_000);
  const dependents = async () => {
    const lists = await Promise.all(
      [Service, StatefulSet].map((type: Kind) => kube.list(type, { namespace, metadataOnly: true })),
    );
    return lists
      .flat()
      .map(({ metadata: { uid, ownerReferences } }) => ({ uid, owner: ownerReferences?.[0]?.apiVersion }));
  };
  await Promise.all(specs.map((_, index) => write(index)));
  await settled(SearchClusterV1alpha1);
  const before = await dependents();

  const client = { running: true, requests: 0, failures: [] as unknown[] };
  const traffic = (async () => {
    // It keeps to the first 20, so that only the migration can have rewritten the others' specs.
    for (let turn = 0; client.running; turn++, await sleep(50)) {
      const index = turn % 20;
      specs[index]!.nodeCount++;
      try {
        await write(index);
        expect((await kube.get(SearchClusterV1alpha1, refOf(index)))?.spec).toEqual(specs[index]);
        client.requests += 2;
      } catch (error) {
        client.failures.push(error);
      }
    }
  })();
  onTestFinished(() => void (client.running = false));

  expect((await opless("install", example("search/operator.ts"))).stdout).toContain(`${crd} deferred`);
  expect(await opless("crd", "migrate", example("search/operator.ts"))).toMatchObject({ code: 1 });
  await previous.stop();
  const current = await run("search/operator.ts", await account);

  await interruptMigration(kube, SearchCluster, 50);
  expect((await getCrd(kube, crd))?.status?.storedVersions).toEqual(["v1alpha1", "v1beta1"]);
  expect((await opless("crd", "migrate", example("search/operator.ts"))).stdout).toContain(
    "resumed, 150 objects",
  );
  expect((await getCrd(kube, crd))?.status?.storedVersions).toEqual(["v1beta1"]);

  client.running = false;
  await traffic;
  expect(client.failures).toEqual([]);
  expect(client.requests).toBeGreaterThan(20);
  expect((await settled(SearchClusterV1alpha1)).map(({ spec }) => spec)).toEqual(specs);
  // The garbage collector cannot follow a reference to a version that is no longer served.
  const moved = before.map(({ uid }) => ({ uid, owner: "example.opless.dev/v1beta1" }));
  await eventually(async () => expect(await dependents()).toEqual(moved), 120_000);
  expect(before).toHaveLength(400);

  // With the webhook gone, an object that was still stored as v1alpha1 could not be read.
  await current.stop();
  for (const [index, { version, nodeCount: count, podTemplate }] of specs.entries()) {
    const { spec, status } = (await kube.get(SearchCluster, refOf(index)))!;
    expect([spec, status?.service]).toEqual([{ version, nodes: { count, podTemplate } }, refOf(index).name]);
  }
}, 300_000);

test("a ClusterVersion makes a control plane, and cannot change or go while a VirtualCluster uses it", async () => {
  const { kube } = cluster;
  expect(Buffer.byteLength(toYaml([crdOf(ClusterVersion, { maxDescLen: 0 })]))).toBeLessThan(500_000);
  expect(await opless("install", example("virtualcluster/operator.ts"))).toMatchObject({ code: 0 });
  await run("virtualcluster/operator.ts", await accountFor(virtualClusters, ClusterVersion, VirtualCluster));
  await cluster.kubectl("create", "-f", example("virtualcluster/sample.yaml"));
  const tenant = { name: "team-a", namespace: "default" };
  const namespace = await eventually(
    async () => (await kube.get(VirtualCluster, tenant))!.status!.clusterNamespace!,
  );
  for (const name of ["etcd", "apiserver", "controllermanager"]) {
    const { metadata, spec } = await eventually(async () => {
      const found = await kube.get(StatefulSet, { name, namespace });
      expect(found).toBeDefined();
      return found!;
    });
    expect(spec.template.metadata?.labels).toEqual({ component: name });
    const counts = {
      replicas: 1,
      readyReplicas: 1,
      availableReplicas: 1,
      updatedReplicas: 1,
      currentReplicas: 1,
    };
    await kube.patch(
      StatefulSet,
      metadata,
      { status: { ...counts, observedGeneration: 1 } },
      { subresource: "status" },
    );
  }
  await reaches(cluster, VirtualCluster, tenant);

  const version = { name: "v1-34" };
  const change = (dryRun = false) =>
    kube.patch(ClusterVersion, version, { spec: { etcd: { service: null } } }, { dryRun });
  await eventually(() => expect(change(true)).rejects.toThrow("VirtualCluster default/team-a uses it"));
  await expect(kube.delete(ClusterVersion, version)).rejects.toThrow("VirtualCluster default/team-a uses it");
  await kube.patch(ClusterVersion, version, { metadata: { labels: { still: "allowed" } } });
  await kube.patch(VirtualCluster, tenant, { spec: { clusterVersionName: "other" } });
  await reaches(cluster, VirtualCluster, tenant, "NoClusterVersion");
  await change();
  await kube.delete(ClusterVersion, version);
  expect(await kube.get(ClusterVersion, version)).toBeUndefined();
}, 180_000);

describe("hooks", () => {
  const common = { group: "hooks.example.com", kind: "Volume", scope: "Cluster" } as const;
  const Old = kind({
    ...common,
    version: "v1",
    spec: z.object({ bytes: z.int64(), tier: z.string(), copies: z.int().default(1) }),
  });
  const Volume = kind({
    ...common,
    version: "v2",
    spec: z.object({ size: z.object({ bytes: z.int64() }), tier: z.string(), copies: z.int().default(1) }),
    admission: {
      default({ spec }) {
        spec.tier ??= "standard";
      },
      async validate({ spec }, { old, warn, get }) {
        if (spec.tier === "tape") warn("tape is slow");
        if (spec.tier === "nosy") await get(ConfigMap, { name: "a", namespace: "default" });
        return old && spec.size.bytes < old.spec.size.bytes ? "a volume cannot shrink" : undefined;
      },
    },
  }).withVersion(Old, {
    toHub: ({ spec: { bytes, ...spec } }) => ({ spec: { ...spec, size: { bytes } } }),
    fromHub: ({ spec: { size, ...spec } }) => ({ spec: { ...spec, bytes: size.bytes } }),
  });

  test("default and validate in any version, keep an int64 exact, and let two versions apply", async () => {
    const { kube } = cluster;
    await installCrds(kube, [Volume]);
    const server = await startWebhook({ kinds: [Volume], kube, log });
    onTestFinished(server.close);
    const [metadata, bytes] = [{ name: "data" }, 2n ** 60n + 1n];
    const created = await eventually(() => kube.create(Old, { metadata, spec: { bytes } }));
    expect(created.spec).toEqual({ bytes, tier: "standard", copies: 1 });
    const edit = (spec: object) => kube.patch(Old, metadata, { spec }, { dryRun: true });
    await eventually(() => expect(edit({ bytes: bytes - 1n })).rejects.toThrow("a volume cannot shrink"));
    await expect(edit({ tier: "nosy" })).rejects.toThrow("Add that kind to admission.reads");

    // Dropping a field makes the API server convert parts of the object, which lack required fields.
    const apply = (version: Kind, spec: object): Promise<any> =>
      kube.apply(version, { metadata: { name: "shared" }, spec }, { fieldManager: "owner" });
    await apply(Old, { bytes: 1, tier: "ssd", copies: 3 });
    await kube.patch(Old, { name: "shared" }, { metadata: { labels: { by: "another" } } });
    await apply(Volume, { size: { bytes: 1 }, tier: "ssd", copies: 2 });
    expect((await apply(Volume, { size: { bytes: 2 }, tier: "ssd" })).spec).toEqual({
      size: { bytes: 2 },
      tier: "ssd",
      copies: 1,
    });
    expect((await apply(Old, { bytes: 3, tier: "ssd" })).spec).toEqual({ bytes: 3, tier: "ssd", copies: 1 });
  });

  test("are not taken over by a local run once they are deployed, and go when the kind drops them", async () => {
    const { kube } = cluster;
    const settings = { ...common, kind: "Guarded", version: "v1", spec: z.object({}) };
    const Guarded = kind({ ...settings, admission: { validate: () => undefined } });
    const address = { service: { namespace: "ops", name: "hooks" } };
    await installAdmission(kube, [Guarded], address);
    await expect(startWebhook({ kinds: [Guarded], kube, log })).rejects.toThrow("at the Service ops/hooks");
    await installAdmission(kube, [kind(settings)]);
    expect(
      await kube.get(ValidatingWebhookConfiguration, { name: "guardeds.hooks.example.com" }),
    ).toBeUndefined();
  });

  const hooked = (name: string) =>
    kind({ ...common, kind: name, version: "v1", spec: z.object({}), admission: { validate: () => "No." } });
  const addressOf = async (name: string) =>
    (await cluster.kube.get(ValidatingWebhookConfiguration, { name: `${name}.hooks.example.com` }))
      ?.webhooks?.[0]?.clientConfig;
  const operatorFile = (name: string) => {
    const file = join(cluster.plane.folder, `${name}.ts`);
    const source = `import { kind, reconciler, z } from "opless";
      const Hooked = kind({ ...${JSON.stringify(common)}, kind: "${name}", version: "v1", spec: z.object({}), admission: { validate() {} } });
      export default reconciler({ name: "hooked", for: Hooked, reconcile() {} });`;
    writeFileSync(file, source);
    return file;
  };

  test("take a chunked review at their secret path, which opless install keeps", async () => {
    const server = await startWebhook({ kinds: [hooked("Door")], kube: cluster.kube, log });
    onTestFinished(server.close);
    const { url, caBundle } = (await addressOf("doors"))!;
    const object = { apiVersion: "hooks.example.com/v1", kind: "Door", metadata: {}, spec: {} };
    const sending = request(url!, { method: "POST", ca: atob(caBundle!) });
    sending.write(
      JSON.stringify({
        apiVersion: "v1",
        kind: "Review",
        request: { uid: "u", operation: "CREATE", object },
      }),
    );
    const [answer] = await once(sending.end(), "response");
    expect(await json(answer)).toMatchObject({ response: { allowed: false } });

    const install = (address: string) => opless("install", operatorFile("Door"), "--webhook-url", address);
    expect(await install(`https://127.0.0.1:${server.port}/`)).toMatchObject({ code: 0 });
    expect((await addressOf("doors"))?.url).toBe(url);
    expect((await install("https://abc.lambda-url.eu-west-1.on.aws/")).stderr).toContain(
      "lacks its secret path",
    );
  });

  test("are deleted by opless release once their Service has gone, or if they are at a URL", async () => {
    const { kube } = cluster;
    const [Latch, file] = [hooked("Latch"), operatorFile("Latch")];
    const service = { namespace: await cluster.namespace(), name: "hooks" };
    await kube.create(Service, { metadata: service, spec: { ports: [{ port: 443 }] } });
    await installAdmission(kube, [Latch], { service });
    await opless("release", file);
    await kube.delete(Service, service);
    expect((await opless("release", file, "--dry-run")).stderr).toContain("Would delete Validating");
    expect(await addressOf("latches")).toBeDefined();
    await opless("release", file);
    expect(await addressOf("latches")).toBeUndefined();
    await installAdmission(kube, [Latch], { url: "https://127.0.0.1:1/secret" });
    await opless("release", file);
    expect(await addressOf("latches")).toBeUndefined();
  });

  test("answer on Lambda, with warnings, and refuse strangers and what is not a review", async () => {
    const handler = webhookLambda({ kinds: [Volume], log, kube: () => cluster.kube }, "secret");
    const post = (path: string, body: string, prefix = "/secret") =>
      handler({
        version: "2.0",
        rawPath: prefix + path,
        rawQueryString: "",
        headers: {},
        body,
        requestContext: { domainName: "localhost", http: { method: "POST" } },
      } as never);
    const review = async (path: string, request: object) =>
      JSON.parse(
        (
          await post(
            path,
            JSON.stringify({ apiVersion: "v1", kind: "Review", request: { uid: "u", ...request } }),
          )
        ).body,
      ).response;
    const object = {
      apiVersion: "hooks.example.com/v1",
      kind: "Volume",
      metadata: { name: "a" },
      spec: { bytes: 1, tier: "tape" },
    };
    expect(await review("/validate", { operation: "CREATE", object })).toEqual({
      uid: "u",
      allowed: true,
      warnings: ["tape is slow"],
    });
    expect(
      await review("/convert", { desiredAPIVersion: "hooks.example.com/v2", objects: [object] }),
    ).toMatchObject({
      result: { status: "Success" },
      convertedObjects: [{ spec: { size: { bytes: 1 } } }],
    });
    expect(
      (await review("/convert", { desiredAPIVersion: "hooks.example.com/v3", objects: [object] })).result
        .message,
    ).toContain("does not know");
    expect([(await post("/convert", "{")).statusCode, (await post("/default", "{}")).statusCode]).toEqual([
      400, 400,
    ]);
    for (const prefix of ["", "/", "/guess"])
      expect((await post("/validate", "{}", prefix)).statusCode).toBe(404);
  });
});

test("a migration that cannot rewrite an object keeps storedVersions, and a later one finishes", async () => {
  const { kube } = cluster;
  const settings = { group: "move.example.com", kind: "Note", scope: "Cluster", spec: z.object({}) } as const;
  const Old = kind({ ...settings, version: "v1" });
  const Note = kind({ ...settings, version: "v2" }).withVersion(Old);
  const name = "notes.move.example.com";
  await installCrds(kube, [Old]);
  const note = await kube.create(Old, { metadata: { name: "first" } });
  await installCrds(kube, [Note]);
  await expect(installCrds(kube, [kind({ ...settings, version: "v2" })])).rejects.toThrow(
    "objects are stored in it",
  );

  const guarded = kind({ ...settings, version: "v2", admission: { validate: () => undefined } });
  await (await startWebhook({ kinds: [guarded], kube, log })).close();
  const touch = () => kube.patch(Note, note.metadata, {}, { dryRun: true });
  await eventually(() => expect(touch()).rejects.toThrow("failed calling webhook"));
  await expect(migrate(kube, Note)).rejects.toThrow(/storedVersions stays.*\n +Note first: /);
  expect((await getCrd(kube, name))?.status?.storedVersions).toEqual(["v1", "v2"]);

  await installAdmission(kube, [Note]);
  await eventually(touch);
  await cluster.kubectl("annotate", "crd", name, "opless.dev/migration=2 unusable-token");
  expect(await migrate(kube, Note)).toMatchObject({ objects: 1 });
  expect((await kube.get(Note, note.metadata))?.metadata.resourceVersion).not.toBe(
    note.metadata.resourceVersion,
  );
  expect(await getCrd(kube, name)).toMatchObject({ status: { storedVersions: ["v2"] } });
});

test("replicas share one certificate, and one that is about to expire is renewed and still trusted", async () => {
  const ref = { name: "hooks-tls", namespace: await cluster.namespace() };
  const get = () => sharedCertificate(cluster.kube, ref, "hooks.ops.svc");
  const [first, second] = await Promise.all([get(), get()]);
  expect(second).toEqual(first);
  expect(new X509Certificate(first.cert).checkHost("hooks.ops.svc")).toBeDefined();
  const old = await createCertificate("hooks.ops.svc", Date.now() - 3640 * 86_400_000);
  await cluster.kube.patch(Secret, ref, { data: { "tls.crt": btoa(old.cert), "tls.key": btoa(old.key) } });
  const renewed = await get();
  expect(renewed.cert).not.toBe(old.cert);
  expect(renewed.trusted).toBe(renewed.cert + old.cert);
  expect(renewed.secret).toBe(first.secret);
});
