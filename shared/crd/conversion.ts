import type { CustomKind, OtherVersion } from "../api/kind.ts";
import { splitApiVersion } from "../kube/discovery.ts";
import { OplessError } from "../kube/errors.ts";
import { isMap } from "../kube/json.ts";
import { type AnyObject, kindId, type KubeObject } from "../kube/object.ts";
import { padSpec, readSpec } from "../api/parse.ts";
import type { Crd, WebhookClientConfig } from "../kube/crd.ts";

/** Whether the API server has to call a webhook to convert between this kind's versions. */
export const needsConversion = (kind: CustomKind): boolean => kind.otherVersions.some(({ toHub }) => toHub);

/** A CRD must name its webhook, so this stands in until the real address is known. */
export const unsetWebhook = { namespace: "default", name: "opless-webhook-not-set" };

/** `address` with a path added. */
export function webhookAt(
  { url, service, caBundle }: WebhookClientConfig,
  path: string,
): WebhookClientConfig {
  return {
    ...(url
      ? { url: url.replace(/\/+$/, "") + path }
      : { service: { ...service!, path: (service?.path ?? "") + path } }),
    ...(caBundle && { caBundle }),
  };
}

export const conversionStanza = (
  address: WebhookClientConfig = { service: unsetWebhook },
): Crd["spec"]["conversion"] => ({
  strategy: "Webhook",
  webhook: { conversionReviewVersions: ["v1"], clientConfig: webhookAt(address, "/convert") },
});

/** Never refuses: one stored object that today's schema rejects must not make a whole list fail. */
export function withDefaults<T extends KubeObject>(kind: CustomKind, object: T & { spec?: unknown }) {
  return { ...object, spec: readSpec(kind.definition.spec, object.spec).spec };
}

/**
 * During a server-side apply, the API server converts parts of objects to learn which fields to drop.
 * A default filled in would keep a field that should go, so gaps are padded only if they get in the way.
 */
function changed(change: NonNullable<OtherVersion["toHub"]>, { definition }: CustomKind, object: AnyObject) {
  try {
    return change(structuredClone({ ...object, spec: readSpec(definition.spec, object.spec).bare }));
  } catch {
    return change(structuredClone({ ...object, spec: padSpec(definition.spec, object.spec) }));
  }
}

function step(
  object: AnyObject,
  from: CustomKind,
  version: string,
  change: OtherVersion["toHub"],
): AnyObject {
  const apiVersion = `${from.group}/${version}`;
  if (!change) return { ...object, apiVersion };
  const { spec, status, metadata } = changed(change, from, object);
  const { observedGeneration, conditions, opless } = isMap(object.status) ? object.status : ({} as AnyObject);
  const { labels, annotations } = { ...object.metadata, ...metadata };
  return {
    ...object,
    apiVersion,
    metadata: { ...object.metadata, labels, annotations },
    spec: object.spec === undefined ? undefined : spec,
    status: object.status === undefined ? undefined : { ...status!, observedGeneration, conditions, opless },
  };
}

/** Converts an object to another version of its kind, through the hub. */
export function convert(hub: CustomKind, object: AnyObject, apiVersion: string): AnyObject {
  if (object.apiVersion === apiVersion) return object;
  const [source, target] = [object.apiVersion, apiVersion].map((wanted) => {
    const { version } = splitApiVersion(wanted);
    const other = hub.otherVersions.find(({ kind }) => kind.version === version);
    if (other || version === hub.version) return other;
    throw new OplessError(`This operator does not know ${kindId(hub)} ${version}. Add it with withVersion.`);
  });
  const inHub = source ? step(object, source.kind, hub.version, source.toHub) : object;
  return target ? step(inHub, hub, target.kind.version, target.fromHub) : inHub;
}
