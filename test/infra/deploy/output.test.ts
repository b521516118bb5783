import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { satisfies } from "semver";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { awsHost } from "../../../functions/aws/signed.ts";
import { runChild } from "../../../infra/local/child.ts";
import { oplessCommand, runOpless } from "../../support/process.ts";
import { project } from "../../support/project.ts";

const operator = `import { kind, reconciler, z } from "opless";
  const Gate = kind({ group: "a.opless.dev", version: "v1", kind: "Gate", spec: z.object({}), admission: { validate() {} } });
  if (process.env.FAIL) throw new Error("on line 3");
  export default reconciler({ name: "gate", for: Gate, reconcile() {} });`;

test("on Lambda, all may read the code and run its programs, and an error names the author's line", async () => {
  const path = await project({ "operator.ts": operator, "tools/run": "", "tools/notes": "" });
  chmodSync(path("tools/run"), 0o700);
  const build = [
    oplessCommand,
    "build",
    "operator.ts",
    "--target",
    "lambda",
    "--include",
    "tools",
    "--concurrency",
    "5",
  ];
  const flags = ["--env", "NODE_OPTIONS=--no-deprecation"];
  await runChild("sh", ["-c", 'umask 077; exec "$@"', "sh", process.execPath, ...build, ...flags], {
    cwd: path("."),
  });
  const modes = [
    "image",
    "image/watcher.mjs",
    "lambda/handler.mjs",
    "lambda/tools",
    "lambda/tools/run",
    "lambda/tools/notes",
  ].map((file) => (statSync(path(`deploy/${file}`)).mode & 0o777).toString(8));
  expect(modes).toEqual(["755", "644", "644", "755", "755", "644"]);
  expect(readdirSync(path("deploy/image"))).toContain("watcher.mjs.map");

  const { provider, functions } = parse(readFileSync(path("deploy/serverless.yml"), "utf8"));
  const { NODE_OPTIONS } = provider.environment;
  expect(NODE_OPTIONS).toContain("--no-deprecation");
  const loading = runChild(process.execPath, [path("deploy/lambda/handler.mjs")], {
    env: { NODE_OPTIONS, FAIL: "1" },
  });
  await expect(loading).rejects.toThrow("/operator.ts:3");
  // Each of the 50 runs can get a review.
  expect(functions.webhook.reservedConcurrency).toBe(70);
});

test("the printed commands install CRDs first, and a new base, step or platform makes a new tag", async () => {
  const path = await project({ "operator.ts": operator, steps: "RUN true" });
  const build = async (...flags: string[]) =>
    (await runOpless(["build", "operator.ts", "--target", "pod", ...flags], { cwd: path(".") })).stdout.split(
      "\n",
    );
  const [plain, arm] = [await build(), await build("--platform", "linux/arm64")];
  expect(plain.slice(2)).toEqual([
    "npx opless install operator.ts",
    "kubectl apply --server-side --force-conflicts --kustomize deploy/kubernetes",
    "",
  ]);
  expect(arm[0]).toContain("docker build --platform linux/arm64 ");
  writeFileSync(path("steps"), "RUN false\n");
  const stepped = await build("--base-image", "example.com/node:24", "--image-steps", "steps");
  expect(readFileSync(path("deploy/Dockerfile"), "utf8")).toContain(
    "\nFROM example.com/node:24\nRUN false\nENV ",
  );
  expect(new Set([plain[1], arm[1], stepped[1]]).size).toBe(3);
});

test("a service's host has the domain of its region's partition, as in the AWS SDK", async () => {
  const { partition } = createRequire(import.meta.url)("@aws-sdk/core/client");
  const regions = [
    "eu-west-1",
    "us-gov-west-1",
    "cn-north-1",
    "eusc-de-east-1",
    "us-iso-east-1",
    "us-isob-east-1",
    "eu-isoe-west-1",
    "us-isof-south-1",
  ];
  expect(regions.map((region) => awsHost("sqs", region))).toEqual(
    regions.map((region) => `sqs.${region}.${partition(region).dnsSuffix}`),
  );
});

test("the AWS SDK is held at a release that runs on the oldest supported Node", () => {
  const read = (file: string) => JSON.parse(readFileSync(file, "utf8"));
  const { dependencies, engines } = read("package.json");
  const sdk = read("node_modules/@aws-sdk/client-sqs/package.json");
  expect(dependencies[sdk.name]).toBe(sdk.version);
  expect(satisfies(`${engines.node.replace(">=", "")}.0`, sdk.engines.node)).toBe(true);
});
