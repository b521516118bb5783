import type { Server } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { EndpointSlice } from "../../shared/kinds/index.ts";
import type { Kube } from "../../shared/kube/client.ts";
import type { Ref } from "../../shared/kube/object.ts";

// What a webhook's pod does so that no request fails while its Deployment rolls.

/** The pods of one ReplicaSet differ only in the last five characters of their names. */
const replicaSetOf = (pod = "") => pod.slice(0, -5);

/** Whether a Service leads to a ready pod, and to none of another release, not even one that is stopping. */
export async function leadsOnlyToReleaseOf(kube: Kube, service: Ref, pod: string): Promise<boolean> {
  const labelSelector = `kubernetes.io/service-name=${service.name}`;
  const slices = await kube.list(EndpointSlice, { namespace: service.namespace, labelSelector });
  const endpoints = slices.flatMap((slice) => slice.endpoints ?? []);
  return (
    endpoints.some(({ conditions }) => conditions?.ready) &&
    endpoints.every(({ targetRef }) => replicaSetOf(targetRef?.name) === replicaSetOf(pod))
  );
}

const quietMs = 5000;
/** Within the 40 s that the pod has to stop. */
const longestDrainMs = 25_000;

/**
 * A Service goes on sending to a stopping pod for a moment, and the API server keeps its connections. So
 * this answers on, asks each caller to close its connection, and returns once no more requests come.
 */
export async function drain(server: Server): Promise<void> {
  const started = Date.now();
  let lastRequest = started;
  server.prependListener("request", (_request, response) => {
    lastRequest = Date.now();
    response.setHeader("connection", "close");
  });
  while (Date.now() < Math.min(lastRequest + quietMs, started + longestDrainMs)) await sleep(100);
}
