import type { CustomKind, ImportedKind } from "../api/kind.ts";
import type { Crd } from "../kube/crd.ts";
import { parseJson, toJson } from "../kube/json.ts";
import type { Kind, KubeObject } from "../kube/object.ts";

/** It was made by `kind()` or imported from a CRD. */
export const hasCrd = (kind: Kind): boolean => "definition" in kind || "crd" in kind;

/**
 * The same kind under another API group, as a store with that `storageGroup` keeps it.
 * Give it to reconcilers and to `opless install`, which see what the cluster holds.
 */
export function storedIn<K extends Kind>(group: string, kind: K): K {
  const { definition, otherVersions, crd } = kind as Partial<CustomKind & ImportedKind>;
  const moved: Partial<CustomKind & ImportedKind> = { ...kind, group } as object;
  if (definition) {
    Object.assign(moved, {
      definition: { ...definition, group },
      otherVersions: otherVersions?.map((other) => ({ ...other, kind: storedIn(group, other.kind) })),
    });
  }
  if (crd) {
    const { metadata, spec, ...rest } = parseJson<Crd>(crd);
    const name = `${kind.plural}.${group}`;
    Object.assign(moved, {
      crd: toJson({ ...rest, metadata: { ...metadata, name }, spec: { ...spec, group } }),
    });
  }
  return moved as K;
}

/** Renames a group in an object's `apiVersion`, and in its owners', which garbage collection looks up. */
export function regroup<T extends Partial<KubeObject>>(object: T, from: string, to: string): T {
  if (from === to) return object;
  const rename = <Typed extends { apiVersion?: string }>(typed: Typed): Typed =>
    typeof typed?.apiVersion === "string" && typed.apiVersion.startsWith(`${from}/`)
      ? { ...typed, apiVersion: to + typed.apiVersion.slice(from.length) }
      : typed;
  const owners = object.metadata?.ownerReferences;
  if (!Array.isArray(owners)) return rename(object);
  return { ...rename(object), metadata: { ...object.metadata, ownerReferences: owners.map(rename) } };
}
