import { cp, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { startProcess } from "../support/process.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));

const guards = [
  {
    guard: "the uid precondition",
    file: "shared/engine/dependents/write.ts",
    change: ["preconditions: exactly(live), ", ""],
    fails: "a delete that is under way misses a stranger that takes the name",
  },
  {
    guard: "the ownership check before a delete",
    file: "shared/engine/dependents/dependent.ts",
    change: [" || !mayDelete(run.snapshot.owner, target, live)", ""],
    fails: "a stranger under a recorded name is not pruned",
  },
  {
    guard: "the ownership check before a write",
    file: "shared/engine/dependents/ownership.ts",
    change: ['if (named) return "ours";', 'return "ours";'],
    fails: "a stranger under a desired name is not written",
  },
  {
    guard: "the intent record",
    file: "shared/engine/primary/intents.ts",
    change: ["if (listed && guarded) return undefined;", "return undefined;"],
    fails: "what a crashed run made in another namespace goes with its primary",
  },
  {
    guard: "the exclusion within a process",
    file: "shared/queue/memory.ts",
    change: [" && !this.#running.has(key)", ""],
    fails: "one process runs a primary once at a time",
  },
  {
    guard: "the exclusion between replicas",
    file: "functions/reconcile/server.ts",
    change: ["exclusive(handle, kube, leaseNamespace, leaseSeconds)", "handle"],
    fails: "two HTTP replicas run a primary once at a time",
  },
] as const;

for (const { guard, file, change, fails } of guards) {
  test(`without ${guard}, this fails: ${fails}`, { timeout: 240_000 }, async () => {
    const copy = await mkdtemp(join(tmpdir(), "opless-guard-"));
    onTestFinished(() => rm(copy, { recursive: true, force: true }));
    for (const part of ["shared", "functions", "infra", "test", "package.json", "vitest.config.ts"]) {
      await cp(join(root, part), join(copy, part), { recursive: true });
    }
    await symlink(join(root, "node_modules"), join(copy, "node_modules"));
    const source = await readFile(join(copy, file), "utf8");
    expect(source.split(change[0]), `the guard, once in ${file}`).toHaveLength(2);
    await writeFile(join(copy, file), source.replace(change[0], change[1]));

    const vitest = join(root, "node_modules/vitest/vitest.mjs");
    const flags = ["-t", "^guard ", "--reporter=json", "--outputFile=report.json"];
    await startProcess(process.execPath, [vitest, "run", "test/shared/engine/recovery.test.ts", ...flags], {
      cwd: copy,
    }).exited;
    const results = JSON.parse(await readFile(join(copy, "report.json"), "utf8")).testResults[0]
      .assertionResults;
    expect(results.find(({ title }: any) => title === fails)).toMatchObject({
      status: "failed",
      failureMessages: [expect.stringContaining("AssertionError")],
    });
    // The copy works otherwise. A delete that is refused is tried again, so two tests need that check.
    expect(results.filter(({ status }: any) => status === "passed").length).toBeGreaterThanOrEqual(
      guards.length - 2,
    );
  });
}
