import { getCrd, installCrds } from "../crd/install.ts";
import type { Crd } from "../kube/crd.ts";
import type { Kube } from "../kube/client.ts";
import { OplessError } from "../kube/errors.ts";
import { apiVersionOf, type KindInfo } from "../kube/object.ts";
import { same } from "../record/hash.ts";
import { isNamespaceKind } from "./copy.ts";
import { federatedCrd } from "./federated-crd.ts";
import { type Host, listInHost } from "./host.ts";
import {
  defaultGroup,
  defaultVersion,
  FederatedTypeConfig,
  kindOf,
  qualifiedName,
  resourceOf,
  type TypeConfig,
} from "./kinds.ts";
import { findKind } from "./resources.ts";

/** What an EnableTypeDirective, or the command line, asks for. */
export interface Directive {
  name: string;
  targetVersion?: string;
  federatedGroup?: string;
  federatedVersion?: string;
}

type DesiredConfig = Pick<TypeConfig, "apiVersion" | "kind" | "spec"> & {
  metadata: { name: string; namespace: string };
};

/** The two objects that enable a type. */
export interface Enablement {
  config: DesiredConfig;
  crd: Crd;
}

export async function enablementOf({ kube, namespace }: Host, directive: Directive): Promise<Enablement> {
  const target = await findKind(kube, directive.name, directive.targetVersion);
  const federated: KindInfo = {
    group: directive.federatedGroup || defaultGroup,
    version: directive.federatedVersion || defaultVersion,
    kind: `Federated${target.kind}`,
    plural: `federated${target.plural}`,
    namespaced: target.namespaced || isNamespaceKind(target),
  };
  if (isNamespaceKind(target) && apiVersionOf(federated) !== `${defaultGroup}/${defaultVersion}`) {
    throw new OplessError(
      `Every other type finds its namespace's placement in ${defaultGroup}/${defaultVersion}. Enable namespaces without another group or version.`,
    );
  }
  const config: DesiredConfig = {
    apiVersion: "core.kubefed.io/v1beta1",
    kind: "FederatedTypeConfig",
    metadata: { name: qualifiedName(target), namespace },
    spec: { targetType: resourceOf(target), federatedType: resourceOf(federated), propagation: "Enabled" },
  };
  return { config, crd: await federatedCrd(kube, target, federated) };
}

/** Groups that have served the same objects under one plural. */
const twinGroups = [
  ["extensions", "apps"],
  ["extensions", "networking.k8s.io"],
  ["extensions", "policy"],
  ["", "events.k8s.io"],
];

const areTwins = (a: KindInfo, b: KindInfo) =>
  a.plural === b.plural &&
  a.group !== b.group &&
  twinGroups.some((pair) => pair.includes(a.group) && pair.includes(b.group));

const versioned = (kind: KindInfo) => `${qualifiedName(kind)}/${kind.version}`;

function conflictBetween(
  wanted: DesiredConfig,
  other: Pick<DesiredConfig, "spec"> & { metadata: { name: string } },
) {
  const [ours, theirs] = [kindOf(wanted.spec.federatedType), kindOf(other.spec.federatedType)];
  const { name } = other.metadata;
  if (name === wanted.metadata.name) {
    return (
      versioned(ours) !== versioned(theirs) &&
      `it is already enabled as ${versioned(theirs)}, which cannot be changed to ${versioned(ours)}. Repeat that group and version, or disable it first`
    );
  }
  if (areTwins(kindOf(wanted.spec.targetType), kindOf(other.spec.targetType))) {
    return `${name}, an equivalent API for the same objects, is already enabled. Use that, or disable it first`;
  }
  return (
    qualifiedName(ours) === qualifiedName(theirs) &&
    `FederatedTypeConfig ${name} already uses the CRD ${qualifiedName(ours)}. Choose another --federated-group`
  );
}

async function foreignCrd(kube: Kube, { crd }: Enablement) {
  const versions = (await getCrd(kube, crd.metadata.name))?.spec.versions;
  if (!versions) return false;
  const [{ name, schema } = {}] = versions;
  if (!schema?.openAPIV3Schema?.properties?.spec?.properties?.placement) {
    return `the CRD ${crd.metadata.name} exists and is not a federated type. Choose another --federated-group`;
  }
  return (
    name !== crd.spec.versions[0]?.name &&
    `the CRD ${crd.metadata.name} exists in version ${name}. Pass that as --federated-version, or delete the CRD`
  );
}

/** Enables or updates types. If any is refused, nothing is written. Returns a line for each object. */
export async function enable(host: Host, enablements: Enablement[]): Promise<string[]> {
  const { kube, dryRun } = host;
  const existing = await listInHost(host, FederatedTypeConfig);
  for (const [index, each] of enablements.entries()) {
    const others = [...existing, ...enablements.slice(0, index).map(({ config }) => config)];
    const conflict =
      others.map((other) => conflictBetween(each.config, other)).find(Boolean) ||
      (await foreignCrd(kube, each));
    if (conflict) throw new OplessError(`Cannot enable ${each.config.metadata.name}: ${conflict}.`);
  }
  const unique = [...new Map(enablements.map((each) => [each.crd.metadata.name, each])).values()];
  // The template follows the target's schema, even where that has changed in a way that breaks.
  const installed = dryRun
    ? []
    : await installCrds(
        kube,
        unique.map(({ crd }) => crd),
        { force: true },
      );
  const lines = unique.map(async ({ config, crd }, index) => {
    const before = existing.find(({ metadata }) => metadata.name === config.metadata.name);
    const changed = !same({ ...before?.spec, ...config.spec }, before?.spec);
    if (changed && !dryRun)
      await kube.apply(FederatedTypeConfig, config, { fieldManager: "opless", force: true });
    const outcome = !before ? "created" : changed ? "configured" : "unchanged";
    return [
      `customresourcedefinition.apiextensions.k8s.io/${crd.metadata.name} ${installed[index]?.outcome ?? "applied"}`,
      `federatedtypeconfig.core.kubefed.io/${config.metadata.name} ${outcome}`,
    ];
  });
  return (await Promise.all(lines)).flat();
}
