import type { Dependent } from "../../api/context.ts";
import { TerminalError } from "../../api/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { describeId } from "../../record/ids.ts";
import { readinessOf } from "../../record/readiness.ts";
import { type Applied, howItEnded } from "./apply.ts";
import { awaitKind, type InputView, readInput } from "../inventory/inputs.ts";
import { explained, Waiting } from "../run/problems.ts";
import type { Wish } from "./desired.ts";

/** Reads one of our dependents as an input, and notes when a `once` object has finished. */
export async function observe(
  wish: Wish,
  { item }: Applied,
  view: InputView,
): Promise<KubeObject | undefined> {
  const { run, target } = wish;
  const live = await readInput(run, target, { ...view, own: true }).catch((error) => {
    throw explained(`read ${describeId(target.id)}`, error);
  });
  if (wish.options.once) item.done ??= howItEnded(wish, live);
  return live;
}

/** What `ctx.apply` returns. `call` runs each method as a call of the run. */
export function handleOf(
  wish: Wish,
  applied: Applied,
  call: <T>(work: () => Promise<T>) => Promise<T>,
): Dependent<KubeObject> {
  const { run, target } = wish;
  const { outcome, item, imagined } = applied;
  const title = describeId(target.id);
  const failure = (why: string | undefined) =>
    new TerminalError(`${title} has failed: ${why?.replace(/\.$/, "")}. Change what it is made from.`, {
      reason: "DependentFailed",
    });

  async function read(view: InputView): Promise<KubeObject> {
    if (outcome === "unavailable") throw awaitKind(run, target);
    if (outcome === "finished") {
      throw new TerminalError(`${title} has finished and is gone. Check "outcome" before you read it.`);
    }
    const live = imagined ?? (await observe(wish, applied, view));
    if (!live) throw new Waiting("DependentNotReady", `${title} was deleted, and will be made again.`);
    return live;
  }

  async function ready(predicate?: (object: KubeObject) => unknown): Promise<void> {
    // A dry run looks past what it would change, to show everything that follows.
    if (imagined) return;
    if (outcome === "finished" && item.done === "failed") throw failure("it ended in failure and is gone");
    if (outcome === "finished") return;
    const live = await read(predicate ? {} : { ready: true });
    if (await predicate?.(live)) return;
    const { state, message } = readinessOf(target.kind, live);
    if (state === "failed") throw failure(message);
    if (state === "waiting" || predicate) {
      const why = predicate ? "it does not meet the awaited condition" : message?.replace(/\.$/, "");
      throw new Waiting("DependentNotReady", `${title} is not ready: ${why}.`);
    }
  }

  return {
    name: target.name,
    namespace: target.namespace,
    outcome,
    stamp: item.stamp ?? "",
    read: ({ fields } = {}) => call(() => read({ fields })),
    ready: (predicate) => call(() => ready(predicate)),
  };
}
