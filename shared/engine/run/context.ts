import type { ClusterReport, Context, Duration, ScopeResult } from "../../api/context.ts";
import { TerminalError } from "../../api/errors.ts";
import { milliseconds } from "../../api/reconciler.ts";
import { clusterId, type ClusterRef, parseClusterId } from "../../kube/clusters.ts";
import { messageOf } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { credentialsNamespace } from "../../record/declarations.ts";
import { digest } from "../../record/hash.ts";
import { omitKeys } from "../../record/names.ts";
import { shortestPeriodMs } from "../../record/timers.ts";
import { isOursToWrite, plainCopy } from "../dependents/content.ts";
import { findKind, getInput, listInputs } from "../inventory/inputs.ts";
import type { Run } from "../inventory/inventory.ts";
import { checkCluster } from "../inventory/targets.ts";
import { Scope } from "../outcome.ts";
import { statusOf } from "../primary/status.ts";
import { explained, type Problem, summarize, Waiting } from "../problems.ts";
import type { Snapshot } from "../snapshot.ts";
import { apply, type Execution, external, patch } from "./effects.ts";
import { within } from "./scope.ts";

// What the author's code is handed: its own copy of the primary, `ctx`, and the report.

/** The primary, checked against its schema and free of our records. */
export function authorsCopy({ primary, reconciler }: Snapshot): KubeObject {
  const { managedFields: _fields, annotations, ...metadata } = primary.metadata;
  const { opless: _records, ...status } = statusOf(primary);
  try {
    const copy = structuredClone({
      ...primary,
      metadata: { ...metadata, annotations: omitKeys(annotations, isOursToWrite) },
      ...("status" in primary && { status }),
    });
    return reconciler.for.parse?.(copy) ?? copy;
  } catch (cause) {
    const tooDeep = cause instanceof RangeError && "It is nested too deep to be read. Flatten its spec.";
    throw new TerminalError(tooDeep || messageOf(cause), { reason: "InvalidSpec", cause });
  }
}

function problemAmong({ outcome, cluster }: Run, wanted: (problem: Problem) => boolean) {
  const problem = summarize(outcome.problems.filter(wanted), { withScopes: false });
  return problem && { ...problem, message: cluster.masker.hide(problem.message) };
}

async function enterScope(
  run: Run,
  parent: Scope,
  name: string,
  part: () => unknown,
  cluster?: ClusterRef,
): Promise<ScopeResult<unknown>> {
  const { snapshot, outcome } = run;
  const namespace =
    cluster?.namespace ?? credentialsNamespace(snapshot.reconciler.declared, snapshot.primary.metadata);
  const scope = new Scope(parent, name, cluster && clusterId({ ...cluster, namespace }));
  if (!name || outcome.scopes.has(scope.path)) {
    throw new TerminalError(`The scope name "${name}" is empty or used twice. Give each scope its own.`);
  }
  outcome.enter(scope);
  try {
    if (cluster) checkCluster(snapshot, scope.cluster as string);
    scope.finish(await within(run, scope, part));
  } catch (error) {
    outcome.fail(scope, error);
  }
  const problem = problemAmong(run, (each) => each.scope === scope.title);
  if (!problem) return { state: "ready", value: scope.returned?.value };
  return {
    state: problem.state === "waiting" ? "waiting" : "failed",
    reason: problem.reason,
    message: problem.message,
  };
}

async function runAction({ run, intents }: Execution, key: string, step: (signal: AbortSignal) => unknown) {
  const { snapshot, cluster, outcome, signal } = run;
  const done = digest(snapshot.owner.uid, key);
  if (!snapshot.record?.actions?.includes(done)) {
    await intents.finalizer();
    await cluster.perform(async () => step(signal));
    cluster.changed("run", `action ${key}`);
  }
  outcome.actionDone(done);
}

/** The `ctx` of one run. */
export function contextOf(execution: Execution): Context {
  const { run, calls } = execution;
  const { snapshot, cluster, outcome } = run;
  const actions = new Map<string, Promise<void>>();
  /** Makes a method of a function that takes the state and the caller's scope first. */
  const call =
    <State, Args extends unknown[]>(
      state: State,
      method: (state: State, scope: Scope, ...args: Args) => Promise<unknown>,
    ) =>
    (...args: Args) =>
      calls.start((scope) => method(state, scope, ...args));

  const ctx = {
    apply: call(execution, apply),
    patch: call(execution, patch),
    external: call(execution, external),
    get: call(run, getInput),
    list: call(run, listInputs),
    kind: call(run, findKind),
    probe: () =>
      calls.start((scope) =>
        cluster.probe(scope.cluster).catch((error) => Promise.reject(explained("probe the cluster", error))),
      ),
    action: (key: string, step: (signal: AbortSignal) => unknown) =>
      calls.start(async () => {
        if (!actions.has(key)) actions.set(key, runAction(execution, key, step));
        await actions.get(key);
      }),
    scope: (name: string, part: (ctx: Context) => unknown, options?: { cluster?: ClusterRef }) =>
      calls.start((parent) => enterScope(run, parent, name, () => part(ctx), options?.cluster), "scope"),

    status(fields: object) {
      const { kind, ownStatus } = snapshot.reconciler.for;
      if (!ownStatus) throw new TerminalError(`The status of a ${kind} is not ours to write. Use ctx.event.`);
      for (const [key, value] of Object.entries(fields))
        outcome.setStatus(key, plainCopy(value, `status.${key}`));
    },
    condition(type: string, holds: boolean | "Unknown", { reason = type, message = "" } = {}) {
      const status = holds === "Unknown" ? holds : holds ? "True" : "False";
      outcome.setCondition({ type, status, reason: reason || undefined, message });
    },
    event(reason: string, message: string, type: "Normal" | "Warning" = "Normal") {
      outcome.addEvent({ type, reason, message });
    },
    wait(reason: string, message: string): never {
      const waiting = new Waiting(reason, message);
      outcome.fail(calls.scope(), waiting);
      throw waiting;
    },
    recheck(when: { every?: Duration; at?: Date | number }) {
      if (when.every !== undefined)
        return outcome.recheckEvery(Math.max(milliseconds(when.every), shortestPeriodMs));
      const at = Number(when.at);
      if (Number.isNaN(at)) throw new TerminalError(`ctx.recheck needs "every" or a valid date as "at".`);
      if (at > snapshot.startedAt) outcome.recheckAt(at);
    },
    get log() {
      return run.log();
    },
    now: new Date(snapshot.startedAt),
    signal: run.signal,
  } as unknown as Context;
  return ctx;
}

/** Calls the author's `report`, once all else that the run does has been done. */
export function report(run: Run, ctx: Context): void {
  const { snapshot, outcome } = run;
  if (!snapshot.reconciler.report) return;
  const problemIn = (cluster: string | undefined) => {
    const problem = problemAmong(run, (each) => each.cluster === cluster);
    return problem && { reason: problem.reason, message: problem.message };
  };
  const scopes = new Map([...outcome.scopes.values()].reverse().map((scope) => [scope.cluster, scope]));
  const ids = new Set([...scopes.keys(), ...outcome.problems.map(({ cluster }) => cluster)]);
  const clusters = [...ids].sort().flatMap((id): ClusterReport[] => {
    const name = id && parseClusterId(id)?.name;
    const scope = scopes.get(id);
    return name ? [{ name, leaving: !scope, value: scope?.returned?.value, problem: problemIn(id) }] : [];
  });
  try {
    snapshot.reconciler.report({ problem: problemIn(undefined), clusters }, ctx);
  } catch (error) {
    outcome.fail(outcome.root, error);
  }
}
