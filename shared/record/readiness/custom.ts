import { type Condition, kindId, type KindInfo } from "../../kube/object.ts";
import {
  condition,
  explain,
  failed,
  itemsOf,
  type Observed,
  type Readiness,
  ready,
  unmet,
  waiting,
} from "./conditions.ts";

interface ParentRef {
  kind?: string;
  namespace?: string;
  name: string;
  sectionName?: string;
  port?: number;
}

interface Part {
  conditions?: Condition[];
}

/** The parts of the well-known custom resources that the rules below read. */
type Custom = Observed<
  { type?: string; parentRefs?: ParentRef[]; forProvider?: unknown },
  {
    parents?: (Part & { parentRef: ParentRef })[];
    ancestors?: Part[];
    listeners?: Part[];
    readyToUse?: boolean;
    error?: { message?: string };
  }
>;

/** Configuration that no controller reports on, by `Kind.group`. */
const neverReported = [
  /^ReferenceGrant\.gateway\.networking\.k8s\.io$/,
  /^Volume(Group)?SnapshotClass\.(group)?snapshot\.storage\.k8s\.io$/,
  /^(Alert|Provider)\.notification\.toolkit\.fluxcd\.io$/,
  /^(Composition|(Environment|DeploymentRuntime|Image|(Cluster)?Provider)Config)\..*\b(crossplane|upbound)\.io$/,
  /^(ServiceMonitor|PodMonitor|PrometheusRule)\.monitoring\.coreos\.com$/,
];

export function isNeverReported(kind: KindInfo, { spec }: Custom): boolean {
  const id = kindId(kind);
  if (id === "HelmRepository.source.toolkit.fluxcd.io") return spec?.type === "oci";
  return neverReported.some((pattern) => pattern.test(id));
}

/** Gateway API keeps a list of conditions for each listener, each parent of a route and each target of a policy. */
const unmetIn = ({ metadata }: Custom, parts: Part[], required: string[], optional: string[]) =>
  parts
    .map(({ conditions }) => unmet({ metadata, status: { conditions } } as Observed, required, optional))
    .find(Boolean);

function route(object: Custom): Readiness | undefined {
  const identity = ({
    kind = "Gateway",
    namespace = object.metadata.namespace,
    name,
    sectionName,
    port,
  }: ParentRef) => JSON.stringify([kind, namespace, name, sectionName, port]);
  const wanted = itemsOf(object.spec?.parentRefs);
  if (wanted.length === 0) return waiting("it has no parentRefs");
  // The status may still hold a parent that the spec has dropped.
  for (const ref of wanted) {
    const reports = itemsOf(object.status?.parents).filter(
      ({ parentRef }) => identity(parentRef) === identity(ref),
    );
    if (reports.length === 0) return waiting(`${ref.kind ?? "Gateway"} ${ref.name} has not accepted it`);
    const problem = unmetIn(object, reports, ["Accepted"], ["ResolvedRefs"]);
    if (problem) return problem;
  }
  return undefined;
}

function policy(object: Custom): Readiness | undefined {
  const ancestors = itemsOf(object.status?.ancestors);
  if (ancestors.length === 0) return waiting("no Gateway has accepted it");
  return unmetIn(object, ancestors, ["Accepted"], ["ResolvedRefs"]);
}

const gateway = (object: Custom) =>
  unmet(object, ["Accepted", "Programmed"]) ??
  unmetIn(object, itemsOf(object.status?.listeners), [], ["Accepted", "ResolvedRefs", "Programmed"]);

/** The snapshot controller tries again after an error, so that is no failure. */
const snapshot = ({ status }: Custom) =>
  status?.readyToUse ? undefined : waiting(status?.error?.message ?? "it is not ready to use");

function certificateRequest(object: Custom): Readiness | undefined {
  const reported = condition(object, "Ready");
  const final = reported?.reason === "Failed" || reported?.reason === "Denied";
  return final ? failed(explain(reported)) : unmet(object, ["Ready"]);
}

const needs =
  (...types: string[]) =>
  (object: Custom) =>
    unmet(object, types);

/** By `Kind.group`. The first that matches returns what is missing, if anything. */
const rules: [RegExp, (object: Custom) => Readiness | undefined][] = [
  [/^GatewayClass\.gateway\.networking\.k8s\.io$/, needs("Accepted")],
  [/^(Gateway|X?ListenerSet)\.gateway\.networking\.(x-)?k8s\.io$/, gateway],
  [/Route\.gateway\.networking\.k8s\.io$/, route],
  [/Policy\.gateway\.networking\.(x-)?k8s\.io$/, policy],
  [/\.(group)?snapshot\.storage\.k8s\.io$/, snapshot],
  [/^CertificateRequest\.cert-manager\.io$/, certificateRequest],
  [/^(Provider|Configuration|Function)\.pkg\.crossplane\.io$/, needs("Installed", "Healthy")],
  [/^CompositeResourceDefinition\.apiextensions\.crossplane\.io$/, needs("Established")],
  // These write other parts of their status before the first Ready condition.
  [/^\w+\.(cert-manager\.io|\w+\.toolkit\.fluxcd\.io|\w+\.knative\.dev)$/, needs("Ready")],
];

/** Crossplane's managed and composite resources can be in any group, so they are known by their shape. */
const isCrossplane = (object: Custom) =>
  object.spec?.forProvider !== undefined ||
  /^Reconcile(Success|Error|Paused)$/.test(condition(object, "Synced")?.reason ?? "");

export function customReadiness(kind: KindInfo, object: Custom): Readiness {
  const rule = rules.find(([pattern]) => pattern.test(kindId(kind)))?.[1];
  if (rule) return rule(object) ?? ready;
  if (isCrossplane(object)) return unmet(object, ["Ready"], ["Synced"]) ?? ready;
  // kstatus calls a custom resource without a status ready, which would pass every new one.
  if (Object.keys(object.status ?? {}).length === 0)
    return waiting("its controller has not reported a status");
  return unmet(object, [], ["Ready"]) ?? ready;
}
