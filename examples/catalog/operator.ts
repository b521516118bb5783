import { reconciler } from "opless";
import { credentials } from "./credentials.ts";
import { instances } from "./instances.ts";
import { brokerLogins, clientOf, ServiceBroker, ServiceClass, ServiceInstance } from "./lookup.ts";

/** A broker's catalog becomes ServiceClasses. */
const brokers = reconciler({
  name: "catalog-broker",
  for: ServiceBroker,
  owns: [ServiceClass],
  reads: [brokerLogins, { kind: ServiceInstance, crossNamespace: true }],
  async reconcile(broker, ctx) {
    ctx.recheck({ every: "15m" });
    const services = await (await clientOf(broker, ctx)).services();
    const applying = services.map(({ id, name, description, bindable, plan_updateable, plans }) =>
      ctx.apply(
        ServiceClass,
        {
          metadata: {
            name:
              name
                .toLowerCase()
                .match(/[a-z0-9]+/g)
                ?.join("-") ?? id,
          },
          spec: {
            brokerName: broker.metadata.name,
            externalID: id,
            description,
            plans: plans.map((plan) => ({
              name: plan.name,
              description: plan.description,
              externalID: plan.id,
              updatable: plan.plan_updateable ?? plan_updateable ?? false,
              bindable: plan.bindable ?? bindable,
            })),
          },
        },
        { precious: false },
      ),
    );
    await Promise.all(applying);
  },
  async finalize({ metadata }, ctx) {
    const all = await ctx.list(ServiceInstance, {}, { allNamespaces: true, fields: ["status.offer"] });
    const user = all.find(({ status }) => status?.offer?.brokerName === metadata.name)?.metadata;
    if (user)
      ctx.wait("InUse", `ServiceInstance ${user.namespace}/${user.name} needs this broker. Delete it.`);
  },
});

// No reconciler is for this kind, so `opless install` finds it here.
export { ServiceClass };
export default [brokers, instances, credentials];
