import { type Command, Option } from "commander";
import type { ApproveFlags } from "./support/approval.ts";
import { parseObjectName } from "./support/names.ts";
import { withClusterFlags, withExamples } from "./support/options.ts";

export function define(command: Command): void {
  withClusterFlags(command)
    .argument("[object]", "a primary, or one of its dependents, as KIND/NAME")
    .option("--all", "every primary in the namespace")
    .addOption(
      new Option("-A, --all-namespaces", "with --all: every primary in the cluster").conflicts("namespace"),
    )
    .option("--dry-run", "show what waits, and approve nothing")
    .option("-y, --yes", "do not ask on a terminal")
    .action(async (object: string | undefined, flags: ApproveFlags) => {
      if (!object === !flags.all) command.error("error: name one object as KIND/NAME, or give --all");
      if (flags.allNamespaces && !flags.all) command.error("error: --all-namespaces goes with --all");
      if (object) parseObjectName(object);
      await (await import("./support/approval.ts")).approveShown(object, flags);
    });
  withExamples(command, "opless approve database/orders -n shop", "opless approve --all -A --dry-run");
}
