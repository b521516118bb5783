import { type Command, Option } from "commander";
import { OplessError } from "../shared/kube/errors.ts";
import { kindId } from "../shared/kube/object.ts";
import { contentRules } from "../shared/record/secrets.ts";
import { isNamed, noSuchObject, parseObjectName } from "./support/names.ts";
import { type ClusterFlags, withClusterFlags, withExamples } from "./support/options.ts";

type Flags = ClusterFlags & { output?: "json" | "yaml" | "mermaid" };

async function why(text: string, flags: Flags): Promise<void> {
  const { kind: word, name } = parseObjectName(text);
  const [{ Explainer }, { connect }, { showMermaid, showTree }] = await Promise.all([
    import("../shared/engine/commands/explain.ts"),
    import("../shared/kube/client.ts"),
    import("./support/tree.ts"),
  ]);
  const kube = await connect(flags);
  const { federationMembers } = await import("../shared/federation/member-source.ts");
  const explainer = new Explainer(kube, [federationMembers]);
  const named = (await explainer.kinds()).filter((each) => isNamed({ ...each, definition: each }, word));
  const [kind] = named;
  if (!kind) {
    throw new OplessError(
      `The cluster has no kind "${word}". Check the spelling, or install its CRD with "opless install".`,
    );
  }
  const ref = { name, namespace: kind.namespaced ? (flags.namespace ?? kube.namespace) : undefined };
  const object = await kube.get(kind, ref, { metadataOnly: contentRules(kind).confidential });
  if (!object) {
    const namesakes = [...new Set(named.map(kindId))].slice(1);
    throw noSuchObject(
      text,
      ref.namespace,
      namesakes.length > 0 ? ` Did you mean ${namesakes.join(" or ")}?` : "",
    );
  }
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
