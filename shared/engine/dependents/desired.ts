import { randomBytes } from "node:crypto";
import type { ApplyOptions } from "../../api/context.ts";
import { isMap } from "../../kube/json.ts";
import { apiVersionOf, isSecret, kindId, type KubeObject, type ObjectMeta } from "../../kube/object.ts";
import { digest } from "../../record/hash.ts";
import type { Target } from "../../record/ids.ts";
import { marksFor } from "../../record/mark.ts";
import { type Content, withPaths } from "./content.ts";
import type { Run } from "../run/run.ts";
import { isCollectable } from "../inventory/targets.ts";
import { referenceTo } from "../primary/orphan-marker.ts";

const randomLength = 8;

/** One call of `ctx.apply`: the object that should exist, and how its stamp and its request are made. */
export class Wish {
  readonly run: Run;
  readonly target: Target;
  readonly content: Content;
  readonly options: ApplyOptions;
  readonly keep: boolean;
  /** The content that is kept up to date, which leaves out what `ignore` names. */
  readonly managed: Content;
  /** The stamp says nothing about a Secret's values, so those are compared by reading. */
  readonly comparedByReading: boolean;
  readonly #hash: string;
  readonly #opaque: boolean;

  constructor(run: Run, target: Target, content: Content, options: ApplyOptions) {
    const secret = isSecret(target.kind);
    this.run = run;
    this.target = target;
    this.content = content;
    this.options = options;
    this.keep = options.keep ?? kindId(target.kind) === "PersistentVolumeClaim";
    this.managed = options.ignore ? withPaths(content, options.ignore, () => undefined) : content;
    this.comparedByReading = secret && !options.createOnly;
    this.#opaque = secret || Boolean(options.createOnly);
    const hashed = secret ? blanked(this.managed) : this.managed;
    this.#hash = digest(run.owner.uid, target.kind.version, this.keep, options.createOnly ? null : hashed);
  }

  /** Whether a stamp could have come from this content. */
  matches(stamp: string | undefined): stamp is string {
    return this.#opaque
      ? stamp?.slice(randomLength) === this.#hash.slice(randomLength)
      : stamp === this.#hash;
  }

  newStamp(): string {
    if (!this.#opaque) return this.#hash;
    const random = this.run.dry ? "0".repeat(randomLength) : randomBytes(6).toString("base64url");
    return random + this.#hash.slice(randomLength);
  }

  /** The label, mark and owner reference. */
  marks(stamp: string) {
    const { run, target, keep } = this;
    const reference = { ...referenceTo(run), controller: true, blockOwnerDeletion: true };
    const ownerReferences = !keep && isCollectable(run, target) ? [reference] : undefined;
    return { ...marksFor(run.owner, target, stamp, keep), ownerReferences };
  }

  body(content: Content, stamp: string, preconditions: Partial<ObjectMeta> = {}) {
    const { name, namespace } = this.target;
    const { labels, annotations, ownerReferences } = this.marks(stamp);
    const metadata = {
      ...content.metadata,
      ...preconditions,
      name,
      namespace,
      ownerReferences,
      labels: { ...content.metadata.labels, ...labels },
      annotations: { ...content.metadata.annotations, ...annotations },
    };
    return { ...content, metadata };
  }

  /** The object as the author sees it, with none of our marks. */
  show(content: Content): Omit<KubeObject, "metadata"> & { metadata: Partial<ObjectMeta> } {
    const { kind, name, namespace } = this.target;
    const { metadata, ...body } = content;
    return {
      apiVersion: apiVersionOf(kind),
      kind: kind.kind,
      metadata: { name, namespace, ...metadata },
      ...body,
    };
  }
}

/** Keeps a Secret's keys and drops its values. */
const blanked = ({ data, metadata, ...rest }: Content) => ({
  ...rest,
  data: Object.keys(isMap(data) ? data : {}).sort(),
  // kubectl's last-applied annotation holds the values too.
  metadata: { ...metadata, annotations: Object.keys(metadata.annotations ?? {}).sort() },
});
