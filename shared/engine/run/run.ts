import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import { TerminalError } from "../../api/errors.ts";
import type { Reconciler } from "../../api/reconciler.ts";
import type { Trigger } from "../../events/trigger.ts";
import { ClusterUnreachableError } from "../../kube/breaker.ts";
import type { Kube, WriteOptions } from "../../kube/client.ts";
import type { Clusters } from "../../kube/clusters.ts";
import type { JsonMap } from "../../kube/json.ts";
import {
  type AnyObject,
  type Condition,
  isSecret,
  type KindInfo,
  type KubeObject,
} from "../../kube/object.ts";
import type { LabelRequirement } from "../../kube/selector.ts";
import { signatureOf, unreachable } from "../../record/content.ts";
import { describeId, type Target } from "../../record/ids.ts";
import { type Owner, ownerOf } from "../../record/mark.ts";
import { fieldManager } from "../../record/names.ts";
import {
  guardOf,
  type Input,
  inputKey,
  type Item,
  itemKey,
  predates,
  readRecord,
  type RunRecord,
  type StoredRecord,
} from "../../record/record.ts";
import type { Logger } from "../../telemetry/log.ts";
import { limits } from "./limits.ts";
import { type Problem, problemOf } from "./problems.ts";
import type { Change } from "../../events/result.ts";
import { Scope } from "./scope.ts";
import { masked, Secrets } from "./secrets.ts";
import type { Turnstile } from "../cluster/throttle.ts";
import type { View } from "../cluster/reader.ts";

export interface Environment {
  view: View;
  /** Left out by `render`, which has no cluster. */
  clusters?: Clusters;
  /** Collect the changes and write nothing. */
  dry: boolean;
  log: Logger;
  turnstile?: Turnstile;
}

export interface PendingEvent {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

const remotePatienceMs = 3000;

/** Everything that one run knows and has done so far. */
export class Run {
  readonly reconciler: Reconciler;
  readonly environment: Environment;
  readonly trigger: Trigger;
  readonly owner: Owner;
  readonly startedAt = Date.now();
  /** The latest copy. It moves with our own writes, and `seen` does not. */
  primary: KubeObject;
  readonly seen: string;
  readonly generation?: number;
  readonly readAt: string;
  readonly stored: StoredRecord;
  readonly before?: RunRecord;
  readonly itemsBefore: Map<string, Item>;
  readonly inputsBefore: Map<string, Input>;

  /** Keys of the items that may differ from the record, or that it lacks. */
  readonly suspects = new Set<string>();
  /** Dependents that the run has read and not finished with, as it saw them. */
  readonly unsettled = new Map<string, KubeObject>();
  /** Every other recorded dependent was seen to carry our mark, so it can be written without a read. */
  verified = false;
  /** Places that were listed by label in this run. */
  readonly surveyed = new Set<string>();

  readonly root = new Scope();
  readonly scopes = new Map<string, Scope>([["", this.root]]);
  /** Keys of the items asked for, whether or not that succeeded. They are never pruned. */
  readonly wanted = new Map<string, { content: unknown; result: Promise<unknown> }>();
  /** The next record's items: at first the previous ones, then kept up to date. */
  readonly items: Map<string, Item>;
  readonly inputs = new Map<string, Input>();
  readonly kinds: Record<string, KindInfo> = {};
  readonly actions = new Set<string>();
  readonly events: PendingEvent[] = [];
  readonly status: JsonMap = {};
  readonly conditions = new Map<string, Condition>();
  readonly problems: Problem[] = [];
  readonly changes: Change[] = [];
  readonly secrets: Secrets;
  every?: number;
  recheckAt?: number;
  /** Something that the run has read so far differs from last time, which explains a new output. */
  hasNews = false;
  /** Dependents whose desired content changed with nothing to explain it, and those others keep changing. */
  readonly unstable: string[] = [];
  readonly contested: string[] = [];
  /** The first object with a dependent's name and no mark, for the version gate. */
  unmarked?: { target: Target; live: KubeObject };
  witness: boolean;

  /** Asks the author's code to stop. Writes in flight are not cut off by it. */
  readonly stop = new AbortController();
  /** Cuts off requests, when no time is left. */
  #cutOff = new AbortController();
  readonly #limit = pLimit(limits.requests);
  readonly #reported = new Map<unknown, Set<Scope>>();
  #atHome = 0;
  #wave = 0;
  #waveEnded = false;
  lastProgress = this.startedAt;
  /** When the run is stopped, in epoch milliseconds. */
  deadline = Infinity;
  /** Set when the run has returned, so that a call that outlived it can send nothing. */
  ended = false;

  constructor(reconciler: Reconciler, environment: Environment, trigger: Trigger, primary: KubeObject) {
    const { declared } = reconciler;
    this.reconciler = reconciler;
    this.environment = environment;
    this.trigger = trigger;
    this.primary = primary;
    this.owner = ownerOf(declared.name, declared.for, primary.metadata);
    this.seen = signatureOf(declared.ownStatus, primary);
    this.stored = readRecord(declared, primary);
    this.before = this.stored.record;
    // With no stamp, a dependent is read, and its owner reference brought up to date.
    const moved = predates(this.before, declared.for.version);
    const recalled = (item: Item) =>
      moved && !item.type && !item.done ? { ...item, stamp: undefined } : item;
    this.itemsBefore = new Map(this.before?.items?.map((item) => [itemKey(item), recalled(item)]));
    this.inputsBefore = new Map(this.before?.inputs?.map((input) => [inputKey(input), input]));
    this.items = new Map(this.itemsBefore);
    this.witness = this.before?.witness === true && this.before.guard === guardOf(declared.name, primary);
    this.generation = primary.metadata.generation;
    this.readAt = primary.metadata.resourceVersion;
    this.secrets = new Secrets(primary);
    this.#learn(declared.for, primary);
    setMaxListeners(0, this.#cutOff.signal, this.stop.signal);
  }

  get dry(): boolean {
    return this.environment.dry;
  }

  /** Another cluster counts only for a while: one that is stuck must not keep a slot from others. */
  get awaitsServer(): boolean {
    const patient = Date.now() - this.lastProgress < remotePatienceMs;
    return patient ? this.#limit.activeCount > 0 : this.#atHome > 0;
  }

  get complete(): boolean {
    return [...this.scopes.values()].every((scope) => scope.complete);
  }

  async get(target: Target, metadataOnly = false): Promise<AnyObject | undefined> {
    const object = await this.#request(target.cluster, (signal) =>
      this.environment.view.get(target, { metadataOnly, signal }),
    ).catch(this.wakeOnReturn(target));
    return object && this.#learn(target.kind, object);
  }

  async list(target: Target, selector: LabelRequirement[], metadataOnly = false): Promise<AnyObject[]> {
    const { view } = this.environment;
    const objects = await this.#request(target.cluster, (signal) =>
      view.list(target, selector, { metadataOnly, signal }),
    ).catch(this.wakeOnReturn(target));
    return objects.map((object) => this.#learn(target.kind, object));
  }

  /** Sends one request to a cluster, within the run's limit on requests in flight. */
  send<T>(
    cluster: string | undefined,
    request: (kube: Kube, options: WriteOptions & { fieldManager: string }) => Promise<T>,
  ): Promise<T> {
    return this.#request(cluster, async (signal) => {
      const { clusters, turnstile } = this.environment;
      const kube = await (clusters as Clusters).get(cluster);
      const send = () => request(kube, { signal, fieldManager: fieldManager(this.owner.reconciler) });
      return turnstile && !cluster ? turnstile(send, signal) : send();
    });
  }

  /** For `.catch`: if the target's cluster gave no answer, the watcher asks for a run when it is back, or gone. */
  wakeOnReturn({ id }: Target): (error: unknown) => never {
    return (error) => {
      if (error instanceof ClusterUnreachableError)
        this.track({ id, fields: ["metadata.name"], version: unreachable });
      throw error;
    };
  }

  /** Ends the requests made so far. Later ones, such as the status write, still go out. */
  cutOff(reason: unknown): void {
    this.#cutOff.abort(reason);
    this.#cutOff = new AbortController();
    setMaxListeners(0, this.#cutOff.signal);
  }

  /** The wave of an item that is asked for now: a new one if any has finished since the last began. */
  beginItem(): number {
    if (this.#waveEnded) this.#wave++;
    this.#waveEnded = false;
    return this.#wave;
  }

  endItem(): void {
    this.#waveEnded = true;
  }

  /** The first reading of an input counts: if a later one differs, the run has to be repeated. */
  track(input: Input): void {
    const key = inputKey(input);
    if (this.inputs.has(key)) return;
    if (this.inputs.size === limits.inputs) {
      throw new TerminalError(
        `A run may read ${limits.inputs} inputs. Use one ctx.list in place of many gets.`,
        {
          reason: "TooManyInputs",
        },
      );
    }
    this.inputs.set(key, input);
    this.hasNews ||= this.inputsBefore.get(key)?.version !== input.version;
  }

  recheckEvery(ms: number): void {
    this.every = Math.min(ms, this.every ?? Infinity);
  }

  /** Notes why the primary is not ready. The scope can still complete. */
  note(scope: Scope, error: unknown, cluster = scope.cluster): void {
    const scopes = this.#reported.get(error) ?? new Set();
    if (scopes.has(scope)) return;
    this.#reported.set(error, scopes.add(scope));
    const problem = problemOf(error);
    // Only a whole match counts, as programs act on reasons.
    if (this.secrets.hide(String(problem.reason)) === masked) problem.reason = "Masked";
    this.problems.push({ ...problem, scope: scope.title || undefined, cluster });
  }

  /** Notes an error that leaves the scope incomplete, so that it prunes nothing. */
  fail(scope: Scope, error: unknown): void {
    scope.broken = true;
    this.note(scope, error);
  }

  changed(action: Change["action"], target: Target, content?: Pick<Change, "before" | "after">): void {
    const { id, ...object } = target;
    this.changes.push({ action, title: describeId(id), object, ...content });
  }

  async #request<T>(cluster: string | undefined, request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.ended) throw this.stop.signal.reason;
    if (!cluster) this.#atHome++;
    try {
      return await this.#limit(request, this.#cutOff.signal);
    } finally {
      if (!cluster) this.#atHome--;
      this.lastProgress = Date.now();
    }
  }

  #learn(kind: KindInfo, object: KubeObject): AnyObject {
    if (isSecret(kind)) this.secrets.learn((object as AnyObject).data);
    return object as AnyObject;
  }
}
