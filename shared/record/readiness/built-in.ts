import {
  condition,
  explain,
  failed,
  isTrue,
  type Observed,
  type Readiness,
  ready,
  unmet,
  waiting,
} from "./conditions.ts";

/** The parts of the built-in kinds that the rules below read. */
type Workload = Observed<
  {
    replicas?: number;
    type?: string;
    paused?: boolean;
    minReadySeconds?: number;
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  },
  {
    phase?: string;
    loadBalancer?: { ingress?: unknown[] };
    containerStatuses?: { name: string; state?: { waiting?: { reason?: string } } }[];
  }
>;

const count = ({ status }: Workload, field: string) => Number(status?.[field] ?? 0);
const replicas = ({ spec }: Workload) => spec?.replicas ?? 1;

/** Waits until each named status counter has reached `wanted`. */
function short(object: Workload, wanted: number, counters: Record<string, string>): Readiness | undefined {
  const behind = Object.keys(counters).find((field) => count(object, field) < wanted);
  return behind ? waiting(`${count(object, behind)} of ${wanted} pods are ${counters[behind]}`) : undefined;
}

const notSeenYet = waiting("its controller has not seen it yet");
/** With no replicas, every counter is as it should be before the controller has done anything. */
const seen = (object: Workload) =>
  replicas(object) > 0 || object.status?.observedGeneration ? ready : notSeenYet;

const surplus = (object: Workload) =>
  count(object, "replicas") > replicas(object) ? waiting("old pods are still terminating") : undefined;

function replicaSet(object: Workload): Readiness {
  if (isTrue(object, "ReplicaFailure")) return waiting(explain(condition(object, "ReplicaFailure")));
  const counters = {
    fullyLabeledReplicas: "labelled",
    availableReplicas: "available",
    readyReplicas: "ready",
  };
  return short(object, replicas(object), counters) ?? surplus(object) ?? ready;
}

const inPhase = (phase: string) => (object: Workload) =>
  object.status?.phase === phase ? ready : waiting(`it is ${object.status?.phase ?? "new"}, not ${phase}`);

export const builtInRules: Record<string, (object: Workload) => Readiness> = {
  "Deployment.apps"(object) {
    const progressing = condition(object, "Progressing");
    if (progressing?.reason === "ProgressDeadlineExceeded") return failed(explain(progressing));
    const counters = {
      updatedReplicas: "up to date",
      availableReplicas: "available",
      readyReplicas: "ready",
    };
    const rolling = progressing && progressing.reason !== "NewReplicaSetAvailable" && !object.spec?.paused;
    return (
      short(object, replicas(object), counters) ??
      surplus(object) ??
      unmet(object, [], ["Available"]) ??
      (rolling ? waiting(explain(progressing)) : seen(object))
    );
  },
  "StatefulSet.apps"(object) {
    const { type, rollingUpdate } = object.spec?.updateStrategy ?? {};
    const updated = type === "OnDelete" ? 0 : replicas(object) - (rollingUpdate?.partition ?? 0);
    const { currentRevision, updateRevision } = object.status ?? {};
    const whole = type !== "OnDelete" && rollingUpdate?.partition === undefined;
    const counter =
      whole && count(object, "currentReplicas") >= replicas(object) ? "currentReplicas" : "updatedReplicas";
    return (
      short(object, replicas(object), { readyReplicas: "ready" }) ??
      short(object, object.spec?.minReadySeconds ? replicas(object) : 0, {
        availableReplicas: "available",
      }) ??
      short(object, updated, { [counter]: "up to date" }) ??
      surplus(object) ??
      (whole && currentRevision !== updateRevision ? waiting("its update has not finished") : ready)
    );
  },
  "DaemonSet.apps"(object) {
    if (!object.status?.observedGeneration || object.status.desiredNumberScheduled === undefined)
      return notSeenYet;
    const counters = {
      // With OnDelete, pods are updated only when somebody deletes them.
      ...(object.spec?.updateStrategy?.type !== "OnDelete" && { updatedNumberScheduled: "up to date" }),
      numberAvailable: "available",
      numberReady: "ready",
    };
    return short(object, count(object, "desiredNumberScheduled"), counters) ?? ready;
  },
  "ReplicaSet.apps": replicaSet,
  ReplicationController: replicaSet,
  "Job.batch"(object) {
    if (isTrue(object, "Failed")) return failed(explain(condition(object, "Failed")));
    return isTrue(object, "Complete") ? ready : waiting("it has not completed");
  },
  Pod(object) {
    const phase = object.status?.phase;
    if (phase === "Failed") return failed(String(object.status?.message ?? "a container failed"));
    if (phase === "Succeeded" || isTrue(object, "Ready")) return ready;
    // kstatus calls these two failed, but the pod has not ended, and both often pass by themselves.
    const crashing = object.status?.containerStatuses?.find(
      ({ state }) => state?.waiting?.reason === "CrashLoopBackOff",
    );
    if (crashing) return waiting(`its container ${crashing.name} keeps crashing`);
    return unmet(object, [], ["PodScheduled"]) ?? waiting(`it is ${phase ?? "new"} and not ready`);
  },
  Service: ({ spec, status }) =>
    spec?.type === "LoadBalancer" && !status?.loadBalancer?.ingress?.length
      ? waiting("its load balancer has no address")
      : ready,
  PersistentVolumeClaim: inPhase("Bound"),
  Namespace: inPhase("Active"),
  "CustomResourceDefinition.apiextensions.k8s.io"(object) {
    const names = condition(object, "NamesAccepted");
    if (names?.status === "False") return failed(explain(names));
    const established = condition(object, "Established");
    if (established?.status === "False" && established.reason !== "Installing")
      return failed(explain(established));
    return isTrue(object, "Established") ? ready : waiting("it is not established");
  },
  "APIService.apiregistration.k8s.io": (object) => unmet(object, ["Available"]) ?? ready,
};
