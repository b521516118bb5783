import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { field, kind, z } from "opless";
import * as kinds from "opless/kinds";
import { describe, expect, test } from "vitest";
import { crdOf } from "../../../shared/crd/generate.ts";
import { getCrd, installCrds } from "../../../shared/crd/install.ts";
import { readCrds } from "../../../shared/crd/read.ts";
import { toYaml } from "../../../shared/files/documents.ts";
import { servedKinds } from "../../../shared/kube/discovery.ts";
import { apiVersionOf, type Kind } from "../../../shared/kube/object.ts";
import { useCluster } from "../../support/cluster.ts";
import { runOpless } from "../../support/process.ts";
import { project, typeCheck } from "../../support/project.ts";

const cluster = useCluster({ audit: false });
const common = { group: "test.example.com", version: "v1", scope: "Cluster" } as const;
const opless = (...args: string[]) => runOpless([...args, "--kubeconfig", cluster.kubeconfig]);

async function installed<K extends Kind>(defined: K) {
  await installCrds(cluster.kube, [defined]);
  return {
    create: (name: string, spec?: unknown): Promise<any> =>
      cluster.kube.create(defined, { metadata: { name }, spec }),
    edit: (name: string, spec: unknown): Promise<any> => cluster.kube.patch(defined, { name }, { spec }),
  };
}

test("every built-in kind is served where opless/kinds says", async () => {
  for (const builtIn of Object.values(kinds).filter((value) => "plural" in value)) {
    expect(await servedKinds(cluster.kube, apiVersionOf(builtIn))).toContainEqual(
      expect.objectContaining(builtIn),
    );
  }
});

test.concurrent(
  "columns, short names, categories, selectable fields and scale work with kubectl",
  async ({ expect }) => {
    const { create } = await installed(
      kind({
        ...common,
        kind: "Proxy",
        shortNames: ["px"],
        categories: ["edge"],
        spec: z.object({ color: z.string().default("red"), replicas: z.int32().default(1) }),
        status: z.object({ replicas: z.int32() }),
        columns: [{ name: "Size", jsonPath: ".spec.replicas" }],
        selectableFields: [".spec.color"],
        scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
      }),
    );
    expect((await create("plain")).spec).toEqual({ color: "red", replicas: 1 });
    await create("blue", { color: "blue" });
    await cluster.kubectl("scale", "px/blue", "--replicas=4");
    const table = await cluster.kubectl("get", "edge", "--field-selector=spec.color=blue");
    expect(table).toMatch(/^NAME +SIZE +READY +REASON +AGE\nblue +4 +\w+\s*$/);
  },
);

test.concurrent(
  "rules hold, and an immutable field cannot be changed, added or removed, even with its parent",
  async ({ expect }) => {
    const frozen = z.string().check(field.immutable());
    const { create, edit } = await installed(
      kind({
        ...common,
        kind: "Disk",
        spec: z
          .object({
            min: z.int(),
            max: z.int(),
            namespace: frozen.optional(),
            "at-rest": z.object({ key: frozen }).optional(),
          })
          .check(field.rule("self.min <= self.max", "min exceeds max"))
          .extend({ note: z.string().optional() }),
      }),
    );
    await create("full", { min: 1, max: 2, namespace: "a", "at-rest": { key: "k" } });
    await create("bare", { min: 1, max: 2 });
    await expect(edit("full", { min: 3 })).rejects.toThrow("min exceeds max");
    await expect(edit("full", { namespace: "b" })).rejects.toThrow("immutable");
    await expect(edit("full", { namespace: null })).rejects.toThrow("namespace is immutable");
    await expect(edit("bare", { namespace: "a" })).rejects.toThrow("namespace is immutable");
    await expect(edit("full", { "at-rest": null })).rejects.toThrow("at-rest.key is immutable");
    expect((await edit("full", { note: "fine" })).spec.note).toBe("fine");
  },
);

test.concurrent(
  "embedded objects keep their labels, and only a whole template needs containers",
  async ({ expect }) => {
    const spec = z.object({
      whole: field.embed(kinds.PodTemplateSpec).optional(),
      part: field.embed(kinds.PodTemplateSpec, { partial: true }).optional(),
      any: field.anyObject().optional(),
      loose: z.looseObject({ known: z.int() }).optional(),
    });
    const { create } = await installed(kind({ ...common, kind: "Holder", spec }));
    const metadata = { labels: { a: "b" }, annotations: { c: "d" } };
    const given = {
      part: { metadata, spec: { nodeName: "n", overhead: { cpu: 1, memory: "1Gi" } } },
      any: { apiVersion: "x.dev/v9", kind: "Thing", metadata, deep: { er: [1] } },
      loose: { known: 1, other: "kept" },
    };
    expect((await create("kept", given)).spec).toEqual(given);
    await expect(create("a", { whole: given.part })).rejects.toThrow("spec.whole.spec.containers: Required");
    await expect(create("b", { part: { spec: { containers: [{}] } } })).rejects.toThrow(
      "containers[0].name: Required",
    );
    await expect(create("c", { any: { kind: "Thing" } })).rejects.toThrow("apiVersion");
  },
);

test.concurrent(
  "the API server accepts every built-in type, embedded whole and partly",
  async ({ expect }) => {
    // Those that hold a pod template differ from CronJob and StatefulSet only in a few plain fields.
    const slow =
      /^(DaemonSet|Deployment|Job|Pod(Spec|Template|$)|ReplicaSet|ReplicationController|StatefulSetSpec)/;
    const types = Object.entries(kinds).filter(([name]) => !slow.test(name));
    for (const partial of [false, true]) {
      const spec = z.object(
        Object.fromEntries(types.map(([name, type]) => [name, field.embed(type, { partial })])),
      );
      const crd = crdOf(kind({ ...common, kind: "Everything", spec }), { maxDescLen: 0 });
      await expect(
        cluster.kube.create(kinds.CustomResourceDefinition, crd, { dryRun: true }),
      ).resolves.toBeDefined();
    }
  },
);

describe("install", () => {
  const source = (spec: string) =>
    `import { kind, z } from "opless";
     export const Gadget = kind({ group: "cli.example.com", version: "v1", kind: "Gadget", spec: z.object({ ${spec} }) });`;

  test("applies, writes nothing the second time, and refuses a breaking change unless forced", async () => {
    const path = await project({ "a.ts": source("size: z.int()"), "b.ts": source("size: z.string()") });
    expect(await opless("install", path("a.ts"))).toMatchObject({
      code: 0,
      stdout: "gadgets.cli.example.com created\n",
    });
    const before = await getCrd(cluster.kube, "gadgets.cli.example.com");
    expect((await opless("install", path("a.ts"))).stdout).toBe("gadgets.cli.example.com unchanged\n");
    const refused = await opless("install", path("b.ts"));
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("spec.size changes type from integer to string"),
    });
    expect(await getCrd(cluster.kube, "gadgets.cli.example.com")).toEqual(before);
    expect((await opless("install", path("b.ts"), "--force")).stdout).toContain("configured");

    const imported = await opless("crd", "import", "--cluster", "gadgets.cli.example.com");
    expect(imported.stdout).toContain("export interface GadgetSpec {\n  size: string;\n}");
    expect(imported.stdout).not.toContain("resourceVersion");
  });

  test("reports a clash of names and every other failure together, and installs the rest", async () => {
    const named = (name: string, more = {}) =>
      kind({ ...common, group: "clash.example.com", kind: name, spec: z.object({}), ...more });
    await installCrds(cluster.kube, [named("First", { shortNames: ["same"] })]);
    const error = await installCrds(cluster.kube, [
      named("Second", { shortNames: ["same"] }),
      named("Third", { spec: z.object({ a: z.int() }).check(field.rule("self.b > 1")) }),
      named("Fourth", { spec: z.object({ at: z.date() }) }),
      named("Fifth"),
    ]).catch((failure) => failure);
    expect(error.message).toMatch(
      /3 of 4[^]*seconds.*"same" is already in use[^]*thirds[^]*undefined field 'b'[^]*Fourth.spec.at/,
    );
    await expect(cluster.kube.list(named("Fifth"))).resolves.toEqual([]);
    await expect(
      installCrds(cluster.kube, [named("Second", { shortNames: ["other"] })]),
    ).resolves.toMatchObject([{ outcome: "configured" }]);
  });
});

test("an imported kind serves as primary, dependent and input, and is not installed", async () => {
  const theirs = ["Order", "Invoice", "Price"].map((name) =>
    kind({ group: "shop.example.com", version: "v1", kind: name, spec: z.object({ amount: z.int() }) }),
  );
  await installCrds(cluster.kube, theirs);
  const path = await project({
    "shop.yaml": toYaml(theirs.map((each) => crdOf(each))),
    "operator.ts": `
      import { reconciler } from "opless";
      import { Invoice, Order, Price } from "./shop.ts";
      export default reconciler({
        name: "billing", for: Order, owns: [Invoice], reads: [Price],
        async reconcile(order, ctx) {
          const price = await ctx.get(Price, { name: order.metadata.name });
          await ctx.apply(Invoice, { spec: { amount: order.spec.amount * (price?.spec.amount ?? 0) } });
        },
      });`,
  });
  await runOpless(["crd", "import", path("shop.yaml"), "--out", path("shop.ts")]);
  const metadata = { name: "tea", namespace: "default" };
  const [complaints] = await Promise.all([
    typeCheck(path, "operator.ts"),
    cluster.kube.create(theirs[0]!, { metadata, spec: { amount: 3 } }),
    cluster.kube.create(theirs[2]!, { metadata, spec: { amount: 5 } }),
  ]);
  expect(complaints).toBe("");
  expect(await opless("install", path("operator.ts"))).toMatchObject({ code: 0, stdout: "" });
  expect(await opless("invoke", path("operator.ts"), "order/tea")).toMatchObject({ code: 0 });
  expect((await cluster.kube.get(theirs[1]!, metadata))?.spec).toEqual({ amount: 15 });
});

const publicCrds = join(process.env.OPLESS_PUBLIC_FILES ?? "/nowhere", "crds");

test.skipIf(!existsSync(publicCrds))(
  "public CRDs import, compile, and generate what they were",
  async () => {
    const files = readdirSync(publicCrds)
      .filter((name) => name.endsWith(".yaml"))
      .map((name) => join(publicCrds, name));
    const path = await project({});
    expect(await runOpless(["crd", "import", ...files, "--out", path("all.ts")])).toMatchObject({
      code: 0,
      stderr: "",
    });
    expect(await typeCheck(path, "all.ts")).toBe("");
    expect(
      await runOpless(["crd", "generate", path("all.ts"), "-o", "json", "--out", path("all.json")]),
    ).toMatchObject({ code: 0 });
    const generated = await readCrds(path("all.json"));
    const originals = (await Promise.all(files.map(readCrds))).flat();
    expect(generated).toHaveLength(originals.length);
    for (const { metadata, spec } of originals) {
      const crd = generated.find((candidate) => candidate.metadata.name === metadata.name)!;
      expect(crd.spec).toEqual(spec);
      await cluster.kube.create(kinds.CustomResourceDefinition, crd, { dryRun: true, metadataOnly: true });
    }
  },
  240_000,
);
