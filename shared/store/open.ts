import { connect, type Kube } from "../kube/client.ts";
import { type ServedKind, servedKinds } from "../kube/discovery.ts";
import { OplessError } from "../kube/errors.ts";
import { apiVersionOf, type Kind } from "../kube/object.ts";
import { clusterScoped } from "./addresses.ts";
import { notServed, typedError } from "./errors.ts";
import { clientOfRun } from "./in-run.ts";
import { Problems, type StoreOptions } from "./options.ts";
import { hasCrd, storedIn } from "./storage-group.ts";
import { Store } from "./store.ts";

/**
 * Opens the objects of one kind as a typed store, on the cluster that kubectl would use or, inside a run, on the run's.
 * It needs no permission beyond the calls that you make, unless it has to install the CRD.
 */
export async function openStore<K extends Kind>(kind: K, options: StoreOptions = {}): Promise<Store<K>> {
  const problems = new Problems("open", options);
  if (typeof kind?.plural !== "string")
    problems.add("the first argument must come from kind() or opless/kinds");
  else {
    if (!kind.namespaced && options?.namespace !== undefined) problems.add(clusterScoped);
    if (options?.storageGroup && !hasCrd(kind)) problems.add("a built-in kind cannot have a storageGroup");
  }
  problems.throwIfAny("a store");

  const stored = options.storageGroup ? storedIn(options.storageGroup, kind) : kind;
  const kube = (!options.kubeconfig && !options.context && clientOfRun()) || (await connect(options));
  try {
    return new Store(kube, kind, await served(kube, stored, options), options);
  } catch (error) {
    kube.close();
    throw typedError(error, stored);
  }
}

async function served(kube: Kube, kind: Kind, { install, signal }: StoreOptions): Promise<ServedKind> {
  const discover = async () =>
    (await servedKinds(kube, apiVersionOf(kind), signal)).find(({ plural }) => plural === kind.plural);
  let found = await discover();
  // A CRD that is there may be newer than this program's, and putting ours in its place would prune fields.
  if (!found && install && hasCrd(kind)) {
    const { installCrds } = await import("../crd/install.ts");
    await installCrds(kube, [kind]);
    found = await discover();
  }
  if (!found) throw notServed(kind);
  if (found.kind !== kind.kind || found.namespaced !== kind.namespaced) {
    throw new OplessError(
      `The cluster's ${kind.plural} in ${apiVersionOf(kind)} are ${found.namespaced ? "namespaced" : "cluster-scoped"} ` +
        `objects of kind ${found.kind}. Define the kind to match, or give it another group.`,
    );
  }
  return found;
}
