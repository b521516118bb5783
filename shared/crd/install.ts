import { setTimeout as sleep } from "node:timers/promises";
import { CustomResourceDefinition } from "../kinds/index.ts";
import type { Kube } from "../kube/client.ts";
import { servedKinds } from "../kube/discovery.ts";
import { ApiError, hasCode, messageOf, OplessError, UnreachableError } from "../kube/errors.ts";
import type { Kind, KubeObject } from "../kube/object.ts";
import { breakingChanges } from "./compare.ts";
import { unsetWebhook } from "./conversion.ts";
import { checkSize, crdOf, type GenerateOptions } from "./generate.ts";
import { crdName } from "./schema.ts";
import type { Crd, CrdStatus } from "../kube/crd.ts";

export interface InstallOptions extends GenerateOptions {
  /** Apply changes that would break stored objects or clients. */
  force?: boolean;
  /** How long to wait until a CRD is served. The default is a minute. */
  timeoutMs?: number;
}

export interface Installed {
  name: string;
  /** `deferred`: the change needs a conversion webhook, and is made once one is registered. */
  outcome: "created" | "configured" | "unchanged" | "deferred";
}

export type LiveCrd = Crd & KubeObject & { status?: CrdStatus };

export const getCrd = (kube: Kube, name: string) =>
  kube.get(CustomResourceDefinition, { name }) as Promise<LiveCrd | undefined>;

/** Where a CRD's conversion webhook is: `unset` if it needs one and has only the stand-in. */
function webhookOf({ spec }: Crd) {
  const address = spec.conversion?.webhook?.clientConfig;
  return address?.service?.name === unsetWebhook.name ? "unset" : address;
}

async function isDiscovered(kube: Kube, { spec }: Crd): Promise<boolean> {
  const versions = spec.versions.filter(({ served }) => served);
  const lists = await Promise.all(versions.map(({ name }) => servedKinds(kube, `${spec.group}/${name}`)));
  return lists.every((kinds) => kinds.some(({ plural }) => plural === spec.names.plural));
}

async function untilServed(kube: Kube, crd: Crd, timeoutMs: number): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  const { shortNames = [], kind } = crd.spec.names;
  // A clash that this change has just put right stays in the status for a moment.
  let clashes = 0;
  for (let pause = 10; ; pause = Math.min(pause * 2, 500)) {
    const { conditions, acceptedNames } = (await getCrd(kube, crd.metadata.name))?.status ?? {};
    const [names, established] = ["NamesAccepted", "Established"].map((wanted) =>
      conditions?.find(({ type }) => type === wanted),
    );
    if (names?.status === "False" && ++clashes > 5) {
      throw new OplessError(
        `another CRD of its group has one of its names (${names.message}). Rename one of them.`,
      );
    }
    const named =
      names?.status === "True" &&
      acceptedNames?.kind === kind &&
      String(acceptedNames.shortNames ?? "") === String(shortNames);
    if (named && established?.status === "True" && (await isDiscovered(kube, crd))) return;
    if (Date.now() > deadline) {
      throw new OplessError(
        `it is not served after ${timeoutMs / 1000} s (${established?.message ?? "no status"}).`,
      );
    }
    await sleep(pause);
  }
}

async function install(
  kube: Kube,
  crd: Crd,
  options: InstallOptions,
  tries = 8,
): Promise<Installed["outcome"]> {
  checkSize(crd);
  const { name, labels, annotations } = crd.metadata;
  const live = await getCrd(kube, name);
  if (live?.metadata.deletionTimestamp)
    throw new OplessError("it is being deleted. Install it once it has gone.");
  const breaks = live && !options.force ? breakingChanges(live, crd) : [];
  if (breaks.length > 0) {
    throw new OplessError(
      `this change would break stored objects or clients. Add a new version instead, or pass --force.` +
        breaks.map((problem) => `\n    ${problem}`).join(""),
    );
  }
  let { spec } = crd;
  if (live && webhookOf(crd) === "unset") {
    // Until a webhook that knows every version answers, the objects that are there would be unreadable.
    const adds = spec.versions.some(({ name }) => !live.spec.versions.some((old) => old.name === name));
    if (adds || !webhookOf(live)) return "deferred";
    spec = { ...spec, conversion: live.spec.conversion };
  }
  // A spec is one whole, which an apply would mix with what kubectl or Helm left. An update also fails
  // if the CRD has changed since it was checked.
  const metadata = {
    ...live?.metadata,
    name,
    labels: { ...live?.metadata.labels, ...labels },
    annotations: { ...live?.metadata.annotations, ...annotations },
  };
  const written = await kube[live ? "update" : "create"](
    CustomResourceDefinition,
    { metadata, spec },
    { fieldManager: "opless" },
  ).catch((error: unknown) => {
    if (!hasCode(error, 409) || tries === 1) throw error;
  });
  if (!written) return install(kube, crd, options, tries - 1);
  await untilServed(kube, crd, options.timeoutMs ?? 60_000);
  if (!live) return "created";
  return written.metadata.generation === live.metadata.generation ? "unchanged" : "configured";
}

/** The API server repeats the whole offending schema in each cause. */
function reasonOf(error: unknown): string {
  if (!(error instanceof OplessError)) throw error;
  const causes = error instanceof ApiError && error.code === 422 ? error.status.details?.causes : undefined;
  const lines = causes?.map(({ field = "", message = "" }) => {
    const path = field.replace(/^.*openAPIV3Schema\.?/, "").replace(/properties\[(.*?)\]/g, "$1");
    return `\n    ${path}: ${message.length > 600 ? `${message.slice(0, 200)} … ${message.slice(-400)}` : message}`;
  });
  return lines?.length ? `the API server refuses it.${lines.join("")}` : messageOf(error);
}

/**
 * Applies CRDs, given as kinds or as objects, and waits until they are served. One that fails holds
 * up no other: the error lists every failure.
 */
export async function installCrds(
  kube: Kube,
  sources: readonly (Kind | Crd)[],
  options: InstallOptions = {},
): Promise<Installed[]> {
  const installed: Installed[] = [];
  const failures: string[] = [];
  await Promise.all(
    sources.map(async (source, index) => {
      const name = "spec" in source ? source.metadata.name : crdName(source);
      try {
        const outcome = await install(kube, "spec" in source ? source : crdOf(source, options), options);
        installed[index] = { name, outcome };
      } catch (error) {
        if (error instanceof UnreachableError) throw error;
        failures[index] = `\n  ${name}: ${reasonOf(error)}`;
      }
    }),
  );
  if (failures.length === 0) return installed;
  const count = failures.filter(Boolean).length;
  throw new OplessError(`Cannot install ${count} of ${sources.length} CRDs:${failures.join("")}`);
}
