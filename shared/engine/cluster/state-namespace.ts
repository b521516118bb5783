import { hasCode } from "../../kube/errors.ts";
import { explained } from "../problems.ts";
import type { Cluster, Write } from "./cluster.ts";

const namespaces = { group: "", version: "v1", kind: "Namespace", plural: "namespaces", namespaced: false };

/** Sends a write into the operator's own namespace, and creates that first if it turns out to be missing. */
export async function writeState<T>(cluster: Cluster, name: string, write: Write<T>): Promise<T | undefined> {
  try {
    return await cluster.write({}, write);
  } catch (error) {
    const details = hasCode(error, 404) ? error.status.details : undefined;
    if (details?.kind !== "namespaces" || details.name !== name) throw error;
  }
  try {
    await cluster.write({}, (kube, options) => kube.create(namespaces, { metadata: { name } }, options));
  } catch (error) {
    if (!hasCode(error, 409)) throw explained(`create the operator's namespace ${name}`, error);
  }
  return cluster.write({}, write);
}
