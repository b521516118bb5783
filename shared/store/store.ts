import { setTimeout as sleep } from "node:timers/promises";
import type { CustomKind } from "../api/kind.ts";
import { readSpec } from "../api/parse.ts";
import type { JsonPatchOperation, Kube, ListOptions as Query, Page } from "../kube/client.ts";
import type { ServedKind } from "../kube/discovery.ts";
import { hasCode, OplessError } from "../kube/errors.ts";
import { isMap } from "../kube/json.ts";
import type { AnyObject, DesiredOf, Kind, KubeObject, ObjectMeta, ObjectOf, Ref } from "../kube/object.ts";
import { Addresses } from "./addresses.ts";
import { type Edit, edited } from "./edit.ts";
import { ConflictError, NotFoundError, typedError } from "./errors.ts";
import type * as Options from "./options.ts";
import { callback, Problems } from "./options.ts";
import { regroup } from "./storage-group.ts";
import { Follower, type Reset, type Watch, type WatchEvent } from "./watch.ts";

/** Changes the object in place, or returns a new one. It runs again after a conflict, so give it no side effects. */
export type Change<T> = (object: T) => Changed<T> | Promise<Changed<T>>;

/** A scalar is what an arrow function such as `(it) => it.spec.count++` happens to return. */
type Changed<T> = T | void | string | number | bigint | boolean | null;

export interface Listing<T> extends AsyncIterable<T> {
  /** Holds all the objects in memory, where iterating holds one page. */
  toArray(): Promise<T[]>;
}

type WithStatus<T> = T extends { status?: infer Status } ? T & { status: NonNullable<Status> } : T;
type DeepPartial<T, Hole = never> = T extends object
  ? { [Key in keyof T]?: DeepPartial<T[Key], Hole> | Hole }
  : T;
type Named = { metadata: Partial<ObjectMeta> & { generateName?: string } };

/** The objects of one kind. `openStore` makes one. */
export class Store<K extends Kind> {
  readonly kind: K;
  readonly #kube: Kube;
  readonly #stored: ServedKind;
  readonly #addresses: Addresses;
  readonly #fieldManager: string;
  readonly #closing = new AbortController();

  constructor(kube: Kube, kind: K, stored: ServedKind, options: Options.StoreOptions) {
    this.kind = kind;
    this.#kube = kube;
    this.#stored = stored;
    this.#addresses = new Addresses(kind, options.namespace);
    this.#fieldManager = options.fieldManager ?? "opless-store";
  }

  /** Throws `AlreadyExistsError` if the name is taken. */
  async create(object: DesiredOf<K> & Named, options: Options.WriteOptions = {}): Promise<ObjectOf<K>> {
    const body = this.#addresses.body("create", object, options);
    return this.#write(body.metadata, options, (how) =>
      this.#kube.create(this.#stored, this.#encode(body), how),
    );
  }

  /** Throws `NotFoundError` if there is no such object. */
  async get(ref: Ref, options: Options.CallOptions = {}): Promise<ObjectOf<K>> {
    return this.#read(this.#ref(ref, new Problems("get", options)), options.signal);
  }

  /** Like `get`, but a missing object is `undefined`. */
  find(ref: Ref, options?: Options.CallOptions): Promise<ObjectOf<K> | undefined> {
    return this.get(ref, options).catch(unlessNotFound);
  }

  /** The objects that match, fetched a page at a time as they are taken. */
  list(options: Options.ListOptions = {}): Listing<ObjectOf<K>> {
    const query = this.#addresses.query("list", options);
    return {
      [Symbol.asyncIterator]: () => this.#each(query),
      async toArray() {
        const all: ObjectOf<K>[] = [];
        for await (const object of this) all.push(object);
        return all;
      },
    };
  }

  /** One page, with the token for the next and the version from which to watch. */
  async page(options: Options.PageOptions = {}): Promise<Page<ObjectOf<K>>> {
    return this.#page({ ...this.#addresses.query("page", options), continue: options.continue });
  }

  /** Every change, across disconnects and expired versions, until the signal aborts or the store closes. */
  watch(
    options?: Options.WatchOptions & ({ resourceVersion?: undefined } | { known: Iterable<Options.Known> }),
  ): Watch<WatchEvent<ObjectOf<K>>>;
  watch(options: Options.WatchOptions): Watch<WatchEvent<ObjectOf<K>> | Reset>;
  watch(options: Options.WatchOptions = {}): Watch<WatchEvent<ObjectOf<K>> | Reset> {
    const query = this.#addresses.query("watch", options);
    const decode = (object: KubeObject) => this.#decode(object);
    const closed = this.#closing.signal;
    closed.throwIfAborted();
    return new Follower(
      { kube: this.#kube, kind: this.kind, stored: this.#stored, query, closed, decode },
      options,
    );
  }

  /** Reads, changes and writes, again if somebody else wrote in between. No change means no write. */
  update(ref: Ref, change: Change<ObjectOf<K>>, options: Options.UpdateOptions = {}): Promise<ObjectOf<K>> {
    return this.#update(ref, { change }, options);
  }

  /** Like `update`, for the status. The function gets the whole object, whose status is at least `{}`. */
  updateStatus(
    ref: Ref,
    change: Change<WithStatus<ObjectOf<K>>>,
    options: Options.UpdateOptions = {},
  ): Promise<ObjectOf<K>> {
    return this.#update(ref, { change, ofStatus: true }, options);
  }

  /** Server-side apply: creates the object or sets these fields, and removes those that this manager no longer sets. */
  async apply(
    object: DeepPartial<DesiredOf<K>> & Named,
    options: Options.ApplyOptions = {},
  ): Promise<ObjectOf<K>> {
    const body = this.#encode(this.#addresses.body("apply", object, options));
    return this.#write(body.metadata, options, (how) => this.#kube.apply(this.#stored, body, how));
  }

  /** A merge patch, in which `null` removes a field, or an array of JSON Patch operations. */
  async patch(
    given: Ref,
    patch: DeepPartial<ObjectOf<K>, null> | JsonPatchOperation[],
    options: Options.WriteOptions = {},
  ): Promise<ObjectOf<K>> {
    const problems = new Problems("patch", options);
    if (!isMap(patch) && !Array.isArray(patch)) problems.add("the patch must be an object or an array");
    const ref = this.#ref(given, problems);
    const body = this.#encode(patch as KubeObject);
    return this.#write(ref, options, (how) => this.#kube.patch(this.#stored, ref, body, how));
  }

  /** Returns the object while finalizers hold it, and `undefined` once it is gone. */
  async delete(given: Ref, options: Options.DeleteOptions = {}): Promise<ObjectOf<K> | undefined> {
    const ref = this.#ref(given, new Problems("delete", options));
    const deletion = this.#send(ref, () => this.#kube.deleteExisting(this.#stored, ref, options));
    const held = await (options.ignoreNotFound ? deletion.catch(unlessNotFound) : deletion);
    return held && this.#decode(held);
  }

  /** Ends its watches, requests and connections. An idle store does not keep the process alive. */
  close(): void {
    this.#closing.abort(new OplessError(`The store of ${this.kind.plural} is closed. Open another.`));
    this.#kube.close();
  }

  async #update(given: Ref, edit: Edit, options: Options.UpdateOptions): Promise<ObjectOf<K>> {
    const problems = new Problems("update", options);
    problems.check("the change", edit.change, callback);
    const ref = this.#ref(given, problems);
    const { retries = 100, signal, dryRun } = options;
    const subresource = edit.ofStatus && this.#stored.hasStatus ? "status" : undefined;
    for (let conflicts = 0; ; conflicts++) {
      const started = performance.now();
      const current = await this.#read(ref, signal);
      const next = await edited(this.kind, this.#stored, current as KubeObject as AnyObject, edit);
      if (!next) return current;
      try {
        return await this.#write(ref, { signal, dryRun }, (how) =>
          this.#kube.update(this.#stored, this.#encode(next), { ...how, subresource }),
        );
      } catch (error) {
        if (!(error instanceof ConflictError) || conflicts === retries) throw error;
      }
      // Waits grow in units of one attempt, so a crowd thins out however fast the server is.
      const longest = Math.min((performance.now() - started) * Math.min(8 ** (conflicts + 1), 300), 10_000);
      await sleep(Math.random() * longest, undefined, { signal }).catch(() => {});
    }
  }

  async *#each(query: Query): AsyncGenerator<ObjectOf<K>> {
    let next: string | undefined;
    do {
      const page: Page<ObjectOf<K>> = await this.#page({ ...query, continue: next }).catch((error) => {
        // The snapshot outlived the server's history. Its refusal says how to go on in a newer one.
        const token = hasCode(error, 410) && error.status.metadata?.continue;
        if (!token) throw error;
        return this.#page({ ...query, continue: token });
      });
      next = page.continue;
      // Emptying the page frees it before the next one arrives.
      for (page.items.reverse(); page.items.length > 0;) yield page.items.pop() as ObjectOf<K>;
    } while (next);
  }

  async #page(query: Query): Promise<Page<ObjectOf<K>>> {
    const page = await this.#send(undefined, () => this.#kube.page(this.#stored, query));
    return { ...page, items: page.items.map((object) => this.#decode(object)) };
  }

  async #read(ref: Ref, signal?: AbortSignal): Promise<ObjectOf<K>> {
    return this.#decode(await this.#send(ref, () => this.#kube.getExisting(this.#stored, ref, { signal })));
  }

  async #write(
    ref: Ref,
    { fieldManager = this.#fieldManager, ...options }: Options.ApplyOptions,
    request: (
      how: Options.ApplyOptions & { fieldManager: string; fieldValidation: "Strict" },
    ) => Promise<KubeObject>,
  ): Promise<ObjectOf<K>> {
    // Otherwise the server drops a field that its CRD lacks, and reports success.
    return this.#decode(
      await this.#send(ref, () => request({ ...options, fieldManager, fieldValidation: "Strict" })),
    );
  }

  async #send<T>(ref: Ref | undefined, request: () => Promise<T>): Promise<T> {
    this.#closing.signal.throwIfAborted();
    try {
      return await request();
    } catch (error) {
      this.#closing.signal.throwIfAborted();
      throw typedError(error, this.#stored, ref);
    }
  }

  #ref(given: Ref, problems: Problems): Ref {
    const ref = this.#addresses.ref(given, problems);
    problems.throwIfAny(this.kind.kind);
    return ref;
  }

  #encode(object: KubeObject): KubeObject {
    return regroup(object, this.kind.group, this.#stored.group);
  }

  /** An object that does not fit the schema stays as it is, so that it can be listed and repaired. */
  #decode(stored: KubeObject): ObjectOf<K> {
    const object = regroup(stored, this.#stored.group, this.kind.group) as AnyObject;
    const { definition } = this.kind as Partial<CustomKind>;
    if (definition) object.spec = readSpec(definition.spec, object.spec).spec;
    return object as KubeObject as ObjectOf<K>;
  }
}

function unlessNotFound(error: unknown): undefined {
  if (error instanceof NotFoundError) return undefined;
  throw error;
}
