import { expect, test } from "vitest";
import { overridden } from "../../../shared/federation/overrides.ts";
import { placed } from "../../../shared/federation/placement.ts";

const object = (spec: object): any => ({ kind: "FederatedThing", metadata: { name: "a" }, spec });

test.each([
  [{}, []],
  [{ clusterSelector: {} }, ["a", "b"]],
  [{ clusters: [], clusterSelector: {} }, []],
  [{ clusterSelector: { matchExpressions: [{ key: "x", operator: "DoesNotExist" }] } }, ["b"]],
])("placement %j chooses %j", (placement, names) => {
  const members: any[] = [{ metadata: { name: "a", labels: { x: "1" } } }, { metadata: { name: "b" } }];
  expect(placed(object({ placement }), members).map(({ metadata }) => metadata.name)).toEqual(names);
});

const template = { metadata: { annotations: { dropped: "x" } }, list: [1, 2], "a/b": { "~": 1 } };

test("overrides are a JSON patch, in order", () => {
  const operations = [
    { op: "add", path: "/list/-", value: 3 },
    { op: "remove", path: "/list/0" },
    { path: "/a~1b/~0", value: null },
    { op: "add", path: "/metadata/annotations/kept", value: "y" },
  ];
  expect(overridden(object({ template }), operations)).toEqual({
    metadata: { labels: {}, annotations: { kept: "y" } },
    list: [2, 3],
    "a/b": { "~": null },
  });
});

test.each([
  "/kind",
  "/metadata/name",
  "list",
  "/list/2",
  "/list/01",
  "/list/-",
  "/list/-3",
  "/absent/x",
  "/__proto__/x",
])("an override of %s is refused by its path", (path) => {
  expect(() => overridden(object({ template }), [{ path, value: 1 }])).toThrow(`Cannot replace ${path}:`);
});

test("as in kubefed, replace sets a missing key, and a negative position counts from the end", () => {
  const operations = [
    { path: "/absent", value: 1 },
    { op: "add", path: "/list/-1", value: 3 },
    { path: "/list/-2", value: 5 },
    { op: "remove", path: "/list/-3" },
  ];
  expect(overridden(object({ template }), operations)).toMatchObject({ absent: 1, list: [5, 3] });
  expect(() => overridden(object({ template }), [{ op: "remove", path: "/absent" }])).toThrow(
    "no such field",
  );
});
