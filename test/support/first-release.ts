import { spawnSync } from "node:child_process";
import { mkdir, mkdtemp, rename, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { removeWithProcess, runChild } from "../../infra/local/child.ts";

const root = fileURLToPath(new URL("../..", import.meta.url));

/** The commit of the first release. What it stored has to open for good. */
export const firstRelease = "38689a6";

export const hasFirstRelease =
  spawnSync("git", ["-C", root, "cat-file", "-e", `${firstRelease}^{commit}`]).status === 0;

/** Builds that commit with its own script and the present node_modules. `load` imports from its `dist`. */
export async function buildFirstRelease() {
  const parent = await mkdtemp(join(tmpdir(), "opless-first-"));
  const remove = removeWithProcess(parent);
  const folder = join(parent, "source");
  const archive = join(parent, "source.tar");
  await mkdir(folder);
  await runChild("git", ["-C", root, "archive", `--output=${archive}`, firstRelease]);
  await runChild("tar", ["-xf", archive, "-C", folder]);
  await symlink(join(root, "node_modules"), join(folder, "node_modules"));
  await runChild(process.execPath, [join(folder, "scripts/build.mjs")]);
  // Vitest leaves what is under node_modules to Node, and tsc does not build there.
  const installed = join(parent, "node_modules/opless");
  await mkdir(join(parent, "node_modules"));
  await rename(folder, installed);
  return { load: (path: string): Promise<any> => import(join(installed, "dist", path)), remove };
}
