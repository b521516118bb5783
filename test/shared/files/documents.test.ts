import { existsSync, mkdtempSync, readdirSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { parseDocuments, readDocuments, toYaml } from "../../../shared/files/documents.ts";
import { OplessError } from "../../../shared/kube/errors.ts";
import { toJson } from "../../../shared/kube/json.ts";
import { awkwardObject } from "../../support/awkward-values.ts";

const directory = mkdtempSync(join(tmpdir(), "opless-documents-"));
afterAll(() => rmSync(directory, { recursive: true }));

function saved(content: string | Buffer) {
  const path = join(directory, "in.yaml");
  writeFileSync(path, content);
  return path;
}
const values = (text: string) => parseDocuments(text, "in.yaml").map(({ value }) => value);

const clean = "kind: A\ntext: |\n  one\n  twö\n---\nkind: B\n";
const objects = [{ kind: "A", text: "one\ntwö\n" }, { kind: "B" }];

test.each([
  ["a BOM and CRLF", `\uFEFF${clean.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\uFEFF${clean}`, "utf16le")],
  ["comments and empty documents", `# hello\n---\n---\n${clean}---\n# nothing\n...\n---\nnull\n`],
  ["a JSON List with tabs", JSON.stringify({ kind: "List", items: objects }, null, "\t")],
  ["a JSON array", JSON.stringify(objects)],
  ["nested lists", toYaml([{ kind: "List", items: [{ kind: "list", items: objects }, { kind: "List" }] }])],
])("a file with %s reads like a clean one", async (_, content) => {
  expect((await readDocuments(saved(content))).map(({ value }) => value)).toEqual(objects);
});

test("each object knows its file and line", () => {
  const text = "# a\nkind: A\n---\napiVersion: v1\nkind: PodList\nitems:\n- a: 1\n- b: 2\n";
  expect(parseDocuments(text, "f")).toEqual([
    { file: "f", line: 2, value: { kind: "A" } },
    { file: "f", line: 7, value: { apiVersion: "v1", kind: "Pod", a: 1 } },
    { file: "f", line: 8, value: { apiVersion: "v1", kind: "Pod", b: 2 } },
  ]);
});

test("a custom kind whose name ends in List stays whole", () => {
  const object = { kind: "AllowList", metadata: { name: "a" }, items: ["x"] };
  expect(values(toYaml([object]))).toEqual([object]);
});

test("scalars mean what they mean to kubectl, and keys stay as written", () => {
  const text = "y: [yes, Off, ~, 0644, 0x1F, 1_000, 1e3, 12:30, 2024-01-01, 12e3456, '1', !!str 1, 1.2.3]";
  expect(values(text)).toEqual([
    { y: [true, false, null, 420, 31, 1000, 1000, "12:30", "2024-01-01", "12e3456", "1", "1", "1.2.3"] },
  ]);
  expect(values("max: 9223372036854775807")).toEqual([{ max: 2n ** 63n - 1n }]);
});

test("aliases and merges give independent copies", () => {
  const [value] = values("a: &a {p: [1], q: 2}\nb: {q: 3, <<: *a}\n__proto__: *a") as any[];
  expect(toJson(value)).toBe('{"a":{"p":[1],"q":2},"b":{"q":3,"p":[1]},"__proto__":{"p":[1],"q":2}}');
  expect(value.b.p).not.toBe(value.a.p);
});

const bomb = Array.from({ length: 30 }, (_, i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}, *a${i}]`);

test.each([
  ["bad syntax", "a: 1\nb: [1\nc: 2", /^in.yaml:3: .*Correct the syntax/],
  ["a tab", "a:\n\tb: 1", /^in.yaml:2: Tabs/],
  ["a repeated key", "kind: A\nkind: B", /^in.yaml:2: The key "kind" appears twice/],
  ["a template", "a: 1\nname: {{ .Name }}", /^in.yaml:2: .*render it first/],
  ["prose", "\njust words", /^in.yaml:2: Expected an object/],
  ["infinity", "a: .inf", /^in.yaml:1: JSON has no .inf/],
  ["a foreign tag", "a: !Ref b", /^in.yaml:1: The tag !Ref/],
  ["a circular alias", "a: &a [*a]", /^in.yaml:1: The alias \*a/],
  ["an alias bomb", `a0: &a0 x\n${bomb.join("\n")}`, /Aliases expand to over 1,000,000/],
  ["a long text aliased often", `a: &a ${"x".repeat(1e5)}\nb: [${"*a,".repeat(200)}]`, /Aliases expand/],
  ["deep nesting", "[".repeat(1e6), /^in.yaml:1: The nesting is deeper than 200/],
  ["deep block nesting", "- ".repeat(1e6), /The nesting is deeper than 200/],
])("%s is refused with its place and cause", (_, text, message) => {
  expect(() => values(text)).toThrow(message);
});

test("a missing, binary or huge file is refused by name", async () => {
  await expect(readDocuments(join(directory, "no"))).rejects.toThrow(/no: there is no such file/);
  await expect(readDocuments(directory)).rejects.toThrow(/it is a directory/);
  await expect(readDocuments(saved(Buffer.from([0x80, 0xff])))).rejects.toThrow(/in.yaml is not text/);
  const huge = saved("");
  truncateSync(huge, 2 ** 30);
  await expect(readDocuments(huge)).rejects.toThrow(/larger than 32 MiB/);
});

test("a map with very many keys and aliases is read", () => {
  const text = Array.from({ length: 20_000 }, (_, i) => `a${i}: &a${i} ${i}\nb${i}: *a${i}\n`).join("");
  expect(values(text)[0]).toHaveProperty("b19999", 19_999);
});

test("text that looks like something else is quoted, and other text is not", () => {
  expect(toYaml([{ on: ["yes", "1e3", "0o7", "1:30", "<<", "plain", "a\nb\n"] }, { n: 2n ** 60n }])).toBe(
    '"on":\n  - "yes"\n  - "1e3"\n  - "0o7"\n  - "1:30"\n  - "<<"\n  - plain\n  - |\n    a\n    b\n' +
      '---\n"n": 1152921504606846976\n',
  );
});

test("any object survives being written as YAML or JSON and read back", () => {
  const property = fc.property(awkwardObject, (object) => {
    expect(values(toYaml([object, object])).map(toJson)).toEqual([toJson(object), toJson(object)]);
    const nested = Array.from({ length: 12 }).reduce((inner) => ({ inner }), object);
    expect(toJson(values(toYaml([nested]))[0])).toBe(toJson(nested));
    expect(toJson(values(toJson(object))[0])).toBe(toJson(object));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("any text is either read or refused with a line number", () => {
  const pieces = [
    ..."[]{}:,-?#|>'\"\n\t !%@\\",
    "a",
    ": ",
    "- ",
    "\n  ",
    "&a ",
    "*a ",
    "<<: ",
    "---\n",
    "...\n",
  ];
  const property = fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 25 }), (parts) => {
    try {
      values(parts.join(""));
    } catch (error) {
      expect(error).toBeInstanceOf(OplessError);
      expect(error.message).toMatch(/^in.yaml:[1-9]\d*: /);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

const crds = join(process.env.OPLESS_PUBLIC_FILES ?? directory, "crds");

test.skipIf(!existsSync(crds))("published CRDs survive a round trip", async () => {
  for (const name of readdirSync(crds).filter((file) => file.endsWith(".yaml"))) {
    const read = (await readDocuments(join(crds, name))).map(({ value }) => value);
    expect(read[0]?.kind).toBe("CustomResourceDefinition");
    expect(toJson(values(toYaml(read)))).toBe(toJson(read));
  }
});

test("says what went wrong in text that was pasted from a web page", () => {
  expect(() => values("```yaml\na: 1\n```\n")).toThrow("in.yaml:1: This is a Markdown fence");
  expect(() => values('// note\n{\n"a": 1\n}')).toThrow("in.yaml:1: JSON has no comments");
  expect(() => values("a: 1\nb:\u00a02\nc: 3\n")).toThrow("in.yaml:2: This line has a no-break space");
});
