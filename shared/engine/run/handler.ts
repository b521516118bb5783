import type { Reconciler } from "../../api/reconciler.ts";
import type { Trigger } from "../../events/trigger.ts";
import type { Kube } from "../../kube/client.ts";
import { Clusters } from "../../kube/clusters.ts";
import { isKindNotServed, OplessError } from "../../kube/errors.ts";
import { describe } from "../../kube/object.ts";
import { inReach } from "../../record/declarations.ts";
import { targetOf } from "../../record/ids.ts";
import type { Logger } from "../../telemetry/log.ts";
import { limits } from "./limits.ts";
import { explained } from "./problems.ts";
import { reconcile } from "./reconcile.ts";
import type { Handler, RunResult } from "../../events/result.ts";
import { Run } from "./run.ts";
import { lookupIn } from "./spawned.ts";
import { turnstile } from "../cluster/throttle.ts";
import { liveView } from "../cluster/reader.ts";

export interface HandlerOptions {
  /** From `reconcilersOf`, or a function that returns a set that changes at run time. */
  reconcilers: Reconciler[] | (() => Reconciler[]);
  kube: Kube;
  log: Logger;
  /** The clients for `kube` and for other clusters, from a caller that has its own. */
  clusters?: Clusters;
  /** Collect the changes and write nothing. */
  dry?: boolean;
  /** Off for a caller that reports results itself. */
  logRuns?: boolean;
  onRun?(result: RunResult): void;
}

/** One line per run that did something or has something to say. */
function logRun(log: Logger, result: RunResult): void {
  const { trigger, outcome, reason, message, stack, changes, durationMs } = result;
  const failed = outcome === "failed" || outcome === "stalled";
  const level = failed
    ? "error"
    : changes.length > 0
      ? "info"
      : outcome === "skipped" && message
        ? "warn"
        : "debug";
  if (!log.isLevelEnabled(level)) return;
  const { reconciler, namespace, name, cause } = trigger;
  const shown = changes
    .slice(0, 20)
    .map(({ action, title }) => (action === "status" ? action : `${action} ${title}`));
  if (changes.length > shown.length) shown.push(`and ${changes.length - shown.length} more`);
  log[level](
    { reconciler, namespace, name, cause, outcome, reason, changes: shown, ms: durationMs, stack },
    message ?? (outcome === "ready" ? "reconciled" : outcome),
  );
}

/** The one core under every transport. It keeps no state between calls, apart from connections. */
export function createHandler({
  reconcilers,
  kube,
  log,
  clusters = new Clusters(kube),
  dry = false,
  logRuns = !dry,
  onRun,
}: HandlerOptions): Handler {
  const lookUp = lookupIn(kube, Array.isArray(reconcilers) ? () => reconcilers : reconcilers);
  const atHome = turnstile(limits.requestsOfAllRuns);
  const environment = { view: liveView(clusters, atHome), clusters, dry, log, turnstile: atHome };

  const skip = (trigger: Trigger, reason: string, message?: string): RunResult => ({
    trigger,
    outcome: "skipped",
    reason,
    message,
    changes: [],
    durationMs: 0,
  });

  const handle: Handler = async (trigger, options = {}) => {
    const reconciler = await lookUp(trigger.reconciler);
    if (!reconciler)
      return skip(trigger, "UnknownReconciler", `This operator has no reconciler "${trigger.reconciler}".`);
    const { declared } = reconciler;
    const title = describe(declared.for, trigger);
    if (declared.for.namespaced !== Boolean(trigger.namespace) || !inReach(declared, trigger)) {
      return skip(
        trigger,
        "OutOfScope",
        `${title} is outside the namespaces of reconciler "${reconciler.name}".`,
      );
    }
    const signal = options.deadline
      ? AbortSignal.timeout(Math.max(Math.floor(options.deadline - Date.now()) - 500, 0))
      : undefined;
    const primary = await kube
      .get(declared.for, targetOf(declared.for, trigger), { signal })
      .catch((error) => {
        if (!isKindNotServed(error)) throw explained(`read ${title}`, error);
        throw new OplessError(
          `The cluster does not serve ${declared.for.kind}. Install its CRD with "opless install".`,
        );
      });
    if (!primary) return skip(trigger, "Gone");
    return reconcile(new Run(reconciler, environment, trigger, primary), options);
  };

  return async (trigger, options) => {
    const result = await handle(trigger, options);
    if (logRuns) logRun(log, result);
    onRun?.(result);
    return result;
  };
}
