import type { ClusterReport, Context, Report } from "../api/context.ts";
import type { JsonMap } from "../kube/json.ts";
import type { Federated } from "./kinds.ts";

/** A member's status, and the reason of its scope, while its copy is kept from a doubtful removal. */
export const removalHeld = "RemovalHeld";

/** kubefed's word for each of our reasons that says by itself what went wrong. */
const words: Record<string, string> = {
  ApplyOverridesFailed: "ApplyOverridesFailed",
  ClusterNotReady: "ClusterNotReady",
  ClusterUnreachable: "ClusterNotReady",
  ClusterMisconfigured: "ClientRetrievalFailed",
  NotOwned: "AlreadyExists",
  LeftAlone: "ManagedLabelFalse",
  Terminating: "WaitingForRemoval",
  [removalHeld]: removalHeld,
};

/** What a member's scope returns. */
export interface Delivery {
  /** The write failed on a copy that exists. */
  updating?: boolean;
  remoteStatus?: JsonMap;
  /** The member is not placed, and was only searched for a copy. */
  searched?: boolean;
}

function entryOf({ name, leaving, value, problem }: ClusterReport) {
  const { updating, remoteStatus } = (value ?? {}) as Delivery;
  const otherwise = leaving ? "DeletionFailed" : updating ? "UpdateFailed" : "CreationFailed";
  return { name, status: problem && (words[problem.reason] ?? otherwise), remoteStatus };
}

const overallWords: Record<string, string> = {
  NamespaceNotFederated: "NamespaceNotFederated",
  // The kind is FederatedNamespace, as the core kinds are there whenever this runs.
  KindNotInstalled: "NamespaceNotFederated",
  ComputePlacementFailed: "ComputePlacementFailed",
};

/** Writes a run's outcome in kubefed's format. */
export function reportPropagation(
  { problem, clusters }: Report,
  ctx: Pick<Context<Federated>, "status" | "condition">,
): void {
  const failures = clusters.flatMap((each) => (each.problem ? `${each.name}: ${each.problem.message}` : []));
  const overall = problem && (overallWords[problem.reason] ?? "ClusterRetrievalFailed");
  const reason = overall ?? (failures.length > 0 ? "CheckClusters" : "");
  ctx.condition("Propagation", !reason, { reason, message: problem?.message ?? failures.join("\n") });
  const listed = clusters.filter((each) => each.problem || !(each.value as Delivery | undefined)?.searched);
  ctx.status({ clusters: listed.length > 0 ? listed.map(entryOf) : undefined });
}

export const entryFor = ({ status }: Federated, member: string) =>
  status?.clusters?.find(({ name }) => name === member);

/** Whether the last run ended before it reached the members, so that `status.clusters` may leave some out. */
export function stoppedEarly({ status }: Federated): boolean {
  const reason = status?.conditions?.find(({ type }) => type === "Propagation")?.reason;
  return Boolean(reason) && reason !== "CheckClusters";
}
