import { cp, mkdtemp, readFile, rename, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, expect, test } from "vitest";
import { guardedTests, guards, variantOf } from "../support/guards.ts";
import { startProcess } from "../support/process.ts";

// In one copy of the source, each guard gets a switch. A test runs there once as it is, and once for each guard
// that names it, with only that one switched off. An AsyncLocalStorage says which, so they run side by side.

const root = fileURLToPath(new URL("../..", import.meta.url));

const stageWithSwitches = `
import { AsyncLocalStorage } from "node:async_hooks";
import { guards, variantOf } from "./guards.ts";
import { stagedOn as plainly } from "./plain-stage.ts";
export * from "./plain-stage.ts";
globalThis.guardOut = new AsyncLocalStorage();
export const stagedOn = (cluster) => (name, body) => {
  const own = guards.filter(({ fails }) => name.startsWith(fails));
  plainly(cluster)(own[0] ? variantOf(own[0].fails) : name, body);
  for (const { guard, fails } of own)
    plainly(cluster)(variantOf(fails, guard), (t) => guardOut.run(guard, body, t));
};`;

let copy: string;
let results: { title: string; status: string; failureMessages: string[] }[];
/** The guards whose code was not found, once, in its file. */
const misplaced = new Map<string, string>();

async function addSwitches() {
  for (const { guard, changes } of guards) {
    for (const [file, code, instead] of changes) {
      const [before, expression, after] = code.split(/[«»]/);
      const parts = (await readFile(join(copy, file), "utf8")).split(`${before}${expression}${after}`);
      const isOut = `globalThis.guardOut?.getStore() === ${JSON.stringify(guard)}`;
      if (parts.length !== 2) misplaced.set(guard, `${file} has ${parts.length - 1} of: ${code}`);
      else
        await writeFile(
          join(copy, file),
          parts.join(`${before}(${isOut} ? ${instead} : ${expression})${after}`),
        );
    }
  }
}

beforeAll(async () => {
  copy = await mkdtemp(join(tmpdir(), "opless-guard-"));
  for (const part of ["shared", "functions", "infra", "test", "package.json", "vitest.config.ts"]) {
    await cp(join(root, part), join(copy, part), { recursive: true });
  }
  await symlink(join(root, "node_modules"), join(copy, "node_modules"));
  await addSwitches();
  await rename(join(copy, "test/support/stage.ts"), join(copy, "test/support/plain-stage.ts"));
  await writeFile(join(copy, "test/support/stage.ts"), stageWithSwitches);

  const vitest = join(root, "node_modules/vitest/vitest.mjs");
  const flags = ["-t", "^(guard )?without ", "--reporter=json", "--outputFile=report.json"];
  await startProcess(process.execPath, [vitest, "run", ...guardedTests, ...flags], { cwd: copy }).exited;
  const { testResults } = JSON.parse(await readFile(join(copy, "report.json"), "utf8"));
  results = testResults.flatMap(({ assertionResults }: any) => assertionResults);
}, 900_000);
afterAll(() => rm(copy, { recursive: true, force: true }));

for (const { guard, fails } of guards) {
  test(`without ${guard}, this fails: ${fails}`, () => {
    const resultsOf = (name: string) => results.filter(({ title }) => title === name);
    expect(misplaced.get(guard)).toBeUndefined();
    expect(resultsOf(variantOf(fails))).toMatchObject([{ status: "passed", failureMessages: [] }]);
    expect(resultsOf(variantOf(fails, guard))).toMatchObject([
      {
        status: "failed",
        failureMessages: [expect.stringMatching(/^(AssertionError|Error: promise resolved)/)],
      },
    ]);
  });
}
