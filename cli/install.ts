import type { Command } from "commander";
import { OplessError } from "../shared/kube/errors.ts";
import {
  webhookAddress,
  type WebhookFlags,
  withMaxDescLen,
  withWebhookCa,
  withWebhookFlags,
} from "./support/crd-options.ts";
import { type ClusterFlags, withClusterFlags, withExamples } from "./support/options.ts";
import { UsageError } from "./support/report.ts";

type Flags = ClusterFlags & WebhookFlags & { force?: boolean; maxDescLen?: number };

async function install(file: string, flags: Flags): Promise<void> {
  const [
    { importFile, kindsOf },
    { installCrds },
    { installAdmission },
    { withRegisteredPath },
    { connect },
  ] = await Promise.all([
    import("../infra/load.ts"),
    import("../shared/crd/install.ts"),
    import("../shared/crd/admission.ts"),
    import("../shared/crd/register.ts"),
    import("../shared/kube/client.ts"),
  ]);
  const given = await webhookAddress(flags);
  if (/\.lambda-url\.[^/]+\/*$/.test(given?.url ?? "")) {
    throw new UsageError("This function URL lacks its secret path. Give the stack's output WebhookUrl.");
  }
  const { module } = await importFile(file);
  const kinds = kindsOf(module);
  if (kinds.length === 0) {
    if (!module.default)
      throw new OplessError(`${file} exports no kind and no reconciler. Export what kind() returns.`);
    process.stderr.write(`${file} defines no kinds, so there is nothing to install.\n`);
    return;
  }
  const kube = await connect(flags);
  try {
    const webhook = given && (await withRegisteredPath(kube, kinds, given));
    for (const { name, outcome } of await installCrds(kube, kinds, { ...flags, webhook })) {
      const note =
        ": its new version needs the conversion webhook, so opless run installs it once that is up";
      process.stdout.write(`${name} ${outcome}${outcome === "deferred" ? note : ""}\n`);
    }
    await installAdmission(kube, kinds, webhook);
  } finally {
    kube.close();
  }
}

export function define(command: Command): void {
  command
    .argument("<file>", "the operator file")
    .option("--force", "apply changes that would break stored objects or clients")
    .action(install);
  withClusterFlags(withWebhookCa(withWebhookFlags(withMaxDescLen(command))));
  withExamples(command, "opless install operator.ts");
}
