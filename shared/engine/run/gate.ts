import compare from "semver/functions/compare.js";
import valid from "semver/functions/valid.js";
import { describe } from "../../kube/object.ts";
import { pausedAnnotation } from "../../record/names.ts";
import { Waiting } from "./problems.ts";
import type { Run } from "./run.ts";

// The reasons for which a run keeps its hands off a primary.

/** A newer operator has handled it. Not even its status may be written. */
export function newerWork({ stored, before, reconciler, primary }: Run): Waiting | undefined {
  const title = describe(reconciler.for, primary.metadata);
  if (stored.newer) {
    return new Waiting(
      "NewerOperator",
      `${title} has a record from a newer release of opless. Upgrade this operator.`,
    );
  }
  const by = before?.by && valid(before.by);
  const { current, rollbackFrom } = reconciler.version ?? {};
  if (!by || [current, rollbackFrom].some((known) => known && compare(by, known) <= 0)) return undefined;
  return new Waiting(
    "NewerOperator",
    `${title} was last handled by version ${by}, which is newer than this one. To roll back on purpose, set version.rollbackFrom to "${by}".`,
  );
}

/** It is paused, or was last handled by a version that is too old. A condition says so. */
export function hold({ before, reconciler, primary }: Run): Waiting | undefined {
  if (primary.metadata.annotations?.[pausedAnnotation]?.toLowerCase() === "true") {
    return new Waiting(
      "Paused",
      `Nothing is changed or cleaned up. Remove the annotation ${pausedAnnotation} to go on.`,
    );
  }
  const by = before?.by && valid(before.by);
  const minimum = reconciler.version?.minimum;
  if (!by || !minimum || compare(by, minimum) >= 0) return undefined;
  return new Waiting(
    "OperatorTooNew",
    `It was last handled by version ${by}, and this one takes over from ${minimum} on. Run a version in between first.`,
  );
}
