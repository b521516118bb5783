import type { JsonPatchOperation } from "../../kube/client.ts";
import type { StatusCause } from "../../kube/errors.ts";
import { isMap } from "../../kube/json.ts";
import { childOf, pointer, splitPath } from "../../kube/paths.ts";
import { findItem, identityOf } from "./shapes.ts";

/**
 * When somebody edits a list item's key (a Service's port) or swaps one member of a union (a volume's
 * source), an apply merges ours with theirs and is refused for ever. This patch puts ours in the place of
 * theirs, and only under the fields that the server complained of.
 */
export function undoDisplacement(
  live: unknown,
  desired: unknown,
  causes: StatusCause[],
): JsonPatchOperation[] {
  const complaints = causes.map(({ field = "" }) => splitPath(field).filter((key) => !/^\d+$/.test(key)));
  const isNear = (fields: string[], slack: number) =>
    complaints.some((c) => c.length - fields.length <= slack && fields.every((key, i) => key === c[i]));

  function walk(theirs: unknown, ours: unknown, path: (string | number)[]): JsonPatchOperation[] {
    const fields = path.filter((key) => typeof key === "string");
    if (Array.isArray(ours) && Array.isArray(theirs)) {
      const positions = ours.map((item) => findItem(theirs, identityOf(item)));
      const foreign = [...theirs.keys()].filter((index) => !positions.includes(index));
      return ours.flatMap((item, index): JsonPatchOperation[] => {
        const position = positions[index] as number;
        if (position >= 0) return walk(theirs[position], item, [...path, position]);
        const name = childOf(item, "name");
        const usurper =
          foreign.find((each) => childOf(theirs[each], "name") === name) ??
          foreign.find((each) => each === index && !(name && childOf(theirs[each], "name")));
        if (usurper === undefined || !isNear(fields, 1)) return [];
        foreign.splice(foreign.indexOf(usurper), 1);
        return [{ op: "replace", path: pointer(...path, usurper), value: item }];
      });
    }
    if (!isMap(ours) || !isMap(theirs)) return [];
    const missing = Object.keys(ours).filter((key) => !Object.hasOwn(theirs, key));
    const extra = Object.keys(theirs).filter((key) => !Object.hasOwn(ours, key));
    const named = extra.filter((key) => complaints.some((c) => c.join() === [...fields, key].join()));
    // The server names only one of two members, and it may be ours.
    const oursNamed = missing.some((key) => isNear([...fields, key], 0));
    const rivals = extra.filter((key) => isMap(theirs[key]) || key === "value");
    const usurpers = named.length === 0 && oursNamed && path.length > 1 ? rivals : named;
    if (usurpers.length === 0) {
      return Object.keys(ours).flatMap((key) => walk(childOf(theirs, key), ours[key], [...path, key]));
    }
    return [
      ...usurpers.map((key): JsonPatchOperation => ({ op: "remove", path: pointer(...path, key) })),
      ...Object.entries(ours)
        .filter(([key, value]) => missing.includes(key) || typeof value !== "object")
        .map(([key, value]): JsonPatchOperation => ({ op: "add", path: pointer(...path, key), value })),
    ];
  }
  return walk(live, desired, []);
}
