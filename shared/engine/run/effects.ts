import type { ApplyOptions } from "../../api/context.ts";
import { TerminalError } from "../../api/errors.ts";
import { milliseconds } from "../../api/reconciler.ts";
import { isKindNotServed } from "../../kube/errors.ts";
import { isSecret, type Kind, type Ref } from "../../kube/object.ts";
import { same } from "../../record/hash.ts";
import { describeId } from "../../record/ids.ts";
import { type Item, itemKey } from "../../record/record.ts";
import { type Applied, applyDependent } from "../dependents/apply.ts";
import type { Calls } from "./calls.ts";
import { claimTarget } from "../externals/claims.ts";
import { handleOf, observe } from "../dependents/handle.ts";
import { contentOf, plainCopy } from "../dependents/content.ts";
import { type AnyExternal, ensureExternal, type Tools } from "../externals/external.ts";
import { awaitKind, waitIfUnserved } from "../inventory/inputs.ts";
import type { IntentLog } from "../primary/intents.ts";
import { limits } from "./limits.ts";
import { patchTarget } from "../patches/patch.ts";
import { rethrow, Waiting } from "./problems.ts";
import type { Run } from "./run.ts";
import { Scope } from "./scope.ts";
import { locate } from "../inventory/targets.ts";
import { Wish } from "../dependents/desired.ts";

// The calls of ctx that make an item: something that the primary has until a run no longer asks for it.

/** What the calls of one run share. */
export interface Parts {
  run: Run;
  calls: Calls;
  intents: IntentLog;
  tools: Tools;
}

const defaultPollMs = 300_000;

/** Claims an item for this run. Asking twice for the same content shares one result. */
function want<T>(
  run: Run,
  item: Pick<Item, "id" | "type" | "title">,
  content: unknown,
  make: (wave: number) => Promise<T>,
) {
  const key = itemKey(item);
  const earlier = run.wanted.get(key);
  if (earlier && same(earlier.content, content)) return earlier.result as Promise<T>;
  if (earlier) {
    throw new TerminalError(
      `${item.title ?? describeId(item.id)} is asked for twice, with different content. Merge the two calls, or use two names.`,
      { reason: "Duplicate" },
    );
  }
  if (run.wanted.size === limits.items) {
    throw new TerminalError(
      `A primary may have ${limits.items} dependents. Spread them over several primaries.`,
      {
        reason: "TooManyDependents",
      },
    );
  }
  const result = make(run.beginItem()).finally(() => run.endItem());
  run.wanted.set(key, { content, result });
  return result;
}

function keepItem(run: Run, scope: Scope, wave: number, item: Item): Item {
  const placed = { ...item, wave: wave || undefined, scope: scope.path || undefined };
  run.items.set(itemKey(item), placed);
  return placed;
}

export function apply(
  { run, calls, intents }: Parts,
  scope: Scope,
  kind: Kind,
  object: { metadata?: Partial<Ref> & { generateName?: string } },
  options: ApplyOptions,
) {
  const { name, namespace, generateName } = object?.metadata ?? {};
  if (name === "" || (generateName && !name)) {
    throw new TerminalError(
      `A ${kind.kind} needs a fixed name, or each run would make another. Set metadata.name, or leave both it and generateName out.`,
      { reason: "InvalidName" },
    );
  }
  const target = locate(run, scope, "owns", kind, { name: name ?? run.primary.metadata.name, namespace });
  const content = contentOf(kind, object, describeId(target.id));
  if (isSecret(kind)) run.secrets.learn(content.data);
  return want(run, target, content, async (wave) => {
    const wish = new Wish(run, target, content, options);
    await intents.dependent(target, wish.keep);
    let applied: Applied;
    try {
      applied = await applyDependent(wish);
      applied.item = keepItem(run, scope, wave, applied.item);
      run.suspects.delete(target.id);
      run.unsettled.delete(target.id);
      if (options.once && !applied.item.done && !applied.imagined)
        await observe(wish, applied, { ready: true });
    } catch (error) {
      if (!isKindNotServed(error)) throw error;
      // The other kinds go on. Nothing is pruned, as this may be the replacement for something.
      run.fail(scope, awaitKind(run, target));
      applied = { outcome: "unavailable", item: { id: target.id } };
    }
    return handleOf(wish, applied, (work) => calls.start(work));
  });
}

export function patch({ run, intents }: Parts, scope: Scope, kind: Kind, ref: Ref, fields: unknown) {
  if (!ref?.name)
    throw new TerminalError(`Cannot patch a ${kind.kind} with no name.`, { reason: "InvalidName" });
  const target = locate(run, scope, "patches", kind, ref);
  const item = { id: target.id, type: "patch" } as const;
  const content = contentOf(kind, fields, describeId(target.id));
  if (isSecret(kind)) run.secrets.learn(content.data);
  return want(run, item, content, async (wave) => {
    await intents.ensure("patch", target.id);
    keepItem(run, scope, wave, item);
    const outcome = await patchTarget(run, target, content)
      .catch(waitIfUnserved(run, target))
      .catch(rethrow("patch", target));
    if (outcome === "missing") {
      run.note(
        scope,
        new Waiting(
          "TargetMissing",
          `${describeId(target.id)} does not exist. It is patched when it appears.`,
        ),
      );
    }
    return { outcome };
  });
}

export function external(
  { run, intents, tools }: Parts,
  scope: Scope,
  resource: AnyExternal,
  value: unknown,
  options: { adopt?: boolean; keep?: boolean } = {},
) {
  if (!run.reconciler.externals.some(({ name }) => name === resource.name)) {
    throw new TerminalError(`"${resource.name}" is not declared. Add it to "externals".`, {
      reason: "Undeclared",
    });
  }
  const desired = plainCopy(value, resource.name);
  const id = resource.id(desired);
  const target = claimTarget(run, resource.name, id);
  const item = {
    id: target.id,
    type: "external",
    title: run.secrets.hide(`${resource.name} ${id}`),
  } as const;
  return want(run, item, desired, async (wave) => {
    run.recheckEvery(resource.poll ? milliseconds(resource.poll) : defaultPollMs);
    if (!run.environment.clusters) {
      run.changes.push({ action: "create", title: item.title });
      return { id, outcome: "created", actual: undefined, state: undefined };
    }
    return ensureExternal(run, { resource, id, desired, target, ...options }, tools, async () => {
      await (options.keep ? intents.finalizer() : intents.ensure("external", target.id));
      keepItem(run, scope, wave, item);
    });
  });
}
