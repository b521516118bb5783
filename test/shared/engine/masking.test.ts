import { Secret } from "opless/kinds";
import { expect, test } from "vitest";
import { hideInlined } from "../../../shared/engine/cluster/inlined.ts";
import { contentOf } from "../../../shared/engine/dependents/content.ts";
import { Masker } from "../../../shared/engine/masking.ts";

function knowing(value: string) {
  const masker = new Masker({ metadata: { name: "it" } } as never);
  masker.learn(value);
  return masker;
}

test.for(["PLAINSECRETVALUE", '{"user": "admin", "password": PLAINSECRETVALUE, "port": 5432}'])(
  "the error of parsing %s as JSON shows no part of it",
  (value) => {
    expect.hasAssertions();
    try {
      JSON.parse(value);
    } catch (error: any) {
      expect(error.message).toContain("PLAIN");
      expect(knowing(value).hide(error.message)).toBe("Unexpected token *** is not valid JSON");
    }
  },
);

test("a plan does not show the value that a rotated secret replaces", () => {
  const masker = knowing("NEWVALUE456");
  const [before, after] = ["OLDVALUE123", "NEWVALUE456"].map((value, port) => ({
    env: [{ name: "DSN", value: `db://u:${value}@h` }],
    port: `${port}`,
  }));
  expect(hideInlined(before, after, (text) => masker.hide(text) !== text)).toEqual({
    env: [{ name: "DSN", value: "***" }],
    port: "0",
  });
});

test("a nested value in stringData is refused, and not stored as [object Object]", () => {
  expect(() => contentOf(Secret, { stringData: { login: { password: "x" } } }, "Secret a")).toThrow(
    "stringData.login is not text",
  );
});
