import type { Context } from "../api/context.ts";
import { isMap, type JsonMap } from "../kube/json.ts";
import { type AnyObject, type Kind, kindId, type KubeObject } from "../kube/object.ts";
import { valueAt } from "../kube/paths.ts";
import { adoptAnnotation, type Federated, KubeFedConfig, managedLabel, type Operation } from "./kinds.ts";
import { inVersion, overridden, overridesFor } from "./overrides.ts";
import type { Delivery } from "./status.ts";

interface FederatedType {
  target: Kind<AnyObject>;
  /** The kubefed namespace. */
  system: string;
  collectsStatus: boolean;
}

/** The field managers of kubefed's controller, after the names that its program went by. */
const kubefedManagers = ["controller-manager", "hyperfed"];
const serviceFields = ["spec.clusterIP", "spec.clusterIPs", "spec.healthCheckNodePort"];

export const isNamespaceKind = (kind: Kind): boolean => kindId(kind) === "Namespace";

export const isManaged = (copy?: KubeObject): boolean => copy?.metadata.labels?.[managedLabel] === "true";

export const settingsIn = async (ctx: Context, namespace: string) =>
  (await ctx.get(KubeFedConfig, { name: "kubefed", namespace }, { fields: ["spec"], home: true }))?.spec;

/** Template fields that a member owns once the copy exists, unless an override sets them. */
function retained({ spec }: Federated, target: Kind, desired: JsonMap, overrides: Operation[]) {
  const paths = [
    ...(kindId(target) === "Service" ? serviceFields : []),
    ...(spec.retainReplicas ? ["spec.replicas"] : []),
  ].filter(
    (field) =>
      valueAt(desired, field) !== undefined &&
      !overrides.some(({ path }) => path === `/${field.replaceAll(".", "/")}`),
  );
  return paths.length > 0 ? paths : undefined;
}

function desiredCopy(object: Federated, target: Kind, overrides: Operation[]) {
  const { metadata, ...body } = overridden(object, overrides);
  // The API server stores a null here as an empty value, which would then pass for drift.
  if (["Secret", "ConfigMap"].includes(kindId(target)) && isMap(body.data)) {
    body.data = Object.fromEntries(Object.entries(body.data).map(([key, value]) => [key, value ?? ""]));
  }
  const labels = { ...metadata?.labels, [managedLabel]: "true" };
  return {
    ...(body as { apiVersion?: unknown }),
    metadata: { labels, annotations: metadata?.annotations, finalizers: metadata?.finalizers },
  };
}

async function isHost(ctx: Context, namespaces: Kind): Promise<boolean> {
  const [there, here] = await Promise.all(
    [false, true].map((home) =>
      ctx.get(namespaces, { name: "kube-system" }, { fields: ["metadata.name"], home }),
    ),
  );
  return there?.metadata.uid === here?.metadata.uid;
}

/** Sees to the object's copy in one member. Call it in that member's scope. */
export async function deliver(
  ctx: Context,
  object: Federated,
  cluster: string,
  { target, system, collectsStatus }: FederatedType,
): Promise<Delivery> {
  const { name, annotations } = object.metadata;
  const overrides = overridesFor(object, cluster);
  const { apiVersion, ...desired } = desiredCopy(object, target, overrides);
  // The host's own namespace holds the federated objects. It is only labelled, so it is never deleted.
  if (isNamespaceKind(target) && (await isHost(ctx, target))) {
    await ctx.patch(target, { name }, { metadata: desired.metadata });
    return {};
  }

  const mayAdopt = async (existing: KubeObject) =>
    isManaged(existing) ||
    annotations?.[adoptAnnotation] === "true" ||
    (await settingsIn(ctx, system))?.syncController?.adoptResources === "Enabled";
  const copy = await ctx
    .apply(inVersion(target, apiVersion), desired, {
      adopt: { when: mayAdopt, from: kubefedManagers },
      ignore: retained(object, target, desired, overrides),
      // Volume claims too go with their federated object, as in kubefed.
      keep: false,
    })
    // The scope has failed all the same. What is left to find out is the word for the status.
    .catch(() => undefined);
  if (!copy) return { updating: Boolean(await ctx.get(target, { name }, { fields: ["metadata.name"] })) };
  if (!collectsStatus) return {};
  const { status } = await copy.read({ fields: ["status"] });
  return { remoteStatus: isMap(status) ? status : undefined };
}
