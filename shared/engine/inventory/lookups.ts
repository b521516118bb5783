import type { ReadOptions } from "../../api/context.ts";
import { TerminalError } from "../../api/errors.ts";
import { type Kind, type KubeObject, type Ref } from "../../kube/object.ts";
import { requirementsOf, type Selector } from "../../kube/selector.ts";
import { listInput, readInput } from "./inputs.ts";
import { explained, rethrow, Waiting } from "../run/problems.ts";
import type { Run } from "../run/run.ts";
import { Scope } from "../run/scope.ts";
import { locate } from "./targets.ts";

// The calls of ctx that only read.

const discoveryPollMs = 5000;

export function getInput(run: Run, scope: Scope, kind: Kind, ref: Ref, { fields, home }: ReadOptions = {}) {
  if (!ref?.name)
    throw new TerminalError(`Cannot read a ${kind.kind} with no name.`, { reason: "InvalidName" });
  const target = locate(run, home ? run.root : scope, "reads", kind, ref);
  return readInput(run, target, { fields }).catch(rethrow("read", target));
}

export type ListOptions = ReadOptions & { namespace?: string; allNamespaces?: boolean };

export async function listInputs(
  run: Run,
  scope: Scope,
  kind: Kind,
  selector?: Selector,
  options: ListOptions = {},
) {
  const { home, allNamespaces } = options;
  const limit = allNamespaces ? run.reconciler.declared.namespaces : undefined;
  const lists = (limit ?? [options.namespace]).map((namespace) => {
    const target = locate(
      run,
      home ? run.root : scope,
      "reads",
      kind,
      { name: "", namespace },
      allNamespaces && !limit,
    );
    return listInput(run, target, requirementsOf(selector), options).catch(rethrow("list", target));
  });
  return (await Promise.all(lists)).flat();
}

export async function discover(
  run: Run,
  { cluster }: Scope,
  { apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">,
) {
  const served = await run.environment.view.kinds(apiVersion, cluster, kind);
  const found = served.find((each) => each.kind.toLowerCase() === kind.toLowerCase());
  if (found) return found;
  run.recheckEvery(discoveryPollMs);
  throw new Waiting(
    "KindNotInstalled",
    `The cluster does not serve ${kind} in ${apiVersion}. Install its CRD, or correct the name.`,
  );
}

export async function probe(run: Run, { cluster }: Scope) {
  if (!run.environment.clusters) throw new Waiting("NoCluster", "There is no cluster to probe.");
  return run
    .send(cluster, async ({ transport }, { signal }) => {
      const { gitVersion } = await transport.json<{ gitVersion: string }>({ path: "/version", signal });
      (await transport.open({ path: "/readyz", signal })).resume();
      return { version: gitVersion };
    })
    .catch((error) => {
      throw explained("probe the cluster", error);
    });
}
