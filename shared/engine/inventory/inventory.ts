import { TerminalError } from "../../api/errors.ts";
import { kindId, type KindInfo, type KubeObject } from "../../kube/object.ts";
import { same } from "../../record/hash.ts";
import { describeId, type Target } from "../../record/ids.ts";
import { type Input, inputKey, type Item, itemKey } from "../../record/record.ts";
import type { Logger } from "../../telemetry/log.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { limits } from "../limits.ts";
import type { Outcome } from "../outcome.ts";
import type { Snapshot } from "../snapshot.ts";

/** The scope of an item that the record does not place. It is pruned only when every scope is complete. */
export const unknownScope = "?";

export type ItemRef = Pick<Item, "id" | "type" | "title">;

/**
 * What a primary has and reads. An item is a dependent, a patch or an external resource. The inventory
 * starts as the record's, follows the run, and becomes the next record's.
 */
export class Inventory {
  readonly #snapshot: Snapshot;
  readonly #items: Map<string, Item>;
  readonly #requested = new Map<string, { content: unknown; result: Promise<unknown> }>();
  readonly #inputs = new Map<string, Input>();
  readonly #kinds: Record<string, KindInfo> = {};
  readonly #inDoubt = new Set<string>();
  readonly #lastRead = new Map<string, KubeObject>();
  readonly #scanned = new Set<string>();
  #unmarked?: { target: Target; live: KubeObject };
  #verified = false;
  #inputChanged = false;
  #wave = 0;
  #waveEnded = false;

  readonly items: ReadonlyMap<string, Item>;
  /** The items that the function has asked for, whether or not that succeeded. They are never pruned. */
  readonly requested: ReadonlyMap<string, { content: unknown }> = this.#requested;
  readonly inputs: ReadonlyMap<string, Input> = this.#inputs;
  /** The dependents that may differ from the record, or that it lacks. */
  readonly inDoubt: ReadonlySet<string> = this.#inDoubt;
  /** The dependents that the run has read and not finished with, as it saw them. */
  readonly lastRead: ReadonlyMap<string, KubeObject> = this.#lastRead;
  /** The places that were listed by label. A place is one kind in one cluster. */
  readonly scanned: ReadonlySet<string> = this.#scanned;

  constructor(snapshot: Snapshot) {
    this.#snapshot = snapshot;
    this.items = this.#items = new Map(snapshot.items);
  }

  /** Each recorded dependent that is not in doubt was seen to carry our mark, so it can be written unread. */
  get verified(): boolean {
    return this.#verified;
  }

  /** Something that the run has read differs from last time, which explains a new output. */
  get inputChanged(): boolean {
    return this.#inputChanged;
  }

  /** The first object that was found with a dependent's name and no mark. */
  get unmarked(): { target: Target; live: KubeObject } | undefined {
    return this.#unmarked;
  }

  /** Where the kinds are served that are known only at run time. */
  get kinds(): Record<string, KindInfo> {
    return { ...this.#snapshot.intents.kinds, ...this.#snapshot.record?.kinds, ...this.#kinds };
  }

  /** Asks for an item. Asking twice for the same content shares one result. */
  request<T>(item: ItemRef, content: unknown, ensure: (wave: number) => Promise<T>): Promise<T> {
    const earlier = this.#requested.get(itemKey(item));
    if (earlier && same(earlier.content, content)) return earlier.result as Promise<T>;
    if (earlier) {
      const message = `${item.title ?? describeId(item.id)} is asked for twice, with different content. Merge the two calls, or use two names.`;
      throw new TerminalError(message, { reason: "Duplicate" });
    }
    if (this.#requested.size === limits.items) {
      const message = `A primary may have ${limits.items} dependents. Spread them over several primaries.`;
      throw new TerminalError(message, { reason: "TooManyDependents" });
    }
    // Items that are asked for before any of them has finished form one wave.
    if (this.#waveEnded) this.#wave++;
    this.#waveEnded = false;
    const result = ensure(this.#wave).finally(() => (this.#waveEnded = true));
    this.#requested.set(itemKey(item), { content, result });
    return result;
  }

  /** Records an item as it now is. */
  settle(item: Item): void {
    const key = itemKey(item);
    this.#items.set(key, item);
    this.#inDoubt.delete(key);
    this.#lastRead.delete(key);
  }

  amend(key: string, fields: Partial<Item>): void {
    const item = this.#items.get(key);
    if (item) this.#items.set(key, { ...item, ...fields });
  }

  drop(key: string): void {
    this.#items.delete(key);
  }

  /** Notes an item that may exist, and may differ from the record. */
  doubt(item: ItemRef, scope: string | undefined = unknownScope): void {
    const key = itemKey(item);
    if (!item.type) this.#inDoubt.add(key);
    if (!this.#items.has(key)) this.#items.set(key, { ...item, scope: scope || undefined });
  }

  noteRead(id: string, live: KubeObject): void {
    this.#lastRead.set(id, live);
  }

  noteUnmarked(target: Target, live: KubeObject): void {
    this.#unmarked ??= { target, live };
  }

  noteScanned(place: string): void {
    this.#scanned.add(place);
  }

  noteVerified(): void {
    this.#verified = true;
  }

  noteKind(kind: KindInfo): void {
    this.#kinds[kindId(kind)] = kind;
  }

  /** What is read outside the cluster has no version, so it always counts as changed. */
  noteExternalRead(): void {
    this.#inputChanged = true;
  }

  /** The first reading of an input counts: if a later one differs, the run has to be repeated. */
  track(input: Input): void {
    const key = inputKey(input);
    if (this.#inputs.has(key)) return;
    if (this.#inputs.size === limits.inputs) {
      const message = `A run may read ${limits.inputs} inputs. Use one ctx.list in place of many gets.`;
      throw new TerminalError(message, { reason: "TooManyInputs" });
    }
    this.#inputs.set(key, input);
    this.#inputChanged ||= this.#snapshot.inputs.get(key)?.version !== input.version;
  }
}

/** The four parts of a run's state. Each is changed only through its own methods. */
export type Run = Readonly<{
  snapshot: Snapshot;
  cluster: Cluster;
  inventory: Inventory;
  outcome: Outcome;
  /** Asks the author's code to stop. It does not cut off writes that are in flight. */
  signal: AbortSignal;
  /** The author's logger, which masks secret values. */
  log(): Logger;
}>;

/** An item that has just been read and proven to be the primary's own. */
export interface Proven {
  /** Removes that very version of it. It throws `Waiting` while the item is on its way out. */
  remove(): Promise<unknown>;
}

/** What the engine can do with one type of item: a dependent, a patch or an external resource. */
export interface ItemType<Desired = never, Result = unknown> {
  /** Makes it exist as desired. */
  ensure(run: Run, desired: Desired): Promise<Result>;
  /** Where a stored id points, unless the declarations rule that out. */
  locate(run: Run, id: string): Target | undefined;
  /** Reads it. There is no proof if it is gone, or is not ours to remove. */
  prove(run: Run, target: Target): Promise<Proven | undefined>;
}

export type ItemTypes = Record<NonNullable<Item["type"]> | "dependent", ItemType>;

/** The one place where an item of any type is removed. Nothing is removed without proof. */
export async function remove(proven: Proven | undefined): Promise<void> {
  await proven?.remove();
}
