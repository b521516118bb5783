import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { installCrds } from "../../../shared/crd/install.ts";
import { readinessOf } from "../../../shared/record/readiness.ts";
import { useCluster } from "../../support/cluster.ts";
import { conditionOf, eventually } from "../../support/operator.ts";
import { stagedOn } from "../../support/stage.ts";
import { Thing, thingReconciler } from "../../support/thing.ts";

/** Conditions from text such as `Ready=False:Pending@1`, where `@1` is the generation that it is about. */
const holding = (...texts: string[]) => ({
  conditions: texts.map((text) => {
    const [, type, status = "True", reason = "Because", generation] =
      /^(\w+)(?:=(\w+))?(?::(\w+))?(?:@(\d+))?$/.exec(text)!;
    const observedGeneration = generation ? Number(generation) : undefined;
    return {
      type,
      status,
      reason,
      observedGeneration,
      message: reason,
      lastTransitionTime: "2025-01-01T00:00:00Z",
    };
  }),
});

const pods = {
  observedGeneration: 2,
  replicas: 2,
  updatedReplicas: 2,
  readyReplicas: 2,
  availableReplicas: 2,
};
const two = { replicas: 2 };
const daemons = { observedGeneration: 2, desiredNumberScheduled: 2, numberAvailable: 2, numberReady: 2 };
const onDelete = { updateStrategy: { type: "OnDelete" } };
const crashing = { name: "a", state: { waiting: { reason: "CrashLoopBackOff" } } };
const parent = (name: string, ...texts: string[]) => ({
  parentRef: { name },
  controllerName: "example.com/a",
  ...holding(...texts),
});
const attached = { parentRefs: [{ name: "a" }, { name: "b", namespace: "here" }] };
const gateways = "gateway.networking.k8s.io";

// Each object is at generation 2.
const cases: Record<string, [state: string, what: string, spec: unknown, status: unknown][]> = {
  "Deployment.apps": [
    ["ready", "rolled out", two, { ...pods, ...holding("Available", "Progressing:NewReplicaSetAvailable") }],
    [
      "ready",
      "paused with all pods updated",
      { ...two, paused: true },
      { ...pods, ...holding("Progressing=Unknown:DeploymentPaused") },
    ],
    ["waiting", "still progressing", two, { ...pods, ...holding("Progressing:ReplicaSetUpdated") }],
    ["waiting", "with an old pod", two, { ...pods, replicas: 3 }],
    ["waiting", "with no replicas, and not yet seen", { replicas: 0 }, {}],
    ["waiting", "with a restored status from a later generation", two, { ...pods, observedGeneration: 7 }],
    [
      "failed",
      "past its deadline",
      two,
      { ...pods, ...holding("Progressing=False:ProgressDeadlineExceeded") },
    ],
  ],
  "StatefulSet.apps": [
    [
      "ready",
      "updated up to its partition",
      { ...two, updateStrategy: { rollingUpdate: { partition: 1 } } },
      { ...pods, updatedReplicas: 1 },
    ],
    ["ready", "with OnDelete and old pods", { ...two, ...onDelete }, { ...pods, updatedReplicas: 0 }],
    [
      "waiting",
      "with OnDelete and a pod that is not ready",
      { ...two, ...onDelete },
      { ...pods, readyReplicas: 1 },
    ],
    [
      "waiting",
      "between revisions",
      two,
      { ...pods, currentReplicas: 2, currentRevision: "a", updateRevision: "b" },
    ],
    ["waiting", "within minReadySeconds", { ...two, minReadySeconds: 5 }, { ...pods, availableReplicas: 1 }],
  ],
  "DaemonSet.apps": [
    ["ready", "with OnDelete and old pods", onDelete, daemons],
    ["waiting", "with OnDelete and a pod that is not ready", onDelete, { ...daemons, numberReady: 1 }],
    ["waiting", "with old pods", {}, daemons],
  ],
  "ReplicaSet.apps": [
    ["ready", "with all its pods", two, { ...pods, fullyLabeledReplicas: 2 }],
    ["waiting", "with a pod that lacks a label", two, { ...pods, fullyLabeledReplicas: 1 }],
  ],
  Pod: [
    ["waiting", "that keeps crashing", {}, { phase: "Running", containerStatuses: [crashing] }],
    ["failed", "that has failed", {}, { phase: "Failed" }],
  ],
  "CustomResourceDefinition.apiextensions.k8s.io": [
    ["waiting", "being installed", {}, holding("Established=False:Installing")],
    ["failed", "that cannot be established", {}, holding("Established=False:NotAccepted")],
  ],
  "APIService.apiregistration.k8s.io": [["waiting", "that does not answer", {}, holding("Available=False")]],
  "NetworkPolicy.networking.k8s.io": [["ready", "with no status", {}, undefined]],
  "Widget.example.k8s.io": [
    ["waiting", "with no status", {}, undefined],
    ["waiting", "with an empty status", {}, {}],
    [
      "ready",
      "with other things under familiar names",
      {},
      { conditions: "fine", observedGeneration: "7f9c" },
    ],
    ["waiting", "that stalled on an earlier spec", {}, holding("Stalled@1")],
    ["ready", "whose only condition is Synced", {}, holding("Synced")],
  ],
  [`GatewayClass.${gateways}`]: [
    ["waiting", "with its default status", {}, holding("Accepted=Unknown:Pending")],
    ["ready", "once accepted", {}, holding("Accepted@2")],
  ],
  [`Gateway.${gateways}`]: [
    ["waiting", "that is only accepted", {}, holding("Accepted@2")],
    ["waiting", "programmed for an earlier spec", {}, holding("Accepted@2", "Programmed@1")],
    [
      "waiting",
      "whose listener lacks its certificate",
      {},
      { ...holding("Accepted", "Programmed"), listeners: [holding("ResolvedRefs=False")] },
    ],
    [
      "ready",
      "once programmed",
      {},
      { ...holding("Accepted@2", "Programmed@2"), listeners: [holding("Conflicted=False")] },
    ],
  ],
  [`GRPCRoute.${gateways}`]: [
    ["waiting", "that one of two parents has accepted", attached, { parents: [parent("a", "Accepted")] }],
    [
      "waiting",
      "whose backend is missing",
      attached,
      { parents: [parent("a", "Accepted"), parent("b", "Accepted", "ResolvedRefs=False")] },
    ],
    [
      "ready",
      "that only a former parent refuses",
      attached,
      { parents: [parent("a", "Accepted"), parent("b", "Accepted"), parent("c", "Accepted=False@1")] },
    ],
  ],
  [`BackendTLSPolicy.${gateways}`]: [
    ["waiting", "that is refused", {}, { ancestors: [holding("Accepted=False")] }],
    ["ready", "once accepted", {}, { ancestors: [holding("Accepted")] }],
  ],
  [`ReferenceGrant.${gateways}`]: [["ready", "with no status", {}, undefined]],
  "VolumeSnapshotClass.snapshot.storage.k8s.io": [["ready", "with no status", undefined, undefined]],
  "Certificate.cert-manager.io": [
    ["waiting", "being issued for the first time", {}, holding("Issuing")],
    ["ready", "being renewed", {}, holding("Ready@2", "Issuing@2")],
  ],
  "CertificateRequest.cert-manager.io": [["failed", "that is denied", {}, holding("Ready=False:Denied")]],
  "Bucket.s3.aws.upbound.io": [
    ["waiting", "with no conditions", { forProvider: {} }, { atProvider: {} }],
    [
      "waiting",
      "whose update is refused",
      { forProvider: {} },
      holding("Ready", "Synced=False:ReconcileError"),
    ],
    ["ready", "once available", { forProvider: {} }, holding("Ready", "Synced:ReconcileSuccess")],
  ],
  "Composite.example.com": [
    ["waiting", "that Crossplane has only synced", {}, holding("Synced:ReconcileSuccess")],
  ],
  "Provider.pkg.crossplane.io": [
    ["waiting", "that is only installed", {}, holding("Installed", "Healthy=Unknown")],
    ["ready", "once healthy", {}, holding("Installed", "Healthy")],
  ],
  "ProviderConfig.aws.upbound.io": [["ready", "with no status", {}, undefined]],
  "Composition.apiextensions.crossplane.io": [["ready", "with no status", {}, undefined]],
  "HelmRelease.helm.toolkit.fluxcd.io": [
    ["waiting", "with its default status", {}, { observedGeneration: -1 }],
    ["waiting", "being upgraded", {}, { observedGeneration: 2, ...holding("Ready@2", "Reconciling@2") }],
    ["failed", "out of retries", {}, { observedGeneration: 2, ...holding("Ready=False@2", "Stalled@2") }],
    ["ready", "once released", {}, { observedGeneration: 2, ...holding("Ready@2") }],
  ],
  "HelmRepository.source.toolkit.fluxcd.io": [
    ["ready", "of type oci", { type: "oci" }, { observedGeneration: -1 }],
  ],
  "Broker.eventing.knative.dev": [["waiting", "with no conditions", {}, { observedGeneration: 2 }]],
};

test.each(
  Object.entries(cases).flatMap(([id, rows]) =>
    rows.map(([state, what, ...rest]) => [id, what, state, ...rest]),
  ),
)("a %s %s is %s", (id, _, state, spec, status) => {
  const [kind, ...group] = id.split(".");
  const object = { metadata: { namespace: "here", generation: 2 }, spec, status };
  expect(readinessOf({ kind, group: group.join(".") }, object).state).toBe(state);
});

const publicFiles = process.env.OPLESS_PUBLIC_FILES ?? "";

describe.skipIf(!publicFiles)("ready(), on a published CRD,", () => {
  const cluster = useCluster();
  const staged = stagedOn(cluster);
  const files = [
    "gateway-api-httproute",
    "cert-manager-certificate",
    "csi-volumesnapshot",
    "knative-service",
  ].flatMap((name) => ["-f", join(publicFiles, "crds", `${name}.yaml`)]);
  beforeAll(async () => {
    await Promise.all([installCrds(cluster.kube, [Thing]), cluster.kubectl("create", ...files)]);
    await cluster.established(...files);
  });

  // After the first message, each status with what the primary then waits for. The last is ready.
  for (const [group, kind, spec, first, ...steps] of [
    [
      gateways,
      "HTTPRoute",
      { parentRefs: [{ name: "a" }] },
      "Gateway a has not accepted it",
      [{ parents: [parent("a", "Accepted=False:NotAllowedByListeners@1")] }, "NotAllowedByListeners"],
      [{ parents: [parent("a", "Accepted@1", "ResolvedRefs@1")] }],
    ],
    [
      "cert-manager.io",
      "Certificate",
      { secretName: "a", issuerRef: { name: "a" } },
      "has not reported the Ready condition",
      [holding("Ready@0"), "has not seen the latest change"],
      [holding("Ready@1")],
    ],
    [
      "snapshot.storage.k8s.io",
      "VolumeSnapshot",
      { source: { persistentVolumeClaimName: "a" } },
      "not ready to use",
      [{ readyToUse: false, error: { message: "No space" } }, "No space"],
      [{ readyToUse: true, error: null }],
    ],
    [
      "serving.knative.dev",
      "Service",
      {},
      "has not reported the Ready condition",
      [
        { observedGeneration: 1, conditions: [{ type: "Ready", status: "Unknown", reason: "Deploying" }] },
        "Deploying",
      ],
      [{ conditions: [{ type: "Ready", status: "True" }] }],
    ],
  ]) {
    staged(`waits until the controller of a ${kind} reports success`, async (t) => {
      const target = { group, version: "v1", kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
      await t.run(
        thingReconciler(async (_, ctx) => (await ctx.apply(target, { spec })).ready(), { owns: [target] }),
      );
      const waitsFor = (text: string) =>
        eventually(async () => t.expect(conditionOf(await t.get(Thing, "a"))?.message).toContain(text));
      await t.create(Thing, "a", { spec: {} });
      await waitsFor(first);
      for (const [status, message] of steps) {
        await t.edit(target, "a", { status }, { subresource: "status" });
        await (message ? waitsFor(message) : t.reaches(Thing, "a"));
      }
    });
  }
});
