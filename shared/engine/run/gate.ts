import compare from "semver/functions/compare.js";
import valid from "semver/functions/valid.js";
import { describe } from "../../kube/object.ts";
import { intentsAnnotation, pausedAnnotation } from "../../record/names.ts";
import { isLaterFormat } from "../../record/record.ts";
import { Waiting } from "../problems.ts";
import type { Snapshot } from "../snapshot.ts";

// The reasons for which a run leaves a primary as it is.

/** A newer operator has handled it. Not even its status may be written. */
export function handledByNewer({ stored, record, reconciler, primary }: Snapshot): string | undefined {
  const title = describe(reconciler.for, primary.metadata);
  if (stored.newer) return `${title} has a record from a newer release of opless. Upgrade this operator.`;
  if (isLaterFormat(primary.metadata.annotations?.[intentsAnnotation(reconciler.name)])) {
    return `${title} has intents from a newer release of opless. Upgrade this operator.`;
  }
  const by = record?.by && valid(record.by);
  const { current, rollbackFrom } = reconciler.version ?? {};
  if (!by || [current, rollbackFrom].some((known) => known && compare(by, known) <= 0)) return undefined;
  return `${title} was last handled by version ${by}, which is newer than this one. To roll back on purpose, set version.rollbackFrom to "${by}".`;
}

/** It is paused, or was last handled by a version that is too old. A condition says so. */
export function hold({ record, reconciler, primary }: Snapshot): Waiting | undefined {
  if (primary.metadata.annotations?.[pausedAnnotation]?.toLowerCase() === "true") {
    const message = `Nothing is changed or cleaned up. Remove the annotation ${pausedAnnotation} to go on.`;
    return new Waiting("Paused", message);
  }
  const by = record?.by && valid(record.by);
  const minimum = reconciler.version?.minimum;
  if (!by || !minimum || compare(by, minimum) >= 0) return undefined;
  const message = `It was last handled by version ${by}, and this one takes over from ${minimum} on. Run a version in between first.`;
  return new Waiting("OperatorTooNew", message);
}
