import type { Kube } from "../../kube/client.ts";
import type { Clusters } from "../../kube/clusters.ts";
import { servedKinds } from "../../kube/discovery.ts";
import { type KindInfo, kindInfo, type KubeObject } from "../../kube/object.ts";
import { fieldEquals, type LabelRequirement, selectorQuery } from "../../kube/selector.ts";
import type { Target } from "../../record/ids.ts";
import { SharedReads } from "./shared-reads.ts";
import type { Turnstile } from "./throttle.ts";

export interface ViewOptions {
  metadataOnly?: boolean;
  signal?: AbortSignal;
}

/** Where a run reads from: the cluster, a page that a resync has listed, or the objects given to `render`. */
export interface View {
  get(target: Target, options: ViewOptions): Promise<KubeObject | undefined>;
  /** A target with a name lists at most that object, as RBAC narrowed to names requires. */
  list(target: Target, selector: LabelRequirement[], options: ViewOptions): Promise<KubeObject[]>;
  /** The kinds under an API version. `wanted` lets a view with no cluster make one up. */
  kinds(apiVersion: string, cluster: string | undefined, wanted: string): Promise<KindInfo[]>;
}

export function liveView(clusters: Clusters, turnstile?: Turnstile): View {
  const reads = new SharedReads();

  /** Runs that share a request take one place at the turnstile between them. */
  function read<T>(
    { kind, id, cluster }: Target,
    question: string,
    { metadataOnly, signal }: ViewOptions,
    ask: (kube: Kube, options: ViewOptions) => Promise<T>,
  ): Promise<T> {
    const request = async (signal?: AbortSignal) => {
      const kube = await clusters.get(cluster);
      const send = () => ask(kube, { metadataOnly, signal });
      return turnstile && !cluster ? turnstile(send, signal) : send();
    };
    return reads.read(`${kind.version} ${id} ${metadataOnly} ${question}`, request, signal);
  }

  return {
    get: (target, options) => read(target, "get", options, (kube, how) => kube.get(target.kind, target, how)),
    async list(target, selector, options) {
      const { kind, namespace, name } = target;
      const labelSelector = selectorQuery(selector);
      const fieldSelector = name ? fieldEquals("metadata.name", name) : undefined;
      return read(target, `list ${labelSelector}`, options, (kube, how) =>
        kube.list(kind, { ...how, namespace, labelSelector, fieldSelector }),
      );
    },
    kinds: async (apiVersion, cluster) =>
      (await servedKinds(await clusters.get(cluster), apiVersion)).map(kindInfo),
  };
}
