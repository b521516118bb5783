import { isMap, type JsonMap } from "../../kube/json.ts";
import { type Condition, isSecret, type KindInfo } from "../../kube/object.ts";
import type { Change } from "../../events/result.ts";
import type { Run } from "../run/run.ts";
import { masked } from "../run/secrets.ts";

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration";

function maskData(object: unknown, other?: unknown): unknown {
  if (!isMap(object)) return object;
  const previous = isMap(other) && isMap(other.data) ? other.data : {};
  const data = Object.entries(isMap(object.data) ? object.data : {}).map(([key, value]) => [
    key,
    key in previous && previous[key] !== value ? `${masked} (changed)` : masked,
  ]);
  const metadata = structuredClone(object.metadata) as { annotations?: JsonMap } | undefined;
  if (metadata?.annotations?.[lastApplied]) metadata.annotations[lastApplied] = masked;
  return { ...object, metadata, data: data.length > 0 ? Object.fromEntries(data) : undefined };
}

/** Both sides of a change for a dry run to show, with a Secret's values masked. A real run needs neither. */
export function preview(
  run: Run,
  kind: KindInfo,
  sides: () => Pick<Change, "before" | "after">,
): Pick<Change, "before" | "after"> | undefined {
  if (!run.dry) return undefined;
  const { before, after } = sides();
  return isSecret(kind) ? { before: maskData(before), after: maskData(after, before) } : { before, after };
}

/** A status as it is and as it would be, without the bookkeeping that moves in every run. */
export function statusPreview(...sides: [JsonMap, JsonMap]): Pick<Change, "before" | "after"> {
  const [before, after] = sides.map(
    ({ opless: _records, observedGeneration: _seen, conditions, ...fields }) => ({
      ...fields,
      conditions: (conditions as Condition[] | undefined)?.map(({ type, status, reason, message }) => ({
        type,
        status,
        reason,
        message: message || undefined,
      })),
    }),
  );
  return { before: before?.conditions && before, after };
}
