import { hasCode } from "../../kube/errors.ts";
import type { KindInfo } from "../../kube/object.ts";
import { explained } from "../run/problems.ts";
import type { Run } from "../run/run.ts";

const namespaceKind: KindInfo = {
  group: "",
  version: "v1",
  kind: "Namespace",
  plural: "namespaces",
  namespaced: false,
};

/** Repeats a create that found the operator's own namespace missing, after making that. */
export async function withStateNamespace<T>(run: Run, create: () => Promise<T>): Promise<T> {
  const name = run.reconciler.stateNamespace;
  try {
    return await create();
  } catch (error) {
    const details = hasCode(error, 404) ? error.status.details : undefined;
    if (details?.kind !== "namespaces" || details.name !== name) throw error;
  }
  try {
    await run.send(undefined, (kube, options) => kube.create(namespaceKind, { metadata: { name } }, options));
  } catch (error) {
    if (!hasCode(error, 409)) throw explained(`create the operator's namespace ${name}`, error);
  }
  return create();
}
