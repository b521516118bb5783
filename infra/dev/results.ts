import { relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { RunResult } from "../../shared/events/result.ts";
import { refKey } from "../../shared/kube/object.ts";
import { whyPending } from "../../shared/record/pending.ts";

const ownCode = new RegExp(
  `^${fileURLToPath(new URL("../../", import.meta.url)).replace(/\W/g, "\\$&")}(shared|functions|infra|cli)\\b`,
);

/** The innermost frame of a stack that is the author's, as `operator.ts:12:5`. */
export function placeIn(stack: string | undefined): string | undefined {
  const frames = (stack ?? "").matchAll(/^\s+at (?:.*? \()?(?:async )?((?:file:\/\/)?\/.*?)(:\d+:\d+)\)?$/gm);
  for (const [, location = "", position] of frames) {
    const path = location.startsWith("file:") ? fileURLToPath(location) : location;
    if (!path.includes("/node_modules/") && !ownCode.test(path)) return relative("", path) + position;
  }
  return undefined;
}

/** `ready`, or such as `waiting (DependentNotReady): Deployment shop/web is not ready.` */
export const showOutcome = ({ outcome, reason, message }: RunResult): string =>
  outcome === "ready" ? outcome : `${outcome}${reason ? ` (${reason})` : ""}${message ? `: ${message}` : ""}`;

/** One run for people to read: its outcome, where the author's code threw, and a line for each change. */
export function showResult(result: RunResult): string {
  const { trigger, stack, changes, pending = [] } = result;
  const place = placeIn(stack);
  return [
    `${trigger.reconciler} ${refKey(trigger)}: ${showOutcome(result)}`,
    ...(place ? [`    at ${place}`] : []),
    ...changes.map(({ action, title }) => `  ${action} ${title}`),
    ...pending.map((each) => `  pending ${each.title}: it ${whyPending(each)}`),
    "",
  ].join("\n");
}

export const hasFailed = ({ outcome }: RunResult): boolean => outcome === "failed" || outcome === "stalled";
