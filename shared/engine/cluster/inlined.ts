import { isMap } from "../../kube/json.ts";
import { childOf } from "../../kube/paths.ts";
import { masked } from "../../record/secrets.ts";
import { findItem, identityOf } from "../dependents/shapes.ts";

// A password that was inlined, and that a change moves to a Secret, is still in the live object. The run
// need never read that Secret, so the masker does not know the value.

const namesPassword = (name: unknown) => /passw|token|credential|secret$|api.?key/i.test(String(name));

/** What `other` has in the place of a field or an item. */
function counterpart(other: unknown, key: string, value: unknown): unknown {
  return Array.isArray(other) ? other[findItem(other, identityOf(value))] : childOf(other, key);
}

/** Whether `after` has a field such as `secretKeyRef`, `secretRef` or `existingSecret` that `before` lacks. */
function addsReference(before: unknown, after: unknown): boolean {
  if (typeof after !== "object" || after === null) return false;
  return Object.entries(after).some(([key, value]) => {
    const old = counterpart(before, key, value);
    return (old === undefined && /secret/i.test(key)) || addsReference(old, value);
  });
}

/** The earlier side of a change, without the text that it drops for a Secret, under a password's name, or for a secret value. */
export function hideInlined(
  before: unknown,
  after: unknown,
  holdsSecret: (text: string) => boolean,
): unknown {
  function hide(old: unknown, next: unknown, suspect: boolean): unknown {
    if (typeof old === "string") {
      const dropped = next === undefined || (next !== old && String(next).includes("$("));
      // After a rotation, the run has read only the new value.
      const rotated = typeof next === "string" && next !== old && holdsSecret(next);
      return (suspect && dropped) || rotated ? masked : old;
    }
    if (Array.isArray(old)) return old.map((item) => hide(item, counterpart(next, "", item), suspect));
    if (!isMap(old)) return old;
    const fields = Object.entries(old).map(([key, value]) => {
      const named = namesPassword(key === "value" ? old.name : key);
      return [key, key === "name" ? value : hide(value, childOf(next, key), suspect || named)];
    });
    return Object.fromEntries(fields);
  }
  return hide(before, after, addsReference(before, after));
}
