import type { ApplyOptions } from "../../api/context.ts";
import { TerminalError } from "../../api/errors.ts";
import { milliseconds } from "../../api/reconciler.ts";
import { isKindNotServed } from "../../kube/errors.ts";
import type { Kind, Ref } from "../../kube/object.ts";
import { describeId, type Target } from "../../record/ids.ts";
import type { Item } from "../../record/record.ts";
import type { Applied } from "../dependents/apply.ts";
import { contentOf, plainCopy } from "../dependents/content.ts";
import { dependents, handleOf, observe } from "../dependents/dependent.ts";
import { Desired } from "../dependents/desired.ts";
import { claimTarget } from "../externals/claims.ts";
import { type AnyExternal, externals } from "../externals/external.ts";
import { awaitKind, waitIfUnserved } from "../inventory/inputs.ts";
import type { ItemTypes, Run } from "../inventory/inventory.ts";
import { locate } from "../inventory/targets.ts";
import type { Scope } from "../outcome.ts";
import { patches } from "../patches/patch.ts";
import type { IntentLog } from "../primary/intents.ts";
import { rethrow, Waiting } from "../problems.ts";
import type { Calls } from "./calls.ts";

// The calls of ctx that ask for an item. Each checks its arguments, stores the intent, has the item's type
// ensure it, and puts the result in the inventory.

export const itemTypes: ItemTypes = { dependent: dependents, patch: patches, external: externals };

/** A run in which the author's code is called. */
export type Execution = Readonly<{ run: Run; calls: Calls; intents: IntentLog }>;

const defaultPollMs = 300_000;

const placed = (item: Item, scope: Scope, wave: number): Item => ({
  ...item,
  wave: wave || undefined,
  scope: scope.path || undefined,
});

function desiredContent({ cluster }: Run, { kind, id }: Target, object: unknown) {
  const content = contentOf(kind, object, describeId(id));
  cluster.masker.learnFrom(kind, content);
  return content;
}

export function apply(
  { run, calls, intents }: Execution,
  scope: Scope,
  kind: Kind,
  object: { metadata?: Partial<Ref> & { generateName?: string } },
  options: ApplyOptions = {},
) {
  const { snapshot, inventory, outcome } = run;
  const { name, namespace, generateName } = object?.metadata ?? {};
  if (name === "" || (generateName && !name)) {
    const message = `A ${kind.kind} needs a fixed name, or each run would make another. Set metadata.name, or leave both it and generateName out.`;
    throw new TerminalError(message, { reason: "InvalidName" });
  }
  const target = locate(run, scope.cluster, "owns", kind, {
    name: name ?? snapshot.primary.metadata.name,
    namespace,
  });
  const content = desiredContent(run, target, object);
  return inventory.request(target, content, async (wave) => {
    const desired = new Desired(snapshot, target, content, options);
    await intents.dependent(target, desired.keep);
    let applied: Applied;
    try {
      applied = await dependents.ensure(run, desired);
      inventory.settle(placed(applied.item, scope, wave));
      if (options.once && !applied.item.done && !applied.predicted)
        await observe(run, desired, { ready: true });
    } catch (error) {
      if (!isKindNotServed(error)) throw error;
      // The other kinds go on. Nothing is pruned, as this may be the replacement for something.
      outcome.fail(scope, awaitKind(run, target));
      applied = { outcome: "unavailable", item: { id: target.id } };
    }
    return handleOf(run, desired, applied, (work) => calls.start(work));
  });
}

export function patch({ run, intents }: Execution, scope: Scope, kind: Kind, ref: Ref, fields: unknown) {
  if (!ref?.name)
    throw new TerminalError(`Cannot patch a ${kind.kind} with no name.`, { reason: "InvalidName" });
  const target = locate(run, scope.cluster, "patches", kind, ref);
  const item = { id: target.id, type: "patch" } as const;
  const content = desiredContent(run, target, fields);
  return run.inventory.request(item, content, async (wave) => {
    await intents.ensure("patch", target.id);
    run.inventory.settle(placed(item, scope, wave));
    const outcome = await patches
      .ensure(run, { target, content })
      .catch(waitIfUnserved(run, target))
      .catch(rethrow("patch", target));
    if (outcome === "missing") {
      const message = `${describeId(target.id)} does not exist. It is patched when it appears.`;
      run.outcome.note(scope, new Waiting("TargetMissing", message));
    }
    return { outcome };
  });
}

export function external(
  { run, intents }: Execution,
  scope: Scope,
  resource: AnyExternal,
  value: unknown,
  options: { adopt?: boolean; keep?: boolean } = {},
) {
  const { snapshot, cluster, inventory, outcome } = run;
  if (!snapshot.reconciler.externals.some(({ name }) => name === resource.name)) {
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
    title: cluster.masker.hide(`${resource.name} ${id}`),
  } as const;
  return inventory.request(item, desired, async (wave) => {
    outcome.recheckEvery(resource.poll ? milliseconds(resource.poll) : defaultPollMs);
    const announce = async () => {
      await (options.keep ? intents.finalizer() : intents.ensure("external", target.id));
      inventory.settle(placed(item, scope, wave));
    };
    return externals.ensure(run, { ...options, resource, id, desired, target, announce });
  });
}
