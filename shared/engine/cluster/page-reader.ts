import type { Clusters } from "../../kube/clusters.ts";
import type { KubeObject } from "../../kube/object.ts";
import { fieldEquals } from "../../kube/selector.ts";
import { type Declarations, entriesCovering, homeNamespace } from "../../record/declarations.ts";
import { objectId, type Target } from "../../record/ids.ts";
import { ownerOf } from "../../record/mark.ts";
import { claimLabel, ownerLabel } from "../../record/names.ts";
import { liveReader, type Reader } from "./reader.ts";

/** Answers the dry runs of a page of primaries with one list per kind, and one read per distinct input. */
export function pageReader(clusters: Clusters, declared: Declarations, primaries: KubeObject[]): Reader {
  const live = liveReader(clusters);
  const ownerIds = primaries.map(({ metadata }) => ownerOf(declared.name, declared.for, metadata).id);
  const homes = new Set(primaries.map(({ metadata }) => homeNamespace(declared.for, metadata)));
  const listed = new Map<string, KubeObject>();
  const answers = new Map<string, Promise<unknown>>();

  function once<T>(key: unknown[], ask: () => Promise<T>): Promise<T> {
    const text = JSON.stringify(key);
    if (!answers.has(text)) answers.set(text, ask());
    return answers.get(text) as Promise<T>;
  }

  /** The objects of the whole page under a label, by its value. */
  function labelled({ kind, cluster, name, namespace: own }: Target, label: string) {
    const everywhere =
      label === ownerLabel(declared.name) &&
      !declared.namespaces &&
      homes.size > 1 &&
      entriesCovering(declared, "owns", kind).some((access) => !access.namespace && (name || !access.names));
    const namespace = everywhere ? undefined : own;
    return once([label, objectId(kind, { name, namespace }, cluster)], async () => {
      const objects = await (
        await clusters.get(cluster)
      ).list(kind, {
        namespace,
        labelSelector: `${label} in (${ownerIds.join(",")})`,
        fieldSelector: name ? fieldEquals("metadata.name", name) : undefined,
        cached: true,
      });
      const byOwner = new Map<string | undefined, KubeObject[]>();
      for (const object of objects) {
        listed.set(objectId(kind, object.metadata, cluster), object);
        const owner = object.metadata.labels?.[label];
        if (!byOwner.get(owner)?.push(object)) byOwner.set(owner, [object]);
      }
      return byOwner;
    });
  }

  return {
    ...live,
    // A shared input is copied, as the author's code may change what it is given.
    get: async (target) =>
      listed.get(target.id) ?? structuredClone(await once([target.id], () => live.get(target, {}))),
    async list(target, selector) {
      const { key: label = "", values: [owner] = [] } = selector[0] ?? {};
      if (label !== ownerLabel(declared.name) && label !== claimLabel(declared.name)) {
        return structuredClone(await once([target.id, selector], () => live.list(target, selector, {})));
      }
      const objects = (await labelled(target, label)).get(owner) ?? [];
      return objects.filter(({ metadata }) => !target.namespace || metadata.namespace === target.namespace);
    },
    kinds: (...question) => once(["kinds", ...question], () => live.kinds(...question)),
  };
}
