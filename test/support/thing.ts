import { type Context, kind, reconciler, z } from "opless";
import { ConfigMap, Deployment, Job, Secret, Service } from "opless/kinds";
import { digest } from "../../shared/record/hash.ts";
import type { Stage } from "./stage.ts";

/** A primary whose spec and status take anything, for tests that bring their own function. */
export const Thing = kind({
  group: "test.opless.dev",
  version: "v1",
  kind: "Thing",
  spec: z.looseObject({}),
  status: z.object({ value: z.unknown(), other: z.unknown(), count: z.int().min(0) }).partial(),
});

export const thingReconciler = (
  reconcile: (spec: any, ctx: Context, thing: any) => unknown,
  settings: object = {},
) => ({
  ...reconciler({
    name: "thing",
    for: Thing,
    owns: [ConfigMap, Secret, Deployment, Service, Job],
    reconcile: (thing, ctx) => reconcile(thing.spec, ctx, thing),
    ...settings,
  }),
  // The wrapper above is the same for all, so the test's own function tells one release from another.
  revision: digest(String(reconcile), Object.keys(settings)),
});

/** Creates the Thing, or replaces its spec, and waits for that reason on its `Ready` condition. */
export async function setThing(t: Stage, spec: object, reason?: string, name = "it") {
  if (await t.get(Thing, name)) await t.edit(Thing, name, [{ op: "replace", path: "/spec", value: spec }]);
  else await t.create(Thing, name, { spec });
  return t.reaches(Thing, name, reason);
}

export const configMap = (name: string, data: Record<string, string> = {}) => ({ metadata: { name }, data });

export function workload(container: object = {}, spec: object = {}): any {
  const labels = { app: "it" };
  const containers = [{ name: "app", image: "app:1", ...container }];
  return {
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers } },
      ...spec,
    },
  };
}

export const job = (image = "task:1"): any => ({
  spec: { template: { spec: { restartPolicy: "Never", containers: [{ name: "task", image }] } } },
});

// No kubelet or workload controller runs here, so tests report pods through the status subresource.

export async function reportPods(t: Stage, name: string, ready: number) {
  const { metadata, spec } = await t.has(Deployment, name);
  const { replicas } = spec;
  const status = {
    observedGeneration: metadata.generation,
    replicas,
    updatedReplicas: replicas,
    readyReplicas: ready,
    availableReplicas: ready,
  };
  await t.edit(Deployment, name, { status }, { subresource: "status" });
}

export async function finishJob(t: Stage, name: string, how: "Complete" | "Failed") {
  await t.has(Job, name);
  const now = new Date().toISOString().replace(/\.\d+/, "");
  // Kubernetes 1.30 refuses this condition on an ordinary Job, and 1.34 requires it.
  const { minor } = await t.kube.transport.json<{ minor: string }>({ path: "/version" });
  const succeeded = minor === "30" ? [] : ["SuccessCriteriaMet"];
  const types = how === "Complete" ? [...succeeded, how] : ["FailureTarget", how];
  const conditions = types.map((type) => ({
    type,
    status: "True",
    message: how === "Failed" ? "out of retries" : "",
  }));
  const status = { startTime: now, completionTime: how === "Complete" ? now : undefined, conditions };
  await t.edit(Job, name, { status }, { subresource: "status" });
}
