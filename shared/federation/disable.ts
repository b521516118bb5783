import { setTimeout as sleep } from "node:timers/promises";
import { getCrd } from "../crd/install.ts";
import { release } from "../engine/commands/release.ts";
import { CustomResourceDefinition } from "../kinds/index.ts";
import { OplessError } from "../kube/errors.ts";
import { createLogger } from "../telemetry/log.ts";
import { enablementOf } from "./enable.ts";
import { type Host, listInHost } from "./host.ts";
import { FederatedTypeConfig, kindOf, qualifiedName, type TypeConfig } from "./kinds.ts";
import { propagator } from "./propagation.ts";

interface DisableOptions {
  deleteCrd?: boolean;
  /** Finds the CRD of a type that has been disabled already. */
  federatedGroup?: string;
}

const crdOf = ({ spec }: Pick<TypeConfig, "spec">) => qualifiedName(kindOf(spec.federatedType));

/** Stops propagating a type. Every copy stays where it is. */
export async function disable(
  host: Host,
  name: string,
  { deleteCrd, federatedGroup }: DisableOptions,
): Promise<string[]> {
  const { kube, dryRun } = host;
  const configs = await listInHost(host, FederatedTypeConfig);
  const named = (wanted: string) => configs.find(({ metadata }) => metadata.name === wanted);
  // By its full name, a type can be disabled after its target has been uninstalled.
  const meant = named(name.toLowerCase()) ?? (await enablementOf(host, { name, federatedGroup })).config;
  const live = named(meant.metadata.name);
  const config = live ?? meant;
  const crd = crdOf(config);
  const user = configs.find((other) => other !== live && crdOf(other) === crd);
  if (!live && (user || !deleteCrd || !(await getCrd(kube, crd)))) {
    const enabled = configs.map(({ metadata }) => metadata.name).join(", ") || "none";
    throw new OplessError(`${config.metadata.name} is not enabled. The enabled types are: ${enabled}.`);
  }
  if (user && deleteCrd) {
    throw new OplessError(
      `FederatedTypeConfig ${user.metadata.name} uses the CRD ${crd} too. Leave out --delete-crd.`,
    );
  }
  const lines = [
    ...(live ? [`federatedtypeconfig.core.kubefed.io/${live.metadata.name} deleted`] : []),
    ...(deleteCrd ? [`customresourcedefinition.apiextensions.k8s.io/${crd} deleted`] : []),
  ];
  if (dryRun) return lines;

  if (live) {
    // Switched off first, in case a finalizer keeps it for a while.
    await kube.patch(FederatedTypeConfig, live.metadata, { spec: { propagation: "Disabled" } });
    await kube.delete(FederatedTypeConfig, live.metadata);
  }
  if (deleteCrd) await kube.delete(CustomResourceDefinition, { name: crd });
  // Nothing is left to take the finalizers off, and a run that was under way may put one back.
  const releasing = { reconcilers: user ? [] : [propagator(config)], kube, log: createLogger(), dry: false };
  for (const deadline = Date.now() + 60_000; ; await sleep(250)) {
    const { released, errors } = await release(releasing);
    if (released.length + errors.length === 0 && !(deleteCrd && (await getCrd(kube, crd)))) return lines;
    if (Date.now() > deadline) {
      throw new OplessError(
        `Objects of ${crd} are still held by finalizers after a minute. ${errors[0] ?? `"kubectl get ${crd} -A" lists them.`}`,
      );
    }
  }
}
