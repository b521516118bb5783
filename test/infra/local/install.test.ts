import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { controlPlaneBinaries } from "../../../infra/local/binaries.ts";
import { findProgram, installOnce } from "../../../infra/local/cache.ts";
import { startProcess } from "../../support/process.ts";

let home: string;

beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), "opless install "));
  vi.stubEnv("XDG_CACHE_HOME", home);
  vi.stubEnv("KUBEBUILDER_ASSETS", "");
  return () => {
    vi.unstubAllEnvs();
    rmSync(home, { recursive: true });
  };
});

/** Serves an archive in envtest's layout, to a machine that has neither conda nor a control plane. */
async function serveRelease() {
  const programs = join(home, "controller-tools/envtest");
  mkdirSync(programs, { recursive: true });
  for (const name of ["etcd", "kube-apiserver", "kubectl"])
    writeFileSync(join(programs, name), name, { mode: 0o755 });
  const archive = execFileSync("tar", ["-czf", "-", "controller-tools"], { cwd: home });
  const release = { programs, archive, paths: [] as string[] };
  const checksum = createHash("sha512").update(archive).digest("hex");
  const server = createServer(({ url = "" }, response) => {
    release.paths.push(url);
    response.end(url.endsWith(".sha512") ? `${checksum}  /envtest.tar.gz\n` : release.archive);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  for (const name of ["tar", "gzip"]) symlinkSync(findProgram(name)!, join(home, name));
  vi.stubEnv("PATH", home);
  vi.stubEnv("OPLESS_ENVTEST_MIRROR", `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  return release;
}

test("without conda, downloads the envtest release once, however many ask", async () => {
  const { paths } = await serveRelease();
  const [first, ...others] = await Promise.all([1, 2, 3].map(() => controlPlaneBinaries()));
  expect(readFileSync(first!.apiServer, "utf8")).toBe("kube-apiserver");
  expect(others).toEqual([first, first]);
  expect(paths.sort()).toEqual([
    expect.stringMatching(/^\/envtest-v1\.34\.1\/envtest-v1\.34\.1-(linux|darwin)-(amd|arm)64\.tar\.gz$/),
    `${paths[0]}.sha512`,
  ]);
});

test("refuses a download that does not match its checksum, and recovers on the next try", async () => {
  const release = await serveRelease();
  const { archive } = release;
  release.archive = archive.subarray(1);
  await expect(controlPlaneBinaries()).rejects.toThrow("does not match its checksum");
  release.archive = archive;
  expect(existsSync((await controlPlaneBinaries()).etcd)).toBe(true);
});

test("prefers KUBEBUILDER_ASSETS, then PATH, to a download", async () => {
  const { programs, paths } = await serveRelease();
  vi.stubEnv("PATH", programs);
  expect((await controlPlaneBinaries()).etcd).toBe(join(programs, "etcd"));
  vi.stubEnv("KUBEBUILDER_ASSETS", home);
  await expect(controlPlaneBinaries()).rejects.toThrow("Correct or unset KUBEBUILDER_ASSETS");
  expect(paths).toEqual([]);
});

test("an interrupted installation leaves nothing in the next one", async () => {
  const interrupted = installOnce("tool", async (folder) => {
    mkdirSync(join(folder, "half"), { recursive: true });
    throw new Error("disk full");
  });
  await expect(interrupted).rejects.toThrow("disk full");
  const folder = await installOnce("tool", async (path) => mkdirSync(path));
  expect(existsSync(join(folder, "half"))).toBe(false);
});

test("leaves no process and no data behind when its parent is killed", async () => {
  vi.unstubAllEnvs();
  const script = `
    import { startControlPlane } from "./infra/local/control-plane.ts";
    const { folder, processes } = await startControlPlane();
    console.log(JSON.stringify({ folder, pids: Object.values(processes).map(({ pid }) => pid) }));`;
  const parent = startProcess(process.execPath, ["--import", "tsx", "--input-type=module", "-e", script]);
  const { folder, pids } = JSON.parse(await parent.waitFor("folder", 80_000));
  const alive = () =>
    execFileSync("ps", ["-A", "-o", "pid=,stat="], { encoding: "utf8" })
      .split("\n")
      .filter((line) => pids.includes(parseInt(line)) && !line.includes("Z"));
  expect(alive()).toHaveLength(2);
  await parent.stop("SIGKILL");
  await expect.poll(alive).toEqual([]);
  await expect.poll(() => existsSync(folder)).toBe(false);
});
