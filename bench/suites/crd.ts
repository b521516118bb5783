import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { runChild } from "../../infra/local/child.ts";
import { readCrds } from "../../shared/crd/read.ts";
import type { Crd, Schema } from "../../shared/kube/crd.ts";
import { toYaml } from "../../shared/files/documents.ts";
import { interleave, range, round, timed } from "../support/measure.ts";
import { buildPeer, buildStep, goProgram, repositoryPath } from "../support/peers.ts";
import type { SuiteOptions } from "../support/suite.ts";

const opless = (...args: string[]) =>
  runChild(process.execPath, [repositoryPath("dist/cli/main.js"), "crd", ...args]);

const schemaOf = (crd: Crd, version = 0): Schema => crd.spec.versions[version]!.schema!.openAPIV3Schema!;

const fieldPaths = (schema: Schema, path: string): string[] => [
  path,
  ...Object.entries(schema.properties ?? {}).flatMap(([name, child]) => fieldPaths(child, `${path}.${name}`)),
  ...(schema.items ? fieldPaths(schema.items, `${path}[]`) : []),
];

/** Both are timed warm, as whole commands: controller-gen is already built, and Go's caches are full. */
async function generating(folder: string, runs: number) {
  const go = await goProgram();
  const peer = await buildPeer("controller-gen", async (source) => {
    await buildStep(
      source,
      go,
      "build",
      "-buildvcs=false",
      "-o",
      "peer",
      "sigs.k8s.io/controller-tools/cmd/controller-gen",
    );
    await buildStep(join(source, "api"), go, "mod", "download");
  });
  const [ours, theirs] = [join(folder, "ours.yaml"), join(folder, "example.opless.dev_clusterversions.yaml")];
  const commands = {
    opless: () => opless("generate", repositoryPath("examples/virtualcluster/operator.ts"), "--out", ours),
    controllerGen: () =>
      runChild(
        join(peer, "peer"),
        ["crd:generateEmbeddedObjectMeta=true", "paths=.", `output:dir=${folder}`],
        {
          cwd: join(peer, "api"),
          env: { ...process.env, PATH: `${dirname(go)}:${process.env.PATH}` },
        },
      ),
  };
  await commands.opless();
  await commands.controllerGen();
  const [own, other] = await Promise.all(
    [ours, theirs].map(async (file) => {
      const crd = (await readCrds(file)).find(({ spec }) => spec.names.kind === "ClusterVersion")!;
      return fieldPaths(schemaOf(crd).properties!.spec!, "spec");
    }),
  );
  const [inOwn, inOther] = [new Set(own), new Set(other)];
  const unshared = [...own!, ...other!].filter((path) => !inOwn.has(path) || !inOther.has(path));
  if (unshared.length > 0)
    throw new Error(`The two CRDs differ in ${unshared.length} fields, such as ${unshared[0]}.`);
  const seconds = await interleave(runs, {
    opless: () => timed(commands.opless),
    controllerGen: () => timed(commands.controllerGen),
  });
  return {
    fields: inOwn.size,
    seconds,
    speedup: round(seconds.controllerGen.median / seconds.opless.median),
  };
}

/** The same schema under other field names, so that the importer cannot share types between copies. */
function renamed(schema: Schema, suffix: string): Schema {
  const { properties, items } = schema;
  const fields = Object.entries(properties ?? {}).map(([name, child]) => [
    name + suffix,
    renamed(child, suffix),
  ]);
  return {
    ...schema,
    properties: properties && Object.fromEntries(fields),
    items: items && renamed(items, suffix),
  };
}

/** The largest public CRD if those are at hand, or else the ClusterVersion. */
async function importing(folder: string, runs: number) {
  const { OPLESS_PUBLIC_FILES: publicFiles } = process.env;
  const source = publicFiles ? join(publicFiles, "crds/eck-elasticsearch.yaml") : join(folder, "ours.yaml");
  const [crd] = (await readCrds(source)) as [Crd];
  const sized = (copies: number) => {
    const grown = structuredClone(crd);
    for (const version of copies > 0 ? range(grown.spec.versions.length) : []) {
      const root = schemaOf(grown, version);
      const parts = range(copies).map((copy) => [`copy${copy}`, renamed(root, `${copy}`)]);
      root.properties = Object.fromEntries(parts);
    }
    if (copies === 0) for (const version of grown.spec.versions) delete version.schema;
    const file = join(folder, `${copies}.yaml`);
    writeFileSync(file, toYaml([grown]));
    return file;
  };
  const files = { source, empty: sized(0), once: sized(1), tenfold: sized(10) };
  const time = (file: string) => () => timed(() => opless("import", file, "--out", join(folder, "kinds.ts")));
  const seconds = await interleave(runs, {
    source: time(source),
    empty: time(files.empty),
    once: time(files.once),
    tenfold: time(files.tenfold),
  });
  const beyondStartUp = (name: "once" | "tenfold") => seconds[name].median - seconds.empty.median;
  return {
    crd: crd.metadata.name,
    bytes: Object.fromEntries(Object.entries(files).map(([name, file]) => [name, statSync(file).size])),
    seconds,
    growth: round(seconds.tenfold.median / seconds.once.median),
    growthBeyondStartUp: round(beyondStartUp("tenfold") / beyondStartUp("once")),
  };
}

/** Generating the ClusterVersion CRD beside controller-gen, and importing a large CRD at two sizes. */
export async function run({ quick, runs = quick ? 1 : 9 }: SuiteOptions): Promise<Record<string, unknown>> {
  const folder = mkdtempSync(join(tmpdir(), "opless-bench-"));
  try {
    return { generate: await generating(folder, runs), import: await importing(folder, Math.min(runs, 3)) };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
