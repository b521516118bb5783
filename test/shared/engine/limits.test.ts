import { expect, test } from "vitest";
import { runOpless } from "../../support/process.ts";
import { project } from "../../support/project.ts";

// Each command runs with a small heap. One that took the input in whole, or took long, would die or time out.
const capped = { env: { NODE_OPTIONS: "--max-old-space-size=160" } };

const excesses: Record<string, [code: string, refusal: RegExp]> = {
  dependents: ["for (let i = 0; ; i++) await map(`m${i}`)", /may have 5000 dependents/],
  "dependents-at-once": [
    "await Promise.all(range(12_000).map((i) => map(`m${i}`)))",
    /may have 5000 dependents/,
  ],
  inputs: ["for (let i = 0; ; i++) await ctx.get(ConfigMap, { name: `m${i}` })", /may read 5000 inputs/],
  record: ["for (const i of range(4000)) await map(`${i}`.padEnd(253, 'x'))", /is over 1000000 bytes/],
  size: ["await map('m', { data: { a: 'x'.repeat(4e6) } })", /past 3 MiB/],
  "shared-parts": ["await map('m', range(60).reduce((a) => ({ a, b: a }), {}))", /past 3 MiB/],
  nesting: ["await map('m', range(100_000).reduce((a) => ({ a }), {}))", /nested over 100 deep/],
  cycle: ["const a: any = {}; a.a = a; await map('m', a)", /or holds itself/],
  message: ["throw new TerminalError('y'.repeat(1e7))", /[^y]y{1999}…/],
  time: ["await new Promise(() => {})", /stopped after 1 s/],
};

const operator = (timeout: string) => `
  import { kind, reconciler, TerminalError, z } from "opless";
  import { ConfigMap } from "opless/kinds";
  const range = (length: number) => [...Array(length).keys()];
  export default reconciler({
    name: "excess",
    for: kind({ group: "test.opless.dev", version: "v1", kind: "Excess", spec: z.looseObject({}) }),
    owns: [ConfigMap],
    timeout: "${timeout}",
    async reconcile({ metadata }, ctx) {
      const map = (name: string, more = {}) => ctx.apply(ConfigMap, { metadata: { name }, ...more });
      ${Object.entries(excesses)
        .map(([name, [code]]) => `if (metadata.name === "${name}") { ${code} }`)
        .join("\n")}
    },
  });`;

const object = (name: string, spec = "{}") =>
  `apiVersion: test.opless.dev/v1\nkind: Excess\nmetadata: { name: ${name} }\nspec: ${spec}\n`;

async function render(text: string, timeout = "80s") {
  const path = await project({ "operator.ts": operator(timeout), "object.yaml": text });
  return runOpless(["render", path("operator.ts"), "-f", path("object.yaml")], capped);
}

test("a run past each limit is refused by name, within a small heap", async () => {
  const names = Object.keys(excesses).filter((name) => name !== "time");
  const { code, stderr } = await render(names.map((name) => object(name)).join("---\n"));
  expect(code).toBe(1);
  for (const name of names) {
    expect
      .soft(
        stderr.split("\n").find((line) => line.includes(`/${name}`)),
        name,
      )
      .toMatch(excesses[name]![1]);
  }
});

test("a run that never ends is stopped", async () => {
  expect((await render(object("time"), "1s")).stderr).toMatch(excesses.time![1]);
});

const doubling = [...Array(40).keys()].map((i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]`);

test.for([
  ["too large", () => `# ${"x".repeat(40 * 2 ** 20)}`, /32 MiB/],
  ["nested too deep", () => object("it", "[".repeat(1e6)), /deeper than 200/],
  ["an alias bomb", () => object("it", `{ a0: &a0 x, ${doubling.join(", ")} }`), /Aliases expand to over/],
] as const)("a file that is %s is refused within a small heap", async ([, text, refusal]) => {
  expect(await render(text())).toMatchObject({ code: 1, stderr: expect.stringMatching(refusal) });
});
