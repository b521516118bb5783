import { field, kind, z } from "opless";
import fc from "fast-check";
import { expect, test } from "vitest";
import { valuesOf } from "../../../infra/testing/arbitrary.ts";
import { crdOf } from "../../../shared/crd/generate.ts";
import { installCrds } from "../../../shared/crd/install.ts";
import { hasCode } from "../../../shared/kube/errors.ts";
import { isMap, toJson } from "../../../shared/kube/json.ts";
import { useCluster } from "../../support/cluster.ts";

const cluster = useCluster({ audit: false });
const seed = Number(process.env.SEED ?? 1);

/** A schema, and how it was written, for the report of a failure. */
type Written = { code: string; schema: z.ZodType };
const evaluated = (code: string): Written => ({
  code,
  schema: new Function("z", "field", `return ${code}`)(z, field),
});

const small = fc.integer({ min: 0, max: 4 });
const chain = (base: fc.Arbitrary<string>, ...calls: fc.Arbitrary<string>[]) =>
  fc
    .tuple(base, ...calls.map((call) => fc.option(call, { nil: "", freq: 2 })))
    .map((parts) => parts.join(""));
const call = (names: string[], argument: fc.Arbitrary<unknown>) =>
  fc.tuple(fc.constantFrom(...names), argument).map(([name, value]) => `.${name}(${value})`);

const scalar = fc.oneof(
  chain(
    fc.constant("z.string()"),
    call(["min"], small),
    call(
      ["max"],
      small.map((n) => n + 4),
    ),
    fc.constantFrom(
      ".regex(/^[a-c]+$/i)",
      ".regex(/\\d\\/?/)",
      ".regex(/^[^\\u00e9]*$/)",
      '.startsWith("a.")',
      '.includes("b")',
      ".lowercase()",
    ),
    fc.constantFrom('.endsWith("c")', ".regex(/a|b/)"),
  ),
  chain(
    fc.constantFrom("z.number()", "z.int()", "z.int32()", "z.uint32()", "z.number().int()"),
    call(["gt", "gte"], fc.constantFrom(-2, -0.5, 0, 0.5, 1)),
    call(["lt", "lte"], fc.constantFrom(3, 4.5, 100)),
    call(["multipleOf"], fc.constantFrom(2, 3)),
  ),
  fc.constantFrom(
    "z.boolean()",
    "z.int64()",
    "z.int64().min(1n)",
    'z.enum(["a", "b"])',
    "z.literal([1, 2])",
    "z.literal(true)",
    "z.unknown()",
    "z.email()",
    "z.uuid()",
    "z.ipv4()",
    "z.cidrv4()",
    "z.hostname()",
    "z.iso.date()",
    "z.iso.datetime({ offset: true })",
    "z.base64()",
    "field.quantity()",
    "field.intOrString()",
    'z.union([z.literal("a"), z.literal(1)])',
    "z.union([z.email(), z.ipv4()])",
    "z.union([z.int().max(0), z.int().min(3)])",
    "z.union([z.int().min(1), z.string().min(2)])",
    "z.xor([z.string().min(2), z.string().max(3)])",
  ),
);

const { node } = fc.letrec<{ node: string; member: string }>((tie) => ({
  member: chain(tie("node"), fc.constant(".optional()")),
  node: fc.oneof(
    { maxDepth: 2 },
    { weight: 4, arbitrary: scalar },
    scalar.map((inner) => `${inner}.nullable()`),
    fc.constantFrom('z.enum(["a", "b"]).default("a")', "z.int().min(1).default(2)"),
    chain(
      tie("node").map((item) => `z.array(${item})`),
      call(["min"], fc.nat(2)),
      call(["max"], fc.constantFrom(2, 3)),
    ),
    fc.constant("z.array(z.int().min(0).max(2)).check(field.listSet())"),
    tie("member").map(
      (b) => `z.array(z.object({ a: z.enum(["a", "b"]), b: ${b} })).check(field.listMap("a"))`,
    ),
    chain(
      tie("node").map((value) => `z.record(z.string(), ${value})`),
      fc.constant(".check(field.entries({ min: 1, max: 2 }))"),
    ),
    fc.tuple(tie("member"), tie("member")).map(([a, b]) => `z.object({ a: ${a}, b: ${b} })`),
    scalar.map(
      (b) =>
        `z.discriminatedUnion("a", [z.object({ a: z.literal("a"), b: ${b}, c: z.int().min(2) }), z.object({ a: z.literal("b"), b: ${b}.optional(), c: z.int().max(0) })])`,
    ),
  ),
}));

const oddities = [
  [-3, -2, 0, 0.5, 1, 2, 3, 4, 4.5, 6, 100, 2 ** 31, 2 ** 32, 2n ** 60n, true],
  [[], [1, 1], [1], {}, { a: "a" }, { a: "b", c: 0 }],
  ["", "a", "A", "b", "abc", "a.bc", "é", "😀😀😀", "1", "abcabcabcabc", "5Gi", "5GB", "a@b.co"],
  ["10.0.0.1", "10.0.0.256", "YQ==", "2024-02-30", "2024-02-29T10:00:00+01:00"],
].flat();

/** Replaces or removes one part of a value, picked by `choice`. */
function spoiled(value: unknown, choice: number, oddity: unknown): unknown {
  const keys = typeof value === "object" && value ? Object.keys(value) : [];
  const key = keys[choice % (keys.length + 1)];
  if (key === undefined) return oddity;
  const copy = structuredClone(value) as Record<string, unknown>;
  if (isMap(value) && choice % 7 === 0) delete copy[key];
  else copy[key] = spoiled(copy[key], Math.floor(choice / 5), oddity);
  return copy;
}

test("zod and the API server agree on what is valid, and on the defaults", async () => {
  const written = fc.sample(node, { seed, numRuns: 120 }).map(evaluated);
  const spec = z.object(
    Object.fromEntries(
      written.map(({ schema }, index) => [`f${index}`, z.object({ value: schema }).optional()]),
    ),
  );
  const Random = kind({ group: "test.example.com", version: "v1", kind: "Random", scope: "Cluster", spec });
  await installCrds(cluster.kube, [Random]);
  const schemas = crdOf(Random).spec.versions[0]!.schema!.openAPIV3Schema!.properties!.spec!.properties!;

  const disagreements: string[] = [];
  const verdicts = { valid: 0, invalid: 0 };
  async function compare(name: string, code: string, value: unknown) {
    const object = { metadata: { name: "sample" }, spec: { [name]: { value } } };
    let parsed: unknown;
    let complaint = "";
    try {
      parsed = Random.parse(object as never).spec;
    } catch (error) {
      complaint = String(error);
    }
    let refusal = "";
    const created = await cluster.kube
      .create(Random, object, { dryRun: true, fieldValidation: "Ignore" })
      .catch((error) => {
        if (!hasCode(error, 422)) throw error;
        refusal = error.message;
      });
    // The one known gap: where a string has a format, the API server lets a list pass for it.
    if (
      created &&
      /expected string, received array/.test(complaint) &&
      toJson(schemas[name]).includes('"format"')
    )
      return;
    verdicts[created ? "valid" : "invalid"]++;
    if (Boolean(parsed) !== Boolean(created))
      disagreements.push(`${code} on ${toJson(value)}: ${refusal || complaint}`);
    // What the server stored is valid, and has no default left to fill in.
    else if (created)
      expect(JSON.parse(toJson(Random.parse(created).spec)), code).toEqual(JSON.parse(toJson(created.spec)));
  }

  for (const [index, { code }] of written.entries()) {
    const fitting = valuesOf(schemas[`f${index}`]!.properties!.value!);
    const near = fc
      .tuple(fitting, fc.nat(), fc.constantFrom<unknown>(...oddities))
      .map((parts) => spoiled(...parts));
    const values = fc.sample(fc.oneof(fitting, near, near), { seed: seed + index, numRuns: 12 });
    await Promise.all(values.map((value) => compare(`f${index}`, code, value)));
  }
  expect(disagreements).toEqual([]);
  expect(Math.min(verdicts.valid, verdicts.invalid)).toBeGreaterThan(300);
});
