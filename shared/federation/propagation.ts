import type { Context } from "../api/context.ts";
import { TerminalError } from "../api/errors.ts";
import { type Reconciler, reconciler } from "../api/reconciler.ts";
import type { Kind, KindInfo, Ref } from "../kube/object.ts";
import { hexDigest } from "../record/hash.ts";
import { deliver, isManaged, isNamespaceKind, settingsIn } from "./copy.ts";
import {
  defaultGroup,
  defaultVersion,
  type Federated,
  federatedKind,
  FederatedTypeConfig,
  kindOf,
  KubeFedCluster,
  KubeFedConfig,
  kubefedFinalizer,
  managedLabel,
  type Member,
  orphanAnnotation,
  qualifiedName,
  type TypeConfig,
} from "./kinds.ts";
import { federationMembers } from "./member-source.ts";
import { doubtAbout, placed } from "./placement.ts";
import { type Delivery, entryFor, removalHeld, reportPropagation, stoppedEarly } from "./status.ts";

const FederatedNamespace = federatedKind({
  group: defaultGroup,
  version: defaultVersion,
  kind: "FederatedNamespace",
  pluralName: "federatednamespaces",
  scope: "Namespaced",
});

/** Leaves out what a health probe changes, short of its verdict. */
const memberFields = ["metadata.labels", "spec", "status.unavailable"];

/** It is part of every copy's ownership mark. */
const propagatorName = (kind: KindInfo): string =>
  kind.group === defaultGroup && kind.plural.length <= 63
    ? kind.plural
    : `${kind.plural.slice(0, 54)}-${hexDigest(qualifiedName(kind)).slice(0, 8)}`;

const isOrphan = ({ metadata }: Federated) => metadata.annotations?.[orphanAnnotation] === "true";

/**
 * The objects whose placements also limit a namespaced object: its FederatedNamespace, or none where it needs
 * none. `undefined` means that it may go nowhere.
 */
async function namespaceLimits(ctx: Context, object: Federated, system: string) {
  const { namespace = "" } = object.metadata;
  const notFederated = (remedy: string) =>
    ctx.wait("NamespaceNotFederated", `Namespace ${namespace} is not federated. ${remedy}`);
  const federated = await ctx.get(FederatedNamespace, { name: namespace }, { fields: ["spec.placement"] });
  if (federated) return [federated];
  if (namespace === system && (await settingsIn(ctx, system))?.scope === "Namespaced") return [];

  // Waiting at the top removes nothing. Disabling a type, or deleting an orphan's namespace, must not.
  const enabled = await ctx.get(
    FederatedTypeConfig,
    { name: "namespaces", namespace: system },
    { fields: ["spec"] },
  );
  if (!enabled) notFederated(`Run "opless federate enable namespaces".`);
  const remedy = `Create FederatedNamespace ${namespace}/${namespace}.`;
  if (isOrphan(object)) notFederated(remedy);
  await ctx.scope("(placement)", () => notFederated(remedy));
  return undefined;
}

/** Keeps the copy in a member that is no longer placed. Call it in that member's scope. */
async function holdRemoval(ctx: Context, object: Federated, member: Member, target: Kind, doubt: string) {
  const { name } = object.metadata;
  const assumed = entryFor(object, member.metadata.name) || member.status?.unavailable;
  if (!assumed && !isManaged(await ctx.get(target, { name }, { fields: ["metadata.labels"] }))) {
    return { searched: true } satisfies Delivery;
  }
  return ctx.wait(removalHeld, `The copy is not removed, because ${doubt}. Correct that, or take it out.`);
}

/** The reconciler that propagates one type. */
export function propagator({
  metadata: config,
  spec,
}: Pick<TypeConfig, "spec"> & { metadata: Ref }): Reconciler {
  const system = config.namespace as string;
  const federated = federatedKind(spec.federatedType);
  const target = kindOf(spec.targetType);
  const isNamespace = isNamespaceKind(target);

  return reconciler({
    name: propagatorName(federated),
    for: federated,
    owns: [{ kind: target, remote: true }],
    patches: isNamespace ? [{ kind: target, remote: true }] : [],
    reads: [
      ...[KubeFedCluster, FederatedTypeConfig, KubeFedConfig].map((kind) => ({ kind, namespace: system })),
      isNamespace ? { kind: target, names: ["kube-system"] } : { kind: FederatedNamespace },
    ],
    clusters: { namespace: system, sources: [federationMembers] },
    stateNamespace: system,
    replacesFinalizers: [kubefedFinalizer],
    dropsOnOrphan: [managedLabel],
    leave: ({ metadata }) => metadata.labels?.[managedLabel] === "false",

    async reconcile(object, ctx: Context) {
      const { name, namespace } = object.metadata;
      if (isNamespace && name !== namespace) {
        throw new TerminalError(
          `A FederatedNamespace has the name of the namespace that it is in. Name it ${namespace}.`,
          { reason: "ComputePlacementFailed" },
        );
      }
      const [members, limits, current] = await Promise.all([
        ctx.list(KubeFedCluster, {}, { namespace: system, fields: memberFields }),
        target.namespaced ? namespaceLimits(ctx, object, system) : [],
        // As an input, a change of these reaches the objects that have settled.
        ctx.get(FederatedTypeConfig, config, { fields: ["spec.targetType", "spec.statusCollection"] }),
      ]);
      const { targetType, statusCollection } = current?.spec ?? spec;
      const type = { target: kindOf(targetType), system, collectsStatus: statusCollection === "Enabled" };
      const placements = [object, ...(limits ?? [])].map((by) => ({ by, chosen: placed(by, members) }));
      if (!limits) return;

      const visit = (member: Member) => {
        const { name: cluster } = member.metadata;
        const there = (part: () => unknown) =>
          ctx.scope(cluster, part, { cluster: { kind: "KubeFedCluster", name: cluster } });
        const excluding = placements.filter(({ chosen }) => !chosen.includes(member));
        if (excluding.length === 0) {
          const down = `The cluster fails its health probe. See KubeFedCluster ${system}/${cluster}.`;
          return there(() =>
            member.status?.unavailable
              ? ctx.wait("ClusterNotReady", down)
              : deliver(ctx, object, cluster, type),
          );
        }
        if (!entryFor(object, cluster) && !stoppedEarly(object)) return undefined;
        const doubts = excluding.map(({ by }) => doubtAbout(by, cluster, members));
        if (!doubts.every(Boolean)) return undefined;
        return there(() => holdRemoval(ctx, object, member, type.target, doubts.join(", and ")));
      };
      await Promise.all(members.map(visit));
    },

    async finalize(object, ctx) {
      // Deleting a disabled type's CRD deletes its objects, which must not take the copies with them.
      const current = await ctx.get(FederatedTypeConfig, config, { fields: ["spec.propagation"] });
      if (current?.spec.propagation !== "Enabled")
        ctx.wait("Disabled", `Propagation of ${config.name} is disabled.`);
      return isOrphan(object) ? "orphan" : undefined;
    },

    report: reportPropagation,
  });
}
