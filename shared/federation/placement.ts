import { TerminalError } from "../api/errors.ts";
import { messageOf } from "../kube/errors.ts";
import { describe } from "../kube/object.ts";
import { matches, requirementsOf, selectorQuery } from "../kube/selector.ts";
import type { Federated, Member } from "./kinds.ts";
import { entryFor, removalHeld, stoppedEarly } from "./status.ts";

/** The members that an object's placement chooses. A list beats a selector, even an empty one. */
export function placed(object: Federated, members: Member[]): Member[] {
  const { clusters, clusterSelector } = object.spec.placement ?? {};
  if (clusters) {
    const names = new Set(clusters.map(({ name }) => name));
    return members.filter(({ metadata }) => names.has(metadata.name));
  }
  if (!clusterSelector) return [];
  const requirements = requirementsOf(clusterSelector);
  try {
    // A selector with a mistake in it would match nothing, and every copy would be removed.
    selectorQuery(requirements);
  } catch (error) {
    throw new TerminalError(
      `The clusterSelector of ${describe(object, object.metadata)}: ${messageOf(error)}`,
      {
        reason: "ComputePlacementFailed",
      },
    );
  }
  return members.filter(({ metadata }) => matches(requirements, metadata.labels));
}

/** The names in the list, or the labels in the selector, that no member has. */
function unmatched({ spec }: Federated, members: Member[]): string[] {
  const { clusters, clusterSelector } = spec.placement ?? {};
  if (clusters) {
    const unknown = clusters.filter(({ name }) => !members.some(({ metadata }) => metadata.name === name));
    return unknown.map(({ name }) => `the name "${name}"`);
  }
  const labels = members.map(({ metadata }) => metadata.labels ?? {});
  return requirementsOf(clusterSelector).flatMap(({ key, operator, values = [] }) => {
    if (operator === "Exists") return labels.some((each) => key in each) ? [] : `the label ${key}`;
    const unknown = operator === "In" ? values.filter((v) => !labels.some((each) => each[key] === v)) : [];
    return unknown.map((value) => `the label ${key}=${value}`);
  });
}

/** If the placement may leave this member out by a typing mistake, says what looks mistyped. */
export function doubtAbout(object: Federated, member: string, members: Member[]): string | undefined {
  const { metadata, spec, status } = object;
  const edited = metadata.generation !== status?.observedGeneration || stoppedEarly(object);
  // Taking a label off the last member that has it is a deliberate way to empty that member.
  if (!spec.placement?.clusters && !edited && entryFor(object, member)?.status !== removalHeld)
    return undefined;
  const [first] = unmatched(object, members);
  return first && `the placement of ${describe(object, metadata)} has ${first}, which no member has`;
}
