import { setImmediate } from "node:timers/promises";
import type { KubeObject } from "../../kube/object.ts";
import { declaredKind } from "../../record/declarations.ts";
import { canonical } from "../../record/hash.ts";
import { parseId, placeOf, type Target } from "../../record/ids.ts";
import { intentsAnnotation } from "../../record/names.ts";
import { guardOf, hasFinalizer, type Intents, readIntents } from "../../record/record.ts";
import { patchPrimary, PrimaryGone, setAnnotations, setFinalizer } from "./primary.ts";
import { explained } from "../run/problems.ts";
import type { Run } from "../run/run.ts";
import { isCollectable, knownKinds } from "../inventory/targets.ts";
import { ensureWitness } from "./orphan-marker.ts";

type List = "places" | "patch" | "external";
const lists: List[] = ["places", "patch", "external"];

/**
 * Keeps the promise that a crash leaks nothing: before a run makes what garbage collection cannot remove,
 * or what a list by label would not find, that goes on the primary together with the finalizer.
 */
export class IntentLog {
  readonly #run: Run;
  readonly #wanted = { places: new Set<string>(), patch: new Set<string>(), external: new Set<string>() };
  #finalizer = false;
  #stored?: { of: KubeObject; ids: Record<List, Set<string>> };
  #next?: Promise<void>;
  #last: Promise<unknown> = Promise.resolve();

  constructor(run: Run) {
    this.#run = run;
  }

  /** The ids that the primary holds now. */
  stored(list: List): Set<string> {
    const { owner, primary } = this.#run;
    if (this.#stored?.of !== primary) {
      const { places, patch, external } = readIntents(owner.reconciler, primary);
      const ids = { places: new Set(places), patch: new Set(patch), external: new Set(external) };
      this.#stored = { of: primary, ids };
    }
    return this.#stored.ids[list];
  }

  dependent(target: Target, keep: boolean): Promise<void> | undefined {
    const needsCleanup = !keep && !isCollectable(this.#run, target);
    const needsFinding = !keep && (parseId(target.id).kindId in this.#run.kinds || this.#isTraceless());
    return needsCleanup || needsFinding
      ? this.ensure("places", placeOf(target.id), needsCleanup)
      : this.finalizer();
  }

  /** Resolves once the finalizer is on, if this run needs one. */
  finalizer(): Promise<void> | undefined {
    return this.#finalizer ? this.ensure() : undefined;
  }

  /** Resolves once the intent is stored. Calls made side by side share one write. */
  ensure(list?: List, id?: string, finalizer = true): Promise<void> | undefined {
    const run = this.#run;
    if (list && id) this.#wanted[list].add(id);
    this.#finalizer ||= finalizer;
    const listed = !list || !id || this.stored(list).has(id);
    const guarded = !finalizer || (hasFinalizer(run.owner.reconciler, run.primary) && run.witness);
    if ((listed && guarded) || run.dry) return undefined;
    this.#next ??= this.#last.then(async () => {
      await setImmediate();
      this.#next = undefined;
      await this.#store();
    });
    this.#last = this.#next.catch(() => {});
    return this.#next;
  }

  /** What is left of the annotation and the finalizer once the run has ended. It never adds to them. */
  final(primary: KubeObject): { annotation?: string; finalizer: boolean } {
    const run = this.#run;
    const places = new Set([...run.items.values()].filter(({ type }) => !type).map(({ id }) => placeOf(id)));
    const stillThere = (list: List, id: string) =>
      list === "places" ? places.has(id) || !run.surveyed.has(id) : run.items.has(`${list}:${id}`);
    const annotation = this.#annotation(primary, (list, stored) =>
      stored.filter((id) => this.#wanted[list].has(id) || stillThere(list, id)),
    );
    const needed = this.#finalizer || annotation !== undefined || !run.complete;
    return { annotation, finalizer: needed && hasFinalizer(run.owner.reconciler, primary) };
  }

  /** Keeps the finalizer on, if there is one, however the run ends. */
  holdFinalizer(): void {
    this.#finalizer = true;
  }

  /** A primary that leaves the selector is cleaned up only if it shows that a run has been at work on it. */
  #isTraceless(): boolean {
    const { reconciler, stored, primary } = this.#run;
    return reconciler.declared.selector.length > 0 && !stored.digest && !guardOf(reconciler.name, primary);
  }

  async #store(): Promise<void> {
    const run = this.#run;
    const { reconciler } = run.owner;
    const finalizer = this.#finalizer;
    await patchPrimary(run, (primary) => {
      const { metadata } = primary;
      if (metadata.deletionTimestamp) throw new PrimaryGone();
      const annotation = this.#annotation(primary, (list, stored) => [...stored, ...this.#wanted[list]]);
      return [
        ...setAnnotations(metadata, { [intentsAnnotation(reconciler)]: annotation }),
        ...(finalizer
          ? setFinalizer(metadata, reconciler, true, run.reconciler.declared.replacesFinalizers)
          : []),
      ];
    }).catch((error) => {
      throw explained("add the finalizer", error);
    });
    if (finalizer) await ensureWitness(run);
  }

  #annotation(primary: KubeObject, choose: (list: List, stored: string[]) => string[]): string | undefined {
    const { declared } = this.#run.reconciler;
    const stored = readIntents(declared.name, primary);
    const known = knownKinds(this.#run);
    const intents: Intents = {};
    for (const list of lists) {
      const ids = [...new Set(choose(list, stored[list] ?? []))].sort();
      if (ids.length > 0) intents[list] = ids;
      for (const { kindId } of list === "external" ? [] : ids.map(parseId)) {
        const kind = known[kindId];
        const use = list === "patch" ? "patches" : "owns";
        if (kind && !declaredKind(declared, use, kindId)) (intents.kinds ??= {})[kindId] = kind;
      }
    }
    return Object.keys(intents).length > 0 ? canonical(intents) : undefined;
  }
}
