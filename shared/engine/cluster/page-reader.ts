import { maxPageBytes } from "../../kube/client.ts";
import type { Clusters } from "../../kube/clusters.ts";
import { ReplyTooLargeError } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { fieldEquals } from "../../kube/selector.ts";
import { sizeOf } from "../../kube/size.ts";
import { type Declarations, entriesCovering, homeNamespace } from "../../record/declarations.ts";
import { objectId, type Target } from "../../record/ids.ts";
import { ownerOf } from "../../record/mark.ts";
import { claimLabel, ownerLabel } from "../../record/names.ts";
import { liveReader, type Reader } from "./reader.ts";

/** Once the answers that a page keeps take this much memory, further ones are not kept. */
const maxKeptBytes = 2 * maxPageBytes;

/**
 * Answers the dry runs of a page of primaries with one list per kind, and one read per distinct input.
 * What is too large to keep is read by each run for itself. Returns a function that makes one run's reader.
 */
export function pageReaders(
  clusters: Clusters,
  declared: Declarations,
  primaries: KubeObject[],
): () => Reader {
  const live = liveReader(clusters);
  const ownerIds = primaries.map(({ metadata }) => ownerOf(declared.name, declared.for, metadata).id);
  const homes = new Set(primaries.map(({ metadata }) => homeNamespace(declared.for, metadata)));
  const listed = new Map<string, KubeObject>();
  const answers = new Map<string, Promise<unknown>>();
  let keptBytes = 0;

  /** Counts an answer as kept, if there is room for it. */
  function keep(answer: unknown): boolean {
    const room = keptBytes < maxKeptBytes;
    if (room) keptBytes += sizeOf(answer);
    return room;
  }

  function once<T>(key: unknown[], ask: () => Promise<T>): Promise<T> {
    const text = JSON.stringify(key);
    if (!answers.has(text)) answers.set(text, ask());
    return answers.get(text) as Promise<T>;
  }

  /** A shared input is copied, as the author's code may change what it is given. */
  async function input<T>(key: unknown[], ask: () => Promise<T>): Promise<T> {
    const askAndWeigh = async () => {
      const answer = await ask();
      if (!keep(answer)) answers.delete(JSON.stringify(key));
      return answer;
    };
    return structuredClone(await once(key, askAndWeigh));
  }

  /** The objects of the whole page under a label, by its value. `undefined` if they are too large. */
  function labelled({ kind, cluster, name, namespace: own }: Target, label: string) {
    const everywhere =
      label === ownerLabel(declared.name) &&
      !declared.namespaces &&
      homes.size > 1 &&
      entriesCovering(declared, "owns", kind).some((access) => !access.namespace && (name || !access.names));
    const namespace = everywhere ? undefined : own;
    return once([label, objectId(kind, { name, namespace }, cluster)], async () => {
      const kube = await clusters.get(cluster);
      const labelSelector = `${label} in (${ownerIds.join(",")})`;
      const fieldSelector = name ? fieldEquals("metadata.name", name) : undefined;
      const page = await kube
        .page(kind, { namespace, labelSelector, fieldSelector, cached: true, maxBytes: maxPageBytes })
        .catch((error) => (error instanceof ReplyTooLargeError ? undefined : Promise.reject(error)));
      if (!page || !keep(page.items)) return undefined;
      const byOwner = new Map<string | undefined, KubeObject[]>();
      for (const object of page.items) {
        listed.set(objectId(kind, object.metadata, cluster), object);
        const owner = object.metadata.labels?.[label];
        if (!byOwner.get(owner)?.push(object)) byOwner.set(owner, [object]);
      }
      return byOwner;
    });
  }

  return () => {
    const listedAlone = new Map<string, KubeObject>();
    return {
      ...live,
      get: async (target) =>
        listed.get(target.id) ?? listedAlone.get(target.id) ?? input([target.id], () => live.get(target, {})),
      async list(target, selector) {
        const { key: label = "", values: [owner] = [] } = selector[0] ?? {};
        if (label !== ownerLabel(declared.name) && label !== claimLabel(declared.name))
          return input([target.id, selector], () => live.list(target, selector, {}));
        const byOwner = await labelled(target, label);
        if (byOwner) {
          const objects = byOwner.get(owner) ?? [];
          return objects.filter(
            ({ metadata }) => !target.namespace || metadata.namespace === target.namespace,
          );
        }
        const objects = await live.list(target, selector, {});
        for (const object of objects)
          listedAlone.set(objectId(target.kind, object.metadata, target.cluster), object);
        return objects;
      },
      kinds: (...question) => once(["kinds", ...question], () => live.kinds(...question)),
    };
  };
}
