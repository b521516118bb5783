import { parseClusterId } from "../../kube/clusters.ts";
import { hasCode, isKindNotServed } from "../../kube/errors.ts";
import { kindId } from "../../kube/object.ts";
import { credentialsNamespace } from "../../record/declarations.ts";
import { parseId, type Target, targetOf } from "../../record/ids.ts";
import { Failure } from "../problems.ts";
import type { Run } from "./inventory.ts";

// Finds an object whose kind is not where the declarations say. A 404 for a version says nothing about it.

const crdKind = {
  group: "apiextensions.k8s.io",
  version: "v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
};

/** A CRD that serves no version is not in discovery, and its objects are still stored. */
async function assertUninstalled({ cluster }: Run, { kind, cluster: where }: Target): Promise<void> {
  const name = `${kind.plural}.${kind.group}`;
  const crd = await cluster.get(targetOf(crdKind, { name }, where), true).catch((error) => {
    if (!hasCode(error, 403)) throw error;
  });
  if (crd)
    throw new Failure(
      "KindNotServed",
      `The CRD ${name} serves no version, so its objects cannot be removed. Serve one.`,
    );
}

/**
 * Calls `use` in the target's version or, if that is not served, in one that is. There is no result if the
 * kind has been removed with all its objects. `certain` checks that on the CRD too.
 */
export async function whereServed<T>(
  run: Run,
  target: Target,
  use: (served: Target) => Promise<T>,
  { certain = false } = {},
): Promise<T | undefined> {
  try {
    return await use(target);
  } catch (error) {
    if (!isKindNotServed(error)) throw error;
  }
  const kind = await run.cluster.reader.findKind(kindId(target.kind), target.cluster);
  if (kind) return use({ ...target, kind });
  if (certain) await assertUninstalled(run, target);
  return undefined;
}

/** It is in a cluster whose credentials the reconciler may not use. */
export class OutOfReach extends Error {}

/** The object that a stored id names, outside the declarations. Anyone may have edited the id. */
export async function findUndeclared({ snapshot, cluster }: Run, id: string): Promise<Target | undefined> {
  const { kindId: wanted, cluster: where, ...ref } = parseId(id);
  if (
    !/^\w+(\.[a-z0-9-]+)*$/.test(wanted) ||
    /^\.{0,2}$/.test(ref.name) ||
    /[^a-z0-9-]/.test(ref.namespace ?? "")
  )
    return undefined;
  const allowed = credentialsNamespace(snapshot.reconciler.declared, snapshot.primary.metadata);
  if (where && (!allowed || parseClusterId(where)?.namespace !== allowed)) throw new OutOfReach();
  const kind = await cluster.reader.findKind(wanted, where);
  return kind && kind.namespaced === Boolean(ref.namespace) ? targetOf(kind, ref, where) : undefined;
}
