import { readFile, writeFile } from "node:fs/promises";
import { type Command, Option } from "commander";
import type { Crd } from "../shared/kube/crd.ts";
import { messageOf, OplessError } from "../shared/kube/errors.ts";
import { kindId } from "../shared/kube/object.ts";
import {
  webhookAddress,
  type WebhookFlags,
  withMaxDescLen,
  withWebhookCa,
  withWebhookFlags,
} from "./support/crd-options.ts";
import { type ClusterFlags, withClusterFlags, withExamples } from "./support/options.ts";
import { UsageError } from "./support/report.ts";

interface OutputFlags {
  maxDescLen?: number;
  out?: string;
  check?: string | true;
}

const print = (line: string) => process.stdout.write(`${line}\n`);

/** Prints `text`, writes it to `--out`, or with `--check` compares it with the saved file. */
async function deliver(text: string, { out, check }: OutputFlags): Promise<void> {
  const failed = (verb: string, path: string) => (cause: unknown) => {
    throw new OplessError(`Cannot ${verb} ${path}: ${messageOf(cause)}. Check the path.`, { cause });
  };
  if (!check)
    return void (out ? await writeFile(out, text).catch(failed("write", out)) : process.stdout.write(text));
  const path = check === true ? out : check;
  if (!path) throw new UsageError("--check needs the saved file. Write --check crds.yaml.");
  const saved = await readFile(path, "utf8").catch(failed("read", path));
  const [was, now] = [saved.replace(/^\ufeff/, ""), text].map((content) => content.split(/\r?\n/)) as [
    string[],
    string[],
  ];
  const line = [...now, undefined].findIndex((wanted, index) => wanted !== was[index]);
  if (line < 0) return;
  throw new OplessError(
    `${path}:${line + 1} is out of date. Write it again with --out ${path}.\n` +
      `- ${was[line]?.slice(0, 200) ?? ""}\n+ ${now[line]?.slice(0, 200) ?? ""}`,
  );
}

async function generate(file: string, flags: OutputFlags & WebhookFlags & { output: string }): Promise<void> {
  const [{ importFile }, { importedKindsOf, kindsOf }, { crdOf }, { toYaml }] = await Promise.all([
    import("../infra/load.ts"),
    import("../shared/crd/exports.ts"),
    import("../shared/crd/generate.ts"),
    import("../shared/files/yaml-writer.ts"),
  ]);
  const options = { maxDescLen: flags.maxDescLen, webhook: await webhookAddress(flags) };
  const { module } = await importFile(file);
  const kinds = new Map([...importedKindsOf(module), ...kindsOf(module)].map((kind) => [kindId(kind), kind]));
  if (kinds.size === 0) throw new OplessError(`${file} defines no kinds. Export what kind() returns.`);
  const crds = [...kinds.values()].map((kind) => crdOf(kind, options));
  const whole = crds.length === 1 ? crds[0] : { apiVersion: "v1", kind: "List", items: crds };
  await deliver(
    flags.output === "json" ? `${(await import("lossless-json")).stringify(whole, null, 2)}\n` : toYaml(crds),
    flags,
  );
}

async function fromCluster(names: string[], flags: ClusterFlags): Promise<Crd[]> {
  const [{ connect }, { getCrd }] = await Promise.all([
    import("../shared/kube/client.ts"),
    import("../shared/crd/install.ts"),
  ]);
  const kube = await connect(flags);
  const crds = await Promise.all(names.map((name) => getCrd(kube, name))).finally(() => kube.close());
  const missing = names.filter((_, index) => !crds[index]);
  if (missing.length === 0) return crds as Crd[];
  throw new OplessError(
    `The cluster has no CRD named ${missing.join(" or ")}. See kubectl get crds for their names.`,
  );
}

async function importTypes(
  sources: string[],
  flags: OutputFlags & ClusterFlags & { cluster?: boolean },
): Promise<void> {
  const [{ importCrds }, { readCrds }] = await Promise.all([
    import("../shared/crd/import.ts"),
    import("../shared/crd/read.ts"),
  ]);
  const crds = flags.cluster
    ? await fromCluster(sources, flags)
    : (await Promise.all(sources.map(readCrds))).flat();
  await deliver(importCrds(crds, flags), flags);
}

async function check(oldFile: string, newFile: string): Promise<void> {
  const [{ breakingChanges }, { readCrds }] = await Promise.all([
    import("../shared/crd/compare.ts"),
    import("../shared/crd/read.ts"),
  ]);
  const [before, after] = await Promise.all([readCrds(oldFile), readCrds(newFile)]);
  const problems = before.flatMap((old) => {
    const next = after.find(({ metadata }) => metadata.name === old.metadata.name);
    return (next ? breakingChanges(old, next) : ["the CRD is removed"]).map(
      (problem) => `${old.metadata.name}: ${problem}`,
    );
  });
  if (problems.length === 0) return void print("No breaking changes.");
  problems.forEach(print);
  throw new OplessError(
    `${newFile} would break stored objects or clients. Make such changes in a new version.`,
  );
}

async function migrateAll(file: string, flags: ClusterFlags): Promise<void> {
  const [{ importFile, kindsOf }, { migrate }, { connect }] = await Promise.all([
    import("../infra/load.ts"),
    import("../shared/crd/migrate.ts"),
    import("../shared/kube/client.ts"),
  ]);
  const kinds = kindsOf((await importFile(file)).module);
  if (kinds.length === 0) throw new OplessError(`${file} defines no kinds. Export what kind() returns.`);
  const kube = await connect(flags);
  try {
    for (const kind of kinds) {
      const stored = kind.otherVersions.find(({ storage }) => storage)?.kind ?? kind;
      const onProgress = (count: number) =>
        process.stderr.isTTY && process.stderr.write(`${kind.plural}: ${count}\r`);
      const { name, version, objects, resumed } = await migrate(
        kube,
        { ...kind, version: stored.version },
        { onProgress },
      );
      print(
        `${name} is stored as ${version} only (${resumed ? "resumed, " : ""}${objects} objects rewritten)`,
      );
    }
  } finally {
    kube.close();
  }
}

const withOutputFlags = (command: Command): Command =>
  withMaxDescLen(command)
    .option("--out <file>", "write to this file instead of stdout")
    .option("--check [file]", "write nothing, and exit 1 if this file differs from the output");

export function define(command: Command): void {
  withExamples(command, "opless crd generate operator.ts > crds.yaml");
  const subcommand = (usage: string, summary: string, ...examples: string[]) =>
    withExamples(
      command.command(usage).description(summary),
      ...examples.map((line) => `opless crd ${line}`),
    );

  const generating = subcommand(
    "generate <file>",
    "Print the CRDs of the kinds that a file defines or exports",
    "generate operator.ts > crds.yaml",
    "generate operator.ts --check crds.yaml",
  );
  withWebhookCa(withWebhookFlags(withOutputFlags(generating)))
    .addOption(
      new Option("-o, --output <format>", "the format to print").choices(["yaml", "json"]).default("yaml"),
    )
    .action(generate);

  const importing = subcommand(
    "import <sources...>",
    "Print a TypeScript module with a typed kind for each CRD",
    "import cert-manager.yaml > cert-manager.ts",
    "import --cluster certificates.cert-manager.io > certificate.ts",
  );
  withClusterFlags(withOutputFlags(importing))
    .option("--cluster", "take the sources as names of CRDs in the cluster, not as files")
    .action(importTypes);

  subcommand(
    "check <old> <new>",
    "Exit 1 on a change that would break stored objects or clients",
    "check released.yaml crds.yaml",
  ).action(check);

  withClusterFlags(
    subcommand(
      "migrate <file>",
      "Rewrite stored objects in the storage version, in all namespaces",
      "migrate operator.ts",
    ),
  ).action(migrateAll);
}
