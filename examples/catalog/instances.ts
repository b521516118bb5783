import { reconciler, TerminalError } from "opless";
import {
  brokerLogins,
  locate,
  ServiceBroker,
  ServiceClass,
  ServiceInstance,
  ServiceInstanceCredential,
  type Tools,
} from "./lookup.ts";

function pollAgain(ctx: Tools, reason: string, description?: string | null): never {
  ctx.recheck({ every: "1s" });
  return ctx.wait(reason, description ?? "The broker is working on it.");
}

/** An instance is provisioned, kept up to date, and deprovisioned once nothing is bound to it. */
export const instances = reconciler({
  name: "catalog-instance",
  for: ServiceInstance,
  reads: [ServiceClass, ServiceBroker, ServiceInstanceCredential, brokerLogins],
  async reconcile(instance, ctx) {
    const { metadata, spec, status = {} } = instance;
    const { generation = 1, namespace = "" } = metadata;
    let { provisioned, offer: held } = status;
    // A complete run keeps only the status that it sets, and this is our memory of the broker.
    ctx.status({ offer: status.offer, dashboardURL: status.dashboardURL, provisioned });
    const place = await locate(instance, ctx);
    if (place && status.operation) {
      const { state, description } = await place.client.progress(place.at, status.operation);
      if (state === "in progress") pollAgain(ctx, provisioned ? "Updating" : "Provisioning", description);
      if (state === "succeeded") {
        provisioned = status.operation.generation;
        held &&= { ...held, planID: status.operation.planID ?? held.planID };
      } else if (status.operation.generation === generation) {
        const message = `The broker failed: ${description ?? "it gave no reason"}. Change the spec to try again.`;
        throw new TerminalError(message, { reason: "OperationFailed" });
      }
      ctx.status({ offer: held, provisioned, operation: undefined });
    }
    if (provisioned === generation) return;

    const name = spec.serviceClassName;
    const { spec: offered } =
      (await ctx.get(ServiceClass, { name })) ??
      ctx.wait(
        "ClassMissing",
        `No broker offers the class ${name}. Add its broker, or choose another class.`,
      );
    const plan =
      offered.plans.find((each) => each.name === spec.planName) ??
      ctx.wait(
        "PlanMissing",
        `Choose one of ${name}'s plans: ${offered.plans.map((each) => each.name).join(", ")}.`,
      );
    const offer = { brokerName: offered.brokerName, serviceID: offered.externalID, planID: plan.externalID };
    if (!place) {
      // Stored first, so that whatever a crash leaves at the broker can be found and deleted.
      ctx.status({ offer });
      ctx.recheck({ at: ctx.now.getTime() + 1 });
      return ctx.wait("Provisioning", "The broker is about to be asked.");
    }
    if (offer.serviceID !== place.at.serviceID || offer.brokerName !== status.offer?.brokerName) {
      throw new TerminalError(`The class ${name} is now another service. Create a new instance.`);
    }

    const from = offered.plans.find((each) => each.externalID === held?.planID);
    const mayChange = offer.planID === held?.planID || from?.updatable;

    let accepted = false;
    await ctx.action(`generation ${generation}`, async () => {
      const request = [
        { ...place.at, planID: offer.planID },
        { namespace, parameters: spec.parameters },
      ] as const;
      let reply = provisioned ? undefined : await place.client.provision(...request);
      const updating = !reply || reply.code === 409;
      if (updating && !mayChange) {
        const message = `The broker lets no instance leave the plan ${from?.name ?? held?.planID}.`;
        throw new TerminalError(`${message} Set that plan again, or create a new instance.`, {
          reason: "PlanNotUpdatable",
        });
      }
      if (!reply || updating) reply = await place.client.update(...request);
      accepted = reply.code === 202;
      // Until an update has succeeded, the instance is on its old plan.
      ctx.status({
        offer: updating && accepted ? held : offer,
        dashboardURL: reply.dashboard_url ?? status.dashboardURL,
      });
      ctx.status(
        accepted
          ? { operation: { id: reply.operation ?? undefined, generation, planID: offer.planID } }
          : { provisioned: generation },
      );
    });
    if (accepted) pollAgain(ctx, provisioned ? "Updating" : "Provisioning");
  },
  async finalize(instance, ctx) {
    const { metadata, status } = instance;
    const place = await locate(instance, ctx);
    if (!place) return;
    // Each credential answers for itself, so none can be binding at this moment.
    const bound = (await ctx.list(ServiceInstanceCredential)).find(
      (each) => each.spec.instanceName === metadata.name && each.status?.unboundFrom !== metadata.uid,
    );
    if (bound) ctx.wait("Unbinding", `ServiceInstanceCredential ${bound.metadata.name} has to unbind first.`);

    if (status?.operation?.deleting) {
      const { state, description } = await place.client.progress(place.at, status.operation);
      if (state === "succeeded") return;
      if (state === "in progress") pollAgain(ctx, "Deprovisioning", description);
      ctx.status({ operation: undefined });
      throw new Error(`The broker failed to deprovision: ${description ?? "it gave no reason"}.`);
    }
    // A new key for each attempt: a recorded one would be skipped, and pass for success.
    await ctx.action(`deprovision ${metadata.resourceVersion}`, async () => {
      const { code, operation } = await place.client.deprovision(place.at);
      if (code !== 202) return;
      ctx.status({
        operation: { id: operation ?? undefined, generation: metadata.generation ?? 1, deleting: true },
      });
      pollAgain(ctx, "Deprovisioning");
    });
  },
});
