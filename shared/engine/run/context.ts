import type { ApplyOptions, Context, ReadOptions, ScopeResult } from "../../api/context.ts";
import { TerminalError } from "../../api/errors.ts";
import { milliseconds } from "../../api/reconciler.ts";
import { clusterId, type ClusterRef } from "../../kube/clusters.ts";
import { type Kind, type KubeObject, type Ref } from "../../kube/object.ts";
import { type Selector } from "../../kube/selector.ts";
import { credentialsNamespace } from "../../record/declarations.ts";
import { digest } from "../../record/hash.ts";
import { shortestPeriodMs } from "../../record/timers.ts";
import { plainCopy } from "../dependents/content.ts";
import { apply, external, type Parts, patch } from "./effects.ts";
import { type AnyExternal } from "../externals/external.ts";
import { discover, getInput, listInputs, type ListOptions, probe } from "../inventory/lookups.ts";
import { summarize, Waiting } from "./problems.ts";
import type { Run } from "./run.ts";
import { Scope, within } from "./scope.ts";
import { checkCluster } from "../inventory/targets.ts";

async function enterScope<T>(
  run: Run,
  parent: Scope,
  name: string,
  part: () => T,
  cluster?: ClusterRef,
): Promise<ScopeResult<Awaited<T>>> {
  const namespace = cluster?.namespace ?? credentialsNamespace(run.reconciler.declared, run.primary.metadata);
  const entered = new Scope(parent, name, cluster && clusterId({ ...cluster, namespace }));
  if (!name || run.scopes.has(entered.path)) {
    throw new TerminalError(`The scope name "${name}" is empty or used twice. Give each scope its own.`);
  }
  run.scopes.set(entered.path, entered);
  let value: Awaited<T> | undefined;
  try {
    if (cluster) checkCluster(run, entered.cluster as string);
    entered.value = value = await within(entered, part);
    entered.returned = true;
  } catch (error) {
    run.fail(entered, error);
  }
  const own = run.problems.filter((problem) => problem.scope === entered.title);
  const problem = summarize(own.map((each) => ({ ...each, scope: undefined })));
  if (!problem && entered.returned) return { state: "ready", value: value as Awaited<T> };
  const { state = "failed", reason = "ReconcileError", message = "" } = problem ?? {};
  return { state: state === "waiting" ? state : "failed", reason, message: run.secrets.hide(message) };
}

/** The `ctx` of one run. */
export function contextOf(parts: Parts): Context {
  const { run, calls, intents, tools } = parts;
  const actions = new Map<string, Promise<void>>();
  async function action(key: string, step: (signal: AbortSignal) => unknown) {
    const done = digest(run.owner.uid, key);
    if (!run.before?.actions?.includes(done)) {
      await intents.finalizer();
      if (!run.dry) await step(run.stop.signal);
      run.changes.push({ action: "run", title: `action ${key}` });
    }
    run.actions.add(done);
  }

  const ctx = {
    apply: (kind: Kind, object: object, options: ApplyOptions = {}) =>
      calls.start((s) => apply(parts, s, kind, object, options)),
    patch: (kind: Kind, ref: Ref, fields: unknown) => calls.start((s) => patch(parts, s, kind, ref, fields)),
    external: (resource: AnyExternal, desired: unknown, options?: object) =>
      calls.start((s) => external(parts, s, resource, desired, options)),
    get: (kind: Kind, ref: Ref, options?: ReadOptions) =>
      calls.start((s) => getInput(run, s, kind, ref, options)),
    list: (kind: Kind, selector?: Selector, options?: ListOptions) =>
      calls.start((s) => listInputs(run, s, kind, selector, options)),
    kind: (type: Pick<KubeObject, "apiVersion" | "kind">) => calls.start((s) => discover(run, s, type)),
    probe: () => calls.start((s) => probe(run, s)),
    action: (key: string, step: (signal: AbortSignal) => unknown) =>
      calls.start(() => actions.get(key) ?? (actions.set(key, action(key, step)).get(key) as Promise<void>)),
    scope: <T>(name: string, part: (ctx: Context) => T, options?: { cluster?: ClusterRef }) =>
      calls.start((s) => enterScope(run, s, name, () => part(ctx), options?.cluster), "scope"),

    status(fields: object) {
      const { kind, ownStatus } = run.reconciler.for;
      if (!ownStatus) throw new TerminalError(`The status of a ${kind} is not ours to write. Use ctx.event.`);
      for (const [key, value] of Object.entries(fields)) run.status[key] = plainCopy(value, `status.${key}`);
    },
    condition(type: string, holds: boolean | "Unknown", { reason = type, message = "" } = {}) {
      const status = holds === "Unknown" ? holds : holds ? "True" : "False";
      run.conditions.set(type, { type, status, reason: reason || undefined, message });
    },
    event(reason: string, message: string, type: "Normal" | "Warning" = "Normal") {
      run.events.push({ type, reason, message });
    },
    wait(reason: string, message: string): never {
      const waiting = new Waiting(reason, message);
      run.fail(calls.scope(), waiting);
      throw waiting;
    },
    recheck(when: { every?: Parameters<typeof milliseconds>[0]; at?: Date | number }) {
      if (when.every !== undefined)
        return run.recheckEvery(Math.max(milliseconds(when.every), shortestPeriodMs));
      const at = Number(when.at);
      if (Number.isNaN(at)) throw new TerminalError(`ctx.recheck needs "every" or a valid date as "at".`);
      if (at > run.startedAt) run.recheckAt = Math.min(at, run.recheckAt ?? Infinity);
    },
    get log() {
      return tools.log;
    },
    now: new Date(run.startedAt),
    signal: run.stop.signal,
  } as unknown as Context;
  return ctx;
}
