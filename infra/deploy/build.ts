import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { needsConversion } from "../../shared/crd/conversion.ts";
import { crdOf } from "../../shared/crd/generate.ts";
import { toYaml } from "../../shared/files/yaml-writer.ts";
import { messageOf, OplessError } from "../../shared/kube/errors.ts";
import { type Files, lambdaBundle, operatorBundle, watcherBundle } from "./bundle.ts";
import { knativeObjects } from "./knative.ts";
import { lambdaObjects } from "./lambda.ts";
import { includedFiles, programsAmong } from "./output.ts";
import type { Plan } from "./plan.ts";
import type { Manifest } from "./rbac.ts";
import { serverlessConfig } from "./serverless.ts";
import { userRoles } from "./user-roles.ts";
import { commandOf, podObjects, webhookObjects } from "./workloads.ts";

async function dockerfileOf({ target, baseImage = "node:24-slim", imageSteps }: Plan): Promise<string> {
  const steps =
    imageSteps &&
    (await readFile(imageSteps, "utf8").catch((cause) => {
      throw new OplessError(`Cannot read --image-steps: ${messageOf(cause)}. Check the path.`, { cause });
    }));
  const lines = [
    "# Made by opless build, which overwrites this file. Add to it with --image-steps.",
    `FROM ${baseImage}`,
    ...(steps ? [steps.trim()] : []),
    "ENV NODE_ENV=production",
    "WORKDIR /app",
    "COPY image/ ./",
    // A numeric user, or the kubelet cannot tell that it is not root.
    "USER 1000:1000",
    `CMD ${JSON.stringify(commandOf(target === "pod" ? "operator.mjs" : "watcher.mjs"))}`,
  ];
  return `${lines.join("\n")}\n`;
}

const generatedYaml = (objects: unknown[]): string =>
  `# Made by opless build, which overwrites this file.\n${toYaml(objects)}`;

const under = (folder: string, files: Files): Files =>
  new Map([...files].map(([path, contents]) => [`${folder}/${path}`, contents]));

/** With no tag given, the contents make one, so that new code always rolls out. */
function imageOf({ image, id, platform }: Plan, files: Files, programs: string[]): string {
  const repository = image ?? id;
  if (/[:@][^/]*$/.test(repository)) return repository;
  const hash = createHash("sha256").update(JSON.stringify([platform, programs]));
  for (const path of [...files.keys()].sort()) hash.update(path).update(files.get(path) ?? "");
  return `${repository}:${hash.digest("hex").slice(0, 12)}`;
}

/** Namespaces that the manifests need and that hold other people's things. `kubectl delete -k` must spare them. */
export const prerequisitesFile = "prerequisites.yaml";

function namespaces({ home, ownsHome, reconcilers }: Plan, objects: Manifest[]) {
  const isOurs = (name: string) => ownsHome && name === home;
  const namespace = (name: string) => {
    const labels = isOurs(name) ? { "pod-security.kubernetes.io/enforce": "restricted" } : undefined;
    return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
  };
  const limits = reconcilers.flatMap(({ declared }) => declared.namespaces ?? []);
  const used = [...new Set(objects.flatMap(({ metadata }) => metadata.namespace ?? []))].filter(
    (name) => ![...limits, "default", "kube-system"].includes(name),
  );
  return {
    ours: used.filter(isOurs).map(namespace),
    theirs: used.filter((name) => !isOurs(name)).map(namespace),
  };
}

function manifests(plan: Plan, image: string): Files {
  const objects =
    plan.target === "lambda"
      ? lambdaObjects(plan, image)
      : [
          ...{ knative: knativeObjects, pod: podObjects }[plan.target](plan, image),
          ...webhookObjects(plan, image),
        ];
  const isAccess = ({ kind }: Manifest) => /^(ServiceAccount|Secret)$|Role/.test(kind);
  const { ours, theirs } = namespaces(plan, objects);
  const groups = Object.entries({
    "namespaces.yaml": ours,
    // A CRD with a conversion must not arrive before its webhook. `opless install` sees to that.
    "crds.yaml": plan.kinds.filter((kind) => !needsConversion(kind)).map((kind) => crdOf(kind)),
    "user-roles.yaml": userRoles(plan),
    "rbac.yaml": objects.filter(isAccess),
    "workloads.yaml": objects.filter((object) => !isAccess(object)),
  }).filter(([, group]) => group.length > 0);
  const kustomization = {
    apiVersion: "kustomize.config.k8s.io/v1beta1",
    kind: "Kustomization",
    resources: groups.map(([file]) => file),
  };
  return new Map([
    ...groups.map(([file, group]) => [file, generatedYaml(group)] as const),
    ...(theirs.length > 0 ? [[prerequisitesFile, generatedYaml(theirs)] as const] : []),
    ["kustomization.yaml", generatedYaml([kustomization])],
  ]);
}

export interface Output {
  /** Everything that a target needs, by path. */
  files: Files;
  /** The paths of the files that may be run. */
  programs: string[];
  /** The name that the image must be pushed under. */
  image: string;
}

export async function build(plan: Plan): Promise<Output> {
  const { target } = plan;
  const none: Files = new Map();
  const serverless = target === "lambda" && generatedYaml([serverlessConfig(plan)]);
  const [dockerfile, included, bundled, watcher] = await Promise.all([
    dockerfileOf(plan),
    includedFiles(plan.file, plan.include ?? []),
    serverless ? lambdaBundle(plan) : operatorBundle(plan),
    target === "pod" ? none : watcherBundle(plan),
  ]);
  const code = new Map([...included, ...bundled]);
  const programs = programsAmong(plan.file, included).map(
    (path) => `${serverless ? "lambda" : "image"}/${path}`,
  );
  const context: Files = new Map([
    ["Dockerfile", dockerfile],
    ...under("image", serverless ? watcher : new Map([...code, ...watcher])),
  ]);
  const image = imageOf(plan, context, programs);
  const files: Files = new Map([
    ...context,
    ...under("kubernetes", manifests(plan, image)),
    ...(serverless ? under("lambda", code).set("serverless.yml", serverless) : none),
  ]);
  return { files, programs, image };
}
