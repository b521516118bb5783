import { TerminalError } from "../../api/errors.ts";
import { isMap } from "../../kube/json.ts";
import type { FieldSet, KubeObject } from "../../kube/object.ts";
import { describeId } from "../../record/ids.ts";
import { appliedEntry } from "../../record/mark.ts";
import type { Run } from "../inventory/inventory.ts";
import type { Desired } from "./desired.ts";

/** The paths of the fields in `owned` that `desired` leaves out. */
function leftOut(owned: FieldSet, desired: unknown): string[] {
  return Object.entries(owned).flatMap(([key, children]) => {
    if (!key.startsWith("f:")) return [];
    const name = key.slice(2);
    const value = isMap(desired) ? desired[name] : undefined;
    const below = leftOut(children, value).map((path) => `${name}.${path}`);
    return below.length > 0 || value !== undefined ? below : name;
  });
}

/** An apply removes the fields that it no longer sets, and what `createOnly` generated cannot be made again. */
export function refuseToErase({ snapshot }: Run, { target, content }: Desired, live: KubeObject): void {
  const { "f:metadata": _metadata, ...owned } =
    appliedEntry(snapshot.owner.reconciler, live.metadata)?.fieldsV1 ?? {};
  const erased = leftOut(owned, content);
  if (erased.length === 0) return;
  throw new TerminalError(
    `${describeId(target.id)} was made with createOnly, and this call would erase ${erased.join(", ")}. ` +
      `Put createOnly back, or pass precious: false to go ahead.`,
    { reason: "WouldErase" },
  );
}
