// Builds every example for Lambda into .opless/examples, and writes the serverless.yml that deploys that.
// Flags go on to `opless build`.
import { readFile, writeFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { runChild } from "../infra/local/child.ts";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const out = ".opless/examples";
const build = ["build", "scripts/examples.ts", "--target", "lambda", "--name", "examples", "--out", out];
const steps = await runChild(process.execPath, ["dist/cli/main.js", ...build, ...process.argv.slice(2)]);

const config = await readFile(`${out}/serverless.yml`, "utf8");
await writeFile(
  "serverless.yml",
  config
    .replace("opless build", "npm run build:examples")
    .replace(/(handler:|-) lambda\//g, `$1 ${out}/lambda/`),
);
process.stdout.write(steps.replace(/^\(cd \S+ && (.*)\)$/m, "$1"));
