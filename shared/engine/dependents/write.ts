import { TerminalError } from "../../api/errors.ts";
import type { Body, JsonPatchOperation, WriteOptions } from "../../kube/client.ts";
import { type ApiError, hasCode, type StatusCause } from "../../kube/errors.ts";
import type { KubeObject, ObjectMeta } from "../../kube/object.ts";
import { describeId } from "../../record/ids.ts";
import { appliedEntry, readMark } from "../../record/mark.ts";
import type { Content } from "./content.ts";
import { undoDisplacement } from "./displaced.ts";
import { absorbedOnAdoption, hasUpdateEntry, takeFields } from "./managers.ts";
import { unchangedSince } from "../primary/primary.ts";
import type { Wish } from "./desired.ts";

// The requests that put a dependent in place. Each says which object it means, so none can hit a stranger.

function apply({ run, target }: Wish, body: Body, extra?: WriteOptions): Promise<KubeObject> {
  return run
    .send(target.cluster, (kube, options) =>
      kube.apply(target.kind, body, {
        ...options,
        force: true,
        metadataOnly: true,
        // Apply refuses unknown fields by itself. This only saves the server a second parse of the body.
        fieldValidation: "Ignore",
        ...extra,
      }),
    )
    .catch(run.wakeOnReturn(target));
}

function patch(
  { run, target }: Wish,
  live: KubeObject,
  operations: JsonPatchOperation[],
): Promise<KubeObject> {
  if (operations.length === 0) return Promise.resolve(live);
  return run.send(target.cluster, (kube, options) =>
    kube.patch(target.kind, target, [unchangedSince(live), ...operations], {
      ...options,
      metadataOnly: true,
    }),
  );
}

/** 409 if the object exists: no stored object has this resource version. */
export const createIfAbsent = (wish: Wish, content: Content, stamp: string): Promise<KubeObject> =>
  apply(wish, wish.body(content, stamp, { resourceVersion: "1" }));

/** 409 if the object is gone, and 422 if another has taken its name. */
export const updateIfSame = (wish: Wish, stamp: string, uid: string): Promise<KubeObject> =>
  apply(wish, wish.body(wish.content, stamp, { uid }));

const exactly = ({ metadata: { uid, resourceVersion } }: KubeObject): Partial<ObjectMeta> => ({
  uid,
  resourceVersion,
});

/** References to an earlier primary of this name, and to this one if the object is to outlive it. */
function liveReferences(wish: Wish, { metadata }: KubeObject) {
  const { uid } = wish.run.owner;
  const earlier = readMark(wish.target, metadata)?.uid;
  return (metadata.ownerReferences ?? []).filter((each) =>
    each.uid === uid ? !wish.keep : each.uid !== earlier,
  );
}

const setReferences = (value: unknown[]): JsonPatchOperation => ({
  op: "add",
  path: "/metadata/ownerReferences",
  value,
});

/** Writes the marks alone, on an object whose content is not ours to change. */
export function remark(wish: Wish, live: KubeObject, stamp: string): Promise<KubeObject> {
  const { labels, annotations, ownerReferences = [] } = wish.marks(stamp);
  const others = liveReferences(wish, live).filter(({ uid }) => uid !== wish.run.owner.uid);
  return patch(wish, live, [
    { op: "add", path: "/metadata/labels", value: { ...live.metadata.labels, ...labels } },
    { op: "add", path: "/metadata/annotations", value: { ...live.metadata.annotations, ...annotations } },
    setReferences([...others, ...ownerReferences]),
  ]);
}

/** Updates the very version that was read, and found to be ours or fit for adoption. */
export async function update(
  wish: Wish,
  read: KubeObject,
  content: Content,
  stamp: string,
  { adopting, drifted }: { adopting: boolean; drifted: boolean },
): Promise<KubeObject> {
  const { reconciler } = wish.run.owner;
  const references = liveReferences(wish, read);
  const stale = references.length < (read.metadata.ownerReferences?.length ?? 0);
  let live = await patch(wish, read, stale ? [setReferences(references)] : []);

  const takeFieldsAndApply = async () => {
    // Fields change hands before the mark is written, so a crash in between is adopted again.
    if (adopting || hasUpdateEntry(reconciler, live)) {
      const trial = await apply(wish, wish.body(content, stamp, exactly(live)), { dryRun: true });
      const ours = appliedEntry(reconciler, trial.metadata);
      const { adopt } = wish.options;
      const absorbed = adopting ? absorbedOnAdoption(typeof adopt === "object" ? adopt.from : []) : [];
      if (ours) live = await patch(wish, live, takeFields(reconciler, live, ours, absorbed));
    }
    return apply(wish, wish.body(content, stamp, exactly(live)));
  };

  try {
    return await takeFieldsAndApply();
  } catch (error) {
    const repair = hasCode(error, 422) && (drifted || adopting) && !immutableFields(error);
    const operations = repair ? undoDisplacement(read, content, causesOf(error)) : [];
    if (operations.length === 0) throw error;
    live = await patch(wish, live, operations).catch((refusal) => {
      throw hasCode(refusal, 422) ? error : refusal;
    });
    return takeFieldsAndApply();
  }
}

const causesOf = (error: ApiError): StatusCause[] => error.status.details?.causes ?? [];

const immutable =
  /\bimmutable\b|may not change once set|updates to statefulset spec for fields other than|cannot change roleRef|updates to \w+ are forbidden|pod updates may not change/;

/** The fields that the server will not change, if it names any. Another uid is not one of them. */
export function immutableFields(error: unknown): string | undefined {
  const causes = hasCode(error, 422) ? causesOf(error) : [];
  if (causes.some(({ field }) => field === "metadata.uid")) return undefined;
  // The message quotes the value first, and that is the user's text.
  const fields = causes.filter(({ message = "" }) => immutable.test(message.replace(/^[^]*["}\]]: /, "")));
  return [...new Set(fields.map(({ field }) => field))].join(", ") || undefined;
}

/** Deletes an object so that it can be made anew, once the server has shown that it would accept the new one. */
export async function deleteToRecreate(wish: Wish, live: KubeObject, stamp: string): Promise<void> {
  const { run, target, options } = wish;
  await run
    .send(target.cluster, (kube, sending) =>
      kube.create(target.kind, wish.body(wish.content, stamp), {
        ...sending,
        dryRun: true,
        fieldValidation: "Strict",
      }),
    )
    .catch((error) => {
      // Validation comes before the name is looked at.
      if (!hasCode(error, 409)) throw error;
    });
  const propagationPolicy = options.recreate === "orphan" ? "Orphan" : "Background";
  await run.send(target.cluster, (kube, { signal }) =>
    kube.delete(target.kind, target, { preconditions: exactly(live), propagationPolicy, signal }),
  );
  run.changed("delete", target);
}

/** Turns the refusals that no retry can help into terminal errors. */
export function terminalIfHopeless({ target, options }: Wish, error: unknown): unknown {
  const title = describeId(target.id);
  const fields = immutableFields(error);
  if (fields) {
    const remedy = options.recreate ? "" : ", or apply it with the recreate option";
    return new TerminalError(
      `Cannot update ${title}: ${fields} cannot be changed. Restore the old value, or delete the object${remedy}.`,
      { reason: "ImmutableField" },
    );
  }
  const mistake =
    hasCode(error, 400, 500) && /failed to create typed patch object.*?\): ([^]*)/.exec(error.message);
  return mistake
    ? new TerminalError(`Cannot apply ${title}: ${mistake[1]}. Correct the desired object.`, {
        reason: "Invalid",
      })
    : error;
}
