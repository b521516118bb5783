import * as kinds from "opless/kinds";
import type { Kind } from "../../shared/kube/object.ts";
import { workload } from "./thing.ts";

// Changes that an apply alone does not make, from the validation, defaults and update strategies of the
// built-in kinds in Kubernetes 1.34. Each row is a kind, what is asked for first, and what is asked for next.

export type Change = [kind: Kind, before: any, after: any];

const { ConfigMap, CronJob, DaemonSet, Deployment, Job, Pod, Secret, Service, StatefulSet } = kinds;
const other = (group: string, kind: string, plural: string, namespaced = false): any => ({
  group,
  version: "v1",
  kind,
  plural,
  namespaced,
});

/** The same manifest with two sets of fields. */
const varied = (kind: Kind, make: (fields: any) => object) => (before: object, after: object) =>
  [kind, make(before), make(after)] as Change;

const container = { name: "app", image: "app:1" };
const podSpec = (fields: object = {}) => ({ containers: [container], ...fields });
const template = (fields: object = {}, app = "it") => ({
  metadata: { labels: { app } },
  spec: podSpec(fields),
});
const selecting = (app: string) => ({ selector: { matchLabels: { app } }, template: template({}, app) });
const jobSpec = (fields: object = {}, pod: object = {}) => ({
  template: { spec: podSpec({ restartPolicy: "Never", ...pod }) },
  ...fields,
});
const storage = (size: string) => ({
  accessModes: ["ReadWriteOnce"],
  resources: { requests: { storage: size } },
});

const ofSpec = (kind: Kind, base: object = {}) => varied(kind, (spec) => ({ spec: { ...base, ...spec } }));
const ofBody = (kind: Kind, base: object = {}) => varied(kind, (fields) => ({ ...base, ...fields }));
const [deployment, daemonSet, statefulSet, replicaSet] = [
  ofSpec(Deployment, selecting("it")),
  ofSpec(DaemonSet, selecting("it")),
  ofSpec(StatefulSet, selecting("it")),
  ofSpec(kinds.ReplicaSet, selecting("it")),
];
const inContainer = varied(Deployment, (fields) => workload(fields));
const inTemplate = varied(Deployment, (fields) => workload({}, { template: template(fields) }));
const volume = (before: object, after: object) =>
  inTemplate({ volumes: [{ name: "v", ...before }] }, { volumes: [{ name: "v", ...after }] });
const service = ofSpec(Service, { selector: { app: "it" }, ports: [{ port: 80 }] });
const pod = ofSpec(Pod, podSpec());
const podContainer = varied(Pod, (fields) => ({ spec: { containers: [{ ...container, ...fields }] } }));
const job = ofSpec(Job, jobSpec());
const claim = ofSpec(kinds.PersistentVolumeClaim, storage("1Gi"));
const persistentVolume = ofSpec(kinds.PersistentVolume, {
  accessModes: ["ReadWriteOnce"],
  capacity: { storage: "1Gi" },
  hostPath: { path: "/a" },
});
const storageClass = ofBody(kinds.StorageClass, { provisioner: "example.com/a" });
const autoscaler = ofSpec(kinds.HorizontalPodAutoscaler, {
  scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "it" },
  maxReplicas: 3,
});
const roleRef = (name: string) => ({
  roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name },
});
const onNode = (name: string) => ({
  required: { nodeSelectorTerms: [{ matchExpressions: [{ key: "node", operator: "In", values: [name] }] }] },
});
const deviceClaim = (deviceClassName: string) => ({
  spec: { devices: { requests: [{ name: "gpu", exactly: { deviceClassName } }] } },
});
const csr = ofSpec(kinds.CertificateSigningRequest, {
  signerName: "example.com/a",
  usages: ["client auth"],
  request: btoa(`-----BEGIN CERTIFICATE REQUEST-----
MIGMMEACAQAwDTELMAkGA1UEAwwCaXQwKjAFBgMrZXADIQDX45H39Elf9xxftm/q
I7uw8Ze+gu/jfOkHxQdT8x1sA6AAMAUGAytlcANBAFwUgmyA1LHuFnB8khIJrz50
tMotZQ3BoTV7i9xUaSDvT8qyZmu7QmtNpnXd3NYwQ7RZEM/ExJCra74Mcd34EAw=
-----END CERTIFICATE REQUEST-----`),
});

const externalName = { type: "ExternalName", externalName: "example.com", selector: undefined };
const balancer = { type: "LoadBalancer" };
const local = { ...balancer, externalTrafficPolicy: "Local" };
const headless = { clusterIP: "None" };
const account = { serviceAccountName: "admin" };
const http = { httpGet: { port: 80 } };
const indexed = { completionMode: "Indexed", completions: 2, parallelism: 2 };
const field = { valueFrom: { fieldRef: { fieldPath: "metadata.name" } } };

/** The object stays, and ends up as if it had been created so. */
export const inPlace: Record<string, Change> = {
  "a Deployment's default strategy to Recreate": deployment({}, { strategy: { type: "Recreate" } }),
  "a Deployment's RollingUpdate to Recreate": deployment(
    { strategy: { type: "RollingUpdate" } },
    { strategy: { type: "Recreate" } },
  ),
  "a Deployment's surge to Recreate": deployment(
    { strategy: { rollingUpdate: { maxSurge: 2 } } },
    { strategy: { type: "Recreate" } },
  ),
  "a Deployment's Recreate to the default": deployment({ strategy: { type: "Recreate" } }, {}),
  "a Deployment's Recreate to a surge": deployment(
    { strategy: { type: "Recreate" } },
    { strategy: { rollingUpdate: { maxSurge: 2 } } },
  ),
  "a DaemonSet's default strategy to OnDelete": daemonSet({}, { updateStrategy: { type: "OnDelete" } }),
  "a DaemonSet's surge to the default": daemonSet(
    { updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } },
    {},
  ),
  "a StatefulSet's default strategy to OnDelete": statefulSet({}, { updateStrategy: { type: "OnDelete" } }),
  "a StatefulSet's partition to OnDelete": statefulSet(
    { updateStrategy: { rollingUpdate: { partition: 1 } } },
    { updateStrategy: { type: "OnDelete" } },
  ),
  "a StatefulSet's OnDelete to the default": statefulSet({ updateStrategy: { type: "OnDelete" } }, {}),
  "a ReplicationController's labels, from which its selector defaults": ofSpec(kinds.ReplicationController)(
    { template: template({}, "a") },
    { template: template({}, "b") },
  ),
  "a probe from HTTP to a command": inContainer(
    { livenessProbe: http },
    { livenessProbe: { exec: { command: ["true"] } } },
  ),
  "a probe from gRPC to TCP": inContainer(
    { readinessProbe: { grpc: { port: 80 } } },
    { readinessProbe: { tcpSocket: { port: 80 } } },
  ),
  "a probe to none": inContainer({ startupProbe: http }, {}),
  "a hook from HTTP to a sleep": inContainer(
    { lifecycle: { preStop: http } },
    { lifecycle: { preStop: { sleep: { seconds: 1 } } } },
  ),
  "a variable from a field to a value": inContainer(
    { env: [{ name: "A", ...field }] },
    { env: [{ name: "A", value: "a" }] },
  ),
  "a variable from a field to a Secret": inContainer(
    { env: [{ name: "A", ...field }] },
    { env: [{ name: "A", valueFrom: { secretKeyRef: { name: "a", key: "a" } } }] },
  ),
  "a container's port from the default protocol to UDP": inContainer(
    { ports: [{ name: "dns", containerPort: 53 }] },
    { ports: [{ name: "dns", containerPort: 53, protocol: "UDP" }] },
  ),
  "a volume from the default source to a ConfigMap": volume({}, { configMap: { name: "a" } }),
  "a volume from the default source to a claim": volume({}, { persistentVolumeClaim: { claimName: "a" } }),
  "a volume from a ConfigMap to a Secret": volume(
    { configMap: { name: "a" } },
    { secret: { secretName: "a" } },
  ),
  "a volume from a host path to an empty folder": volume({ hostPath: { path: "/a" } }, { emptyDir: {} }),
  "a volume from an empty folder to the downward API": volume({ emptyDir: {} }, { downwardAPI: {} }),
  "a seccomp profile from a file to the runtime's": inTemplate(
    { securityContext: { seccompProfile: { type: "Localhost", localhostProfile: "a" } } },
    { securityContext: { seccompProfile: { type: "RuntimeDefault" } } },
  ),
  "a Deployment's service account to none": inTemplate(account, {}),
  "a service account under its deprecated name": inTemplate({ serviceAccount: "a" }, { serviceAccount: "b" }),
  "a StatefulSet's service account to none": statefulSet({ template: template(account) }, {}),
  "a CronJob's service account to none": varied(CronJob, (fields) => ({
    spec: { schedule: "@daily", jobTemplate: { spec: jobSpec({}, fields) } },
  }))(account, {}),
  "a CronJob's default backoff to one for each index": varied(CronJob, (fields) => ({
    spec: { schedule: "@daily", jobTemplate: { spec: jobSpec(fields) } },
  }))({}, { ...indexed, backoffLimitPerIndex: 1 }),
  "a Pod's image": podContainer({}, { image: "app:2" }),
  "an indexed Job's size": job(indexed, { ...indexed, completions: 3, parallelism: 3 }),
  "a Service from ClusterIP to NodePort": service({}, { type: "NodePort" }),
  "a Service from ClusterIP to ExternalName": service({}, externalName),
  "a Service from NodePort to ClusterIP": service({ type: "NodePort" }, {}),
  "a Service from NodePort to ExternalName": service({ type: "NodePort" }, externalName),
  "a Service from LoadBalancer to ClusterIP": service(balancer, {}),
  "a Service from LoadBalancer to NodePort": service(local, { ...local, type: "NodePort" }),
  "a Service from a LoadBalancer with a class to ClusterIP": service(
    { ...local, loadBalancerClass: "example.com/a" },
    {},
  ),
  "a Service from a LoadBalancer with no node ports to ClusterIP": service(
    { ...balancer, allocateLoadBalancerNodePorts: false },
    {},
  ),
  "a Service from ExternalName to LoadBalancer": service(externalName, balancer),
  "a Service from ExternalName to headless": service(externalName, headless),
  "a Service from headless to ExternalName": service(headless, externalName),
  "a Service's traffic policy from Local to the default": service(local, balancer),
  "a Service's affinity from ClientIP to the default": service({ sessionAffinity: "ClientIP" }, {}),
  "a Service's affinity from ClientIP to None": service(
    { sessionAffinity: "ClientIP" },
    { sessionAffinity: "None" },
  ),
  "a Service's port, from which its target defaults": service({}, { ports: [{ port: 81 }] }),
  "a Service's fixed node port to any": service(
    { type: "NodePort", ports: [{ port: 80, nodePort: 30_001 }] },
    { type: "NodePort" },
  ),
  "a Service's fixed address to any": service({ clusterIP: "10.96.0.11" }, {}),
  "a Service's dual stack to the default": service({ ipFamilyPolicy: "PreferDualStack" }, {}),
  "the ports of a headless Service with no selector": ofSpec(Service, headless)(
    {},
    { ports: [{ port: 80 }] },
  ),
  "an autoscaler's default metric to another": autoscaler(
    {},
    {
      metrics: [
        {
          type: "Resource",
          resource: { name: "memory", target: { type: "AverageValue", averageValue: "1Gi" } },
        },
      ],
    },
  ),
  "a disruption budget from a minimum to a maximum": ofSpec(kinds.PodDisruptionBudget)(
    { minAvailable: 1 },
    { maxUnavailable: 1 },
  ),
  "a network policy's rules, from which its types default": ofSpec(kinds.NetworkPolicy, { podSelector: {} })(
    {},
    { egress: [{}] },
  ),
  "a limit range's maximum, from which its defaults default": ofSpec(kinds.LimitRange)(
    { limits: [{ type: "Container", max: { cpu: "2" } }] },
    { limits: [{ type: "Container", max: { cpu: "1" } }] },
  ),
  "an Ingress's backend from a Service to a resource": ofSpec(kinds.Ingress)(
    { defaultBackend: { service: { name: "a", port: { number: 80 } } } },
    { defaultBackend: { resource: { kind: "Bucket", name: "a" } } },
  ),
  "a webhook from a Service to a URL": varied(kinds.ValidatingWebhookConfiguration, (clientConfig) => ({
    webhooks: [{ name: "a.example.com", clientConfig, sideEffects: "None", admissionReviewVersions: ["v1"] }],
  }))({ service: { name: "a", namespace: "a" } }, { url: "https://127.0.0.1:1" }),
};

/** The server cannot make the change, whether it says so or quietly keeps the old value. */
export const immutable: Record<string, Change> = {
  "a Deployment's selector": deployment({}, selecting("b")),
  "a Deployment's selector and strategy": deployment(
    {},
    { ...selecting("b"), strategy: { type: "Recreate" } },
  ),
  "a DaemonSet's selector": daemonSet({}, selecting("b")),
  "a ReplicaSet's selector": replicaSet({}, selecting("b")),
  "a StatefulSet's selector": statefulSet({}, selecting("b")),
  "a StatefulSet's service": statefulSet({ serviceName: "a" }, { serviceName: "b" }),
  "a StatefulSet's pod management": statefulSet({ podManagementPolicy: "Parallel" }, {}),
  "a StatefulSet's claim templates": varied(StatefulSet, (spec) =>
    workload({}, { volumeClaimTemplates: [{ metadata: { name: "data" }, spec }] }),
  )(storage("1Gi"), storage("2Gi")),
  "a ControllerRevision's data": ofBody(kinds.ControllerRevision, { revision: 1 })(
    { data: { a: 1 } },
    { data: { a: 2 } },
  ),
  "a Job's template": job({}, jobSpec({}, { hostname: "a" })),
  "a Job's service account": job(jobSpec({}, account), {}),
  "a Job's completions": job({}, { completions: 2 }),
  "an indexed Job's completions alone": job(indexed, { ...indexed, completions: 3 }),
  "a Job's completion mode": job({}, indexed),
  "a Job's failure policy": job(
    {},
    { podFailurePolicy: { rules: [{ action: "FailJob", onExitCodes: { operator: "In", values: [1] } }] } },
  ),
  "a Job's success policy": job(indexed, { ...indexed, successPolicy: { rules: [{ succeededCount: 1 }] } }),
  "a Job's backoff for each index": job(indexed, { ...indexed, backoffLimitPerIndex: 1 }),
  "a Job's controller": job({}, { managedBy: "example.com/a" }),
  "a Pod's args": podContainer({ args: ["a"] }, { args: ["b"] }),
  "a Pod's variables": podContainer({}, { env: [{ name: "A", value: "a" }] }),
  "a Pod's resources": podContainer(
    { resources: { limits: { cpu: "2" } } },
    { resources: { limits: { cpu: "1" } } },
  ),
  "a Pod's containers": pod({}, { containers: [container, { ...container, name: "b" }] }),
  "a Pod's deadline": pod({ activeDeadlineSeconds: 1000 }, { activeDeadlineSeconds: 2000 }),
  "a Pod's tolerations": pod({ tolerations: [{ key: "a", operator: "Exists" }] }, {}),
  "a Pod's scheduling gates": pod({}, { schedulingGates: [{ name: "a" }] }),
  "a Pod's service account": pod(account, {}),
  "a Service from headless to an address": service(headless, {}),
  "a Service from headless to NodePort": service(headless, { type: "NodePort" }),
  "a Service from headless to LoadBalancer": service({ clusterIPs: ["None"], ...headless }, balancer),
  "a Service from an address to headless": service({}, headless),
  "a Service's address": service({ clusterIP: "10.96.0.12" }, { clusterIP: "10.96.0.13" }),
  "a Service's load balancer class": service({ ...balancer, loadBalancerClass: "example.com/a" }, balancer),
  "the class of a Service that holds fixed ports": ofSpec(Service, {
    ...local,
    clusterIP: "10.96.0.14",
    healthCheckNodePort: 30_002,
    ports: [{ port: 80, nodePort: 30_003 }],
  })({}, { loadBalancerClass: "example.com/a" }),
  "a Service's health check port": service(
    { ...local, healthCheckNodePort: 30_004 },
    { ...local, healthCheckNodePort: 30_005 },
  ),
  "an immutable ConfigMap's data": ofBody(ConfigMap, { immutable: true })({ data: { a: "1" } }, {}),
  "an immutable ConfigMap's binary data": ofBody(ConfigMap, { immutable: true })(
    {},
    { binaryData: { a: "YQ==" } },
  ),
  "a ConfigMap's immutability": ofBody(ConfigMap)({ immutable: true }, {}),
  "an immutable Secret's data": ofBody(Secret, { immutable: true })(
    { data: { a: "YQ==" } },
    { data: { a: "Yg==" } },
  ),
  "a Secret's type": ofBody(Secret)({ type: "example.com/a" }, {}),
  "a claim's class": claim({ storageClassName: "a" }, { storageClassName: "b" }),
  "a claim's access modes": claim({}, { accessModes: ["ReadWriteMany"] }),
  "a claim's volume mode": claim({}, { volumeMode: "Block" }),
  "a volume's source": persistentVolume({}, { hostPath: { path: "/b" } }),
  "a volume's mode": persistentVolume({}, { volumeMode: "Block" }),
  "a volume's node": persistentVolume({ nodeAffinity: onNode("a") }, { nodeAffinity: onNode("b") }),
  "a quota's scopes": ofSpec(kinds.ResourceQuota)({ scopes: ["Terminating"] }, { scopes: ["BestEffort"] }),
  "a Node's provider": ofSpec(kinds.Node)({ providerID: "a" }, { providerID: "b" }),
  "a Node's address range": ofSpec(kinds.Node)({ podCIDR: "10.1.0.0/24" }, { podCIDR: "10.2.0.0/24" }),
  "a RoleBinding's role": ofBody(kinds.RoleBinding)(roleRef("a"), roleRef("b")),
  "a ClusterRoleBinding's role": ofBody(kinds.ClusterRoleBinding)(roleRef("a"), roleRef("b")),
  "an EndpointSlice's address type": ofBody(kinds.EndpointSlice)(
    { addressType: "IPv4" },
    { addressType: "IPv6" },
  ),
  "an IngressClass's controller": ofSpec(kinds.IngressClass)(
    { controller: "example.com/a" },
    { controller: "example.com/b" },
  ),
  "a RuntimeClass's handler": ofBody(kinds.RuntimeClass)({ handler: "a" }, { handler: "b" }),
  "a PriorityClass's value": ofBody(kinds.PriorityClass)({ value: 1 }, { value: 2 }),
  "a PriorityClass's preemption": ofBody(kinds.PriorityClass, { value: 1 })(
    {},
    { preemptionPolicy: "Never" },
  ),
  "a StorageClass's provisioner": storageClass({}, { provisioner: "example.com/b" }),
  "a StorageClass's parameters": storageClass({ parameters: { a: "1" } }, {}),
  "a StorageClass's reclaim policy": storageClass({}, { reclaimPolicy: "Retain" }),
  "a StorageClass's binding mode": storageClass({}, { volumeBindingMode: "WaitForFirstConsumer" }),
  "a CSIDriver's attachment": ofSpec(kinds.CSIDriver)({}, { attachRequired: false }),
  "a CSIDriver's lifecycle modes": ofSpec(kinds.CSIDriver)({}, { volumeLifecycleModes: ["Ephemeral"] }),
  "a VolumeAttachment's node": ofSpec(kinds.VolumeAttachment, {
    attacher: "a",
    source: { persistentVolumeName: "a" },
  })({ nodeName: "a" }, { nodeName: "b" }),
  "a VolumeAttributesClass's parameters": ofBody(
    other("storage.k8s.io", "VolumeAttributesClass", "volumeattributesclasses"),
    { driverName: "a" },
  )({ parameters: { a: "1" } }, { parameters: { a: "2" } }),
  "a CSIStorageCapacity's class": ofBody(
    other("storage.k8s.io", "CSIStorageCapacity", "csistoragecapacities", true),
  )({ storageClassName: "a" }, { storageClassName: "b" }),
  "a ResourceClaimTemplate's devices": ofSpec(
    other("resource.k8s.io", "ResourceClaimTemplate", "resourceclaimtemplates", true),
  )(deviceClaim("a"), deviceClaim("b")),
  "a signing request's signer": csr({}, { signerName: "example.com/b" }),
};
