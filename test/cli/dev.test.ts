import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { ConfigMap } from "opless/kinds";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../shared/kube/client.ts";
import { Site } from "../../template/operator.ts";
import { conditionOf } from "../support/operator.ts";
import { runOpless, startOpless } from "../support/process.ts";
import { project, typeCheck } from "../support/project.ts";

test("init writes a project for the kind asked for, and overwrites nothing", async () => {
  const path = await project({ "My Backups/README.md": "mine" });
  const cwd = path(".");
  const { stdout } = await runOpless(
    ["init", "My Backups", "--kind", "Backup", "--group", "shop.example.com"],
    { cwd },
  );
  expect(stdout).toContain("cd 'My Backups'\n  npm install\n  npm test\n");
  expect(readFileSync(path("My Backups/README.md"), "utf8")).toBe("mine");
  expect(JSON.parse(readFileSync(path("My Backups/package.json"), "utf8"))).toMatchObject({
    name: "my-backups",
    dependencies: { opless: `file:${process.cwd()}` },
  });
  expect(await typeCheck(path, "My Backups/operator.ts")).toBe("");
  const rendered = await runOpless(["render", "operator.ts", "-f", "sample.yaml"], {
    cwd: path("My Backups"),
  });
  expect(rendered.stdout).toContain("name: hello-html");
  expect(readFileSync(path("My Backups/sample.yaml"), "utf8")).toContain("shop.example.com/v1\nkind: Backup");

  expect(await runOpless(["init", "My Backups"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already has"),
  });
  expect((await runOpless(["init", "b", "--kind", "web-page"], { cwd })).code).toBe(2);
  expect((await runOpless(["init", "b", "--kind", "Deployment"], { cwd })).code).toBe(1);
  expect(existsSync(path("b"))).toBe(false);
});

test(
  "dev reloads code, schema and samples on save, survives mistakes, and leaves nothing behind",
  { timeout: 180_000 },
  async () => {
    const source = readFileSync("template/operator.ts", "utf8");
    const path = await project({
      "operator.ts": "export default {{",
      "sample.yaml": readFileSync("template/sample.yaml", "utf8"),
    });
    const dev = startOpless(["dev", "operator.ts", "-f", "sample.yaml", "--simulate-ready"], {
      cwd: path("."),
    });
    onTestFinished(async () => void (await dev.stop()));
    /** Saves as editors do, by a rename, and waits for a line that follows. */
    async function save(name: string, text: string, then: RegExp) {
      const from = dev.stderr.length;
      writeFileSync(path(".swap"), text);
      renameSync(path(".swap"), path(name));
      await expect.poll(() => dev.stderr.slice(from)).toMatch(then);
    }

    expect(await dev.waitFor("export KUBECONFIG=")).toBe(`export KUBECONFIG=${path(".opless/kubeconfig")}`);
    await dev.waitFor(/error operator.ts:1:17: /);
    await save("operator.ts", source, /site default\/hello \(\w+\) ready: .*wrote status \d+ ms/);
    expect(dev.stderr).toMatch(
      /\(\w+\) (waiting|ready): created ConfigMap hello-html, created Deployment hello/,
    );
    const kube = await connect({ kubeconfig: path(".opless/kubeconfig") });
    onTestFinished(() => kube.close());
    const hello = { name: "hello", namespace: "default" };
    const page = async () =>
      (await kube.get(ConfigMap, { ...hello, name: "hello-html" }))?.data?.["index.html"];

    // A run of saves that each change the output is no sign of a restless reconciler.
    const updated = /\(reload\) ready: updated ConfigMap hello-html/;
    for (const n of [1, 2, 3, 4])
      await save("operator.ts", source.replace("spec.html }", `"v${n}" }`), updated);
    expect(await page()).toBe("v4");
    expect(conditionOf(await kube.get(Site, hello), "Unstable")).toBeUndefined();

    const importing = `import { text } from "./text.ts";\n${source.replace("spec.html }", "text(spec) }")}`;
    await save(
      "operator.ts",
      importing,
      /Could not resolve ".\/text.ts"[^]*The earlier code goes on running/,
    );
    await kube.delete(ConfigMap, { ...hello, name: "hello-html" });
    await expect.poll(page).toBe("v4");
    await save(
      "text.ts",
      "export const text = (spec: any) =>\n  spec.no.such;",
      /failed: .*\n +text.ts:2:\d+: Cannot read/,
    );
    await save("text.ts", "export const text = (spec: any) => spec.title ?? 'untitled';", updated);

    const titled = `${readFileSync("template/sample.yaml", "utf8")}  title: Mine\n`;
    await save("sample.yaml", titled, /error sample.yaml:1: .*spec.title/);
    await save(
      "operator.ts",
      importing.replace("html: z.", "title: z.string().optional(), html: z."),
      /CRD sites.example.opless.dev configured/,
    );
    await expect.poll(page).toBe("Mine");
    await kube.delete(Site, hello);
    await expect.poll(page, { timeout: 90_000 }).toBeUndefined();

    expect(await dev.stop("SIGINT")).toBe(0);
    expect(existsSync(path(".opless/kubeconfig"))).toBe(false);
    await expect(kube.get(Site, hello)).rejects.toThrow("127.0.0.1");
    expect(dev.stderr).not.toMatch(/^\s+at /m);
  },
);

test("dev swaps admission hooks on save, down to none", async () => {
  const source = readFileSync("template/operator.ts", "utf8");
  const refusing = (why: string) =>
    source.replace("  spec: z.", `  admission: { validate() { throw new Error("${why}"); } },\n$&`);
  const path = await project({ "operator.ts": refusing("first") });
  const dev = startOpless(["dev", "operator.ts", "-n", "shop"], { cwd: path(".") });
  onTestFinished(async () => void (await dev.stop()));
  await dev.waitFor("Running site");
  const kube = await connect({ kubeconfig: path(".opless/kubeconfig") });
  onTestFinished(() => kube.close());
  const site = { metadata: { name: "a", namespace: "shop" }, spec: { html: "" } };
  const verdict = () => kube.create(Site, site, { dryRun: true }).then(() => "admitted", String);

  await expect.poll(verdict).toContain("first");
  writeFileSync(path("operator.ts"), refusing("second"));
  await expect.poll(verdict).toContain("second");
  writeFileSync(path("operator.ts"), source);
  await expect.poll(verdict).toBe("admitted");
});
