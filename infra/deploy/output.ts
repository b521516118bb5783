import { statSync } from "node:fs";
import { chmod, mkdir, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { messageOf, OplessError } from "../../shared/kube/errors.ts";

/** By path, relative to the bundle's folder. */
export type Files = Map<string, string | Uint8Array>;

/** Lists what the last build wrote, so that the next replaces that and nothing else. */
const listFile = ".opless-build";

const isInside = (path: string) => !isAbsolute(path) && path !== "" && !path.split(sep).includes("..");

/** Files and folders that the operator reads at run time, by their paths from its file. */
export async function includedFiles(operatorFile: string, paths: string[]): Promise<Files> {
  const base = dirname(resolve(operatorFile));
  const files: Files = new Map();
  async function add(path: string): Promise<void> {
    if (!(await stat(path)).isDirectory()) return void files.set(relative(base, path), await readFile(path));
    for (const name of (await readdir(path)).sort()) await add(join(path, name));
  }
  for (const path of paths) {
    if (!isInside(relative(base, resolve(path)))) {
      throw new OplessError(`Cannot include ${path}. Move it into the folder of ${operatorFile}, or below.`);
    }
    await add(resolve(path)).catch((cause) => {
      throw new OplessError(`Cannot include ${path}: ${messageOf(cause)}. Check the path.`, { cause });
    });
  }
  return files;
}

/** Those of the included files that may be run. */
export const programsAmong = (operatorFile: string, included: Files): string[] =>
  [...included.keys()].filter((path) => statSync(resolve(dirname(operatorFile), path)).mode & 0o100);

/** An image and a function are run by another user than built them, whatever that user's umask was. */
async function makeReadable(folder: string, files: Files, programs: string[]): Promise<void> {
  const shipped = [...files.keys()].filter((path) => /^(image|lambda)\//.test(path));
  const parents = (path: string): string[] =>
    dirname(path) === "." ? [] : [dirname(path), ...parents(dirname(path))];
  const runnable = new Set([...programs, ...shipped.flatMap(parents)]);
  for (const path of new Set([...shipped, ...runnable]))
    await chmod(join(folder, path), runnable.has(path) ? 0o755 : 0o644);
}

/** Replaces the last build in a folder. It overwrites no file that a build did not write. */
export async function writeOutput(folder: string, files: Files, programs: string[]): Promise<void> {
  const list = await readFile(join(folder, listFile), "utf8").catch(() => "");
  const earlier = new Set(list.split(/\r?\n/).filter(isInside));
  for (const path of files.keys()) {
    if (earlier.has(path) || !(await stat(join(folder, path)).catch(() => undefined))) continue;
    throw new OplessError(`${join(folder, path)} exists, and no build wrote it. Choose another --out.`);
  }
  try {
    for (const path of earlier) await rm(join(folder, path), { force: true });
    const all: Files = new Map([[listFile, `${[...files.keys()].join("\n")}\n`], ...files]);
    for (const [path, contents] of all) {
      await mkdir(dirname(join(folder, path)), { recursive: true });
      await writeFile(join(folder, path), contents);
    }
    await makeReadable(folder, files, programs);
  } catch (cause) {
    throw new OplessError(`Cannot write to ${folder}: ${messageOf(cause)}. Choose another --out.`, { cause });
  }
}
