import type { KindInfo, KubeObject, ObjectMeta, Ref } from "../kube/object.ts";
import { digest, hexDigest } from "./hash.ts";
import { objectId, type Target } from "./ids.ts";
import { fieldManager, markAnnotation, ownerLabel } from "./names.ts";
import { contentRules } from "./secrets.ts";

/** The annotation that proves who owns an object. A stored format. */
export interface Mark {
  v: 1;
  reconciler: string;
  /** The primary's object id. */
  owner: string;
  uid: string;
  /** Binds the mark to the marked object's own name, so that a copy of it proves nothing. */
  self: string;
  /** Changes whenever the desired content does. */
  stamp: string;
  keep?: true;
}

/** One reconciler's view of one primary. */
export interface Owner {
  reconciler: string;
  /** The primary's object id. */
  key: string;
  uid: string;
  /** The value of the ownership label. It leaves out the uid, so a namesake finds what was kept. */
  id: string;
}

const ownerId = (reconciler: string, key: string): string => hexDigest(reconciler, key);

export function ownerOf(reconciler: string, kind: KindInfo, metadata: ObjectMeta): Owner {
  const key = objectId(kind, metadata);
  return { reconciler, key, uid: metadata.uid, id: ownerId(reconciler, key) };
}

/** A kind in a cluster, as the primary names that cluster. A member may be the home cluster under another name. */
export type Place = Pick<Target, "kind" | "cluster">;

const selfOf = ({ kind, cluster }: Place, ref: Ref) => digest(objectId(kind, ref, cluster)).slice(0, 8);

/** The label and annotation that mark an object as the owner's. */
export function marksFor(owner: Owner, target: Target, stamp: string, keep = false) {
  const { reconciler, key, uid } = owner;
  const mark: Mark = { v: 1, reconciler, owner: key, uid, self: selfOf(target, target), stamp };
  if (keep) mark.keep = true;
  return {
    labels: { [ownerLabel(reconciler)]: owner.id },
    annotations: { [markAnnotation]: JSON.stringify(mark) },
  };
}

/** The object's mark, unless it is damaged, from a newer format or copied from another object. */
export function readMark(place: Place, metadata: ObjectMeta): Mark | undefined {
  try {
    const mark = JSON.parse(metadata.annotations?.[markAnnotation] ?? "{}") as Mark;
    const whole = [mark.reconciler, mark.owner, mark.uid, mark.stamp].every((v) => typeof v === "string");
    return whole && mark.v === 1 && mark.self === selfOf(place, metadata) ? mark : undefined;
  } catch {
    return undefined;
  }
}

/** Whether the mark names this primary or an earlier one of the same name. */
export const namesOwner = (mark: Mark | undefined, owner: Owner): mark is Mark =>
  mark?.reconciler === owner.reconciler && mark.owner === owner.key;

/** The uid of the one primary that may delete the object. This is the only proof that allows a delete. */
export function deleterOf(mark: Mark, { ownerReferences }: ObjectMeta): string | undefined {
  const handedOver = ownerReferences?.some(({ controller, uid }) => controller && uid !== mark.uid);
  return mark.keep || handedOver ? undefined : mark.uid;
}

/** The fingerprint of an object that is missing, or no longer carries our label and mark. */
export const absent = "-";

/** What the dirty check needs of a marked dependent. */
export interface Marked {
  mark: Mark;
  fingerprint: string;
}

const stampLength = 4;

/**
 * The server takes a field out of our `managedFields` entry when somebody else changes it, so this
 * moves on real drift and on nothing else.
 */
export function fingerprintOf(
  reconciler: string,
  place: Place,
  { metadata }: KubeObject,
): Marked | undefined {
  const mark = readMark(place, metadata);
  const label = metadata.labels?.[ownerLabel(reconciler)];
  if (mark?.reconciler !== reconciler || label === undefined) return undefined;
  const fields = digest(
    metadata.uid,
    mark,
    label,
    appliedEntry(reconciler, metadata)?.fieldsV1,
    metadata.deletionTimestamp !== undefined,
    contentRules(place.kind).driftSignal(metadata),
  );
  return { mark, fingerprint: mark.stamp.slice(0, stampLength) + fields.slice(stampLength) };
}

/** Whether two fingerprints come from the same desired content. */
export const sameStamp = (a: string, b: string): boolean => a.startsWith(b.slice(0, stampLength));

export function appliedEntry(reconciler: string, { managedFields }: ObjectMeta) {
  const manager = fieldManager(reconciler);
  return managedFields?.find((e) => e.manager === manager && e.operation === "Apply" && !e.subresource);
}
