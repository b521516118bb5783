import { type Command, Option } from "commander";
import { parseObjectName } from "./support/names.ts";
import { type ClusterFlags, withClusterFlags, withExamples } from "./support/options.ts";

type Flags = ClusterFlags & { output?: "json" | "yaml" | "mermaid" };

async function why(text: string, flags: Flags): Promise<void> {
  parseObjectName(text);
  const [{ Explainer }, { connect }, { showMermaid, showTree }, { findObject }] = await Promise.all([
    import("../shared/engine/commands/explain.ts"),
    import("../shared/kube/client.ts"),
    import("./support/tree.ts"),
    import("./support/lookup.ts"),
  ]);
  const kube = await connect(flags);
  const { federationMembers } = await import("../shared/federation/member-source.ts");
  const explainer = new Explainer(kube, [federationMembers]);
  const { kind, object } = await findObject(kube, await explainer.kinds(), text, flags.namespace);
  const explanation = await explainer.explain(kind, object);
  if (flags.output === "mermaid") process.stdout.write(showMermaid(explanation));
  else if (flags.output) (await import("./support/output.ts")).printData([explanation], flags.output);
  else process.stdout.write(showTree(explanation));
}

export function define(command: Command): void {
  withClusterFlags(command)
    .argument("<object>", "the object, as KIND/NAME")
    .addOption(
      new Option("-o, --output <format>", "print it as data or as a diagram").choices([
        "json",
        "yaml",
        "mermaid",
      ]),
    )
    .action(why);
  withExamples(command, "opless why webpage/hello -n shop");
}
