import { type FinalizeContext, reconciler } from "opless";
import { Secret } from "opless/kinds";
import { toJson } from "opless/store";
import {
  brokerLogins,
  type InstanceObject,
  locate,
  ServiceBroker,
  ServiceInstance,
  ServiceInstanceCredential,
  type Tools,
} from "./lookup.ts";

async function unbind(id: string, instance: InstanceObject, ctx: Tools & Pick<FinalizeContext, "action">) {
  await ctx.action(`unbind ${instance.metadata.uid}`, async () => {
    const place = await locate(instance, ctx);
    await place?.client.unbind(place.at, id);
  });
}

/** A credential is a binding at the broker, and a Secret with what that returned. */
export const credentials = reconciler({
  name: "catalog-credential",
  for: ServiceInstanceCredential,
  owns: [Secret],
  reads: [ServiceInstance, ServiceBroker, brokerLogins],
  async reconcile({ metadata, spec }, ctx) {
    const name = spec.instanceName;
    const fields = ["metadata.uid", "metadata.deletionTimestamp", "status.provisioned"];
    const instance = await ctx.get(ServiceInstance, { name }, { fields });
    const usable = instance?.status?.provisioned && !instance.metadata.deletionTimestamp;
    // A scope prunes on its own, so the Secret goes with the instance although the run ends up waiting.
    await ctx.scope("binding", async () => {
      const place = usable && (await locate(instance, ctx));
      if (!place) return;
      const createOnly = async () => {
        const content = { namespace: metadata.namespace ?? "", parameters: spec.parameters };
        let bound = {};
        // An action, so that a dry run binds nothing. Its key is new each time: the Secret may have been lost.
        await ctx.action(`bind ${ctx.now.getTime()}`, async () => {
          bound = await place.client.bind(place.at, metadata.uid, content);
        });
        const text = Object.entries(bound).map(([key, value]) => [
          key.replace(/[^\w.-]/g, "_"),
          typeof value === "string" ? value : toJson(value),
        ]);
        return { stringData: Object.fromEntries(text) };
      };
      await ctx.apply(Secret, { metadata: { name: spec.secretName } }, { createOnly, precious: false });
    });
    if (usable) return;
    if (instance?.metadata.deletionTimestamp) {
      await unbind(metadata.uid, instance, ctx);
      ctx.status({ unboundFrom: instance.metadata.uid });
    }
    const state =
      !instance || instance.metadata.deletionTimestamp ? "does not exist" : "is not provisioned yet";
    ctx.wait(
      "InstanceNotReady",
      `ServiceInstance ${name} ${state}. This credential is bound once it is ready.`,
    );
  },
  async finalize({ metadata, spec }, ctx) {
    const instance = await ctx.get(ServiceInstance, { name: spec.instanceName });
    if (instance?.status?.provisioned) await unbind(metadata.uid, instance, ctx);
  },
});
