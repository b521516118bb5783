import { TerminalError } from "../../api/errors.ts";
import type { Body, DeleteOptions, JsonPatchOperation } from "../../kube/client.ts";
import { unchangedSince } from "../../kube/conflicts.ts";
import { type ApiError, hasCode, type StatusCause } from "../../kube/errors.ts";
import type { KubeObject, ObjectMeta } from "../../kube/object.ts";
import { describeId, type Target } from "../../record/ids.ts";
import { appliedEntry, readMark } from "../../record/mark.ts";
import type { Sides } from "../cluster/cluster.ts";
import { remove } from "../inventory/deletion.ts";
import type { Run } from "../inventory/inventory.ts";
import type { Content } from "./content.ts";
import type { Desired } from "./desired.ts";
import { undoDisplacement } from "./displaced.ts";
import { absorbedOnAdoption, hasUpdateEntry, takeFields } from "./managers.ts";

// The requests that change a dependent. Each names the uid or version that it means, so none can hit a namesake.

export function applyBody({ cluster }: Run, { target }: Desired, body: Body, dryRun = false) {
  // Apply refuses unknown fields by itself. "Ignore" only saves the server a second parse of the body.
  const how = { force: true, metadataOnly: true, fieldValidation: "Ignore", dryRun } as const;
  return cluster.write(target, (kube, options) => kube.apply(target.kind, body, { ...options, ...how }));
}

async function patch(
  { cluster }: Run,
  { target }: Desired,
  live: KubeObject,
  operations: JsonPatchOperation[],
) {
  if (operations.length === 0) return live;
  return cluster.write(target, (kube, options) =>
    kube.patch(target.kind, target, [unchangedSince(live), ...operations], {
      ...options,
      metadataOnly: true,
    }),
  );
}

const exactly = ({ metadata: { uid, resourceVersion } }: KubeObject): Partial<ObjectMeta> => ({
  uid,
  resourceVersion,
});

/** Leaves out references to an earlier primary of this name, and to this one if the object is to outlive it. */
function validReferences({ snapshot }: Run, desired: Desired, { metadata }: KubeObject) {
  const { uid } = snapshot.owner;
  const earlier = readMark(desired.target, metadata)?.uid;
  return (metadata.ownerReferences ?? []).filter((each) =>
    each.uid === uid ? !desired.keep : each.uid !== earlier,
  );
}

const setReferences = (value: unknown[]): JsonPatchOperation => ({
  op: "add",
  path: "/metadata/ownerReferences",
  value,
});

/** Writes the marks alone, on an object whose content is not ours to change. */
export function writeMarks(run: Run, desired: Desired, live: KubeObject, stamp: string) {
  const { labels, annotations, ownerReferences = [] } = desired.marks(stamp);
  const others = validReferences(run, desired, live).filter(({ uid }) => uid !== run.snapshot.owner.uid);
  return patch(run, desired, live, [
    { op: "add", path: "/metadata/labels", value: { ...live.metadata.labels, ...labels } },
    { op: "add", path: "/metadata/annotations", value: { ...live.metadata.annotations, ...annotations } },
    setReferences([...others, ...ownerReferences]),
  ]);
}

/** Updates the very version that was read, and found to be ours or fit for adoption. */
export async function update(
  run: Run,
  desired: Desired,
  read: KubeObject,
  content: Content,
  stamp: string,
  { adopting, drifted }: { adopting: boolean; drifted: boolean },
): Promise<KubeObject | undefined> {
  const { reconciler } = run.snapshot.owner;
  const references = validReferences(run, desired, read);
  const stale = references.length < (read.metadata.ownerReferences?.length ?? 0);
  let live = read;
  const prepare = async (operations: JsonPatchOperation[]) => {
    live = (await patch(run, desired, live, operations)) ?? live;
  };
  await prepare(stale ? [setReferences(references)] : []);

  const takeFieldsAndApply = async () => {
    // Fields change hands before the mark is written, so a crash in between is adopted again.
    if (adopting || hasUpdateEntry(reconciler, live)) {
      const trial = await applyBody(run, desired, desired.body(content, stamp, exactly(live)), true);
      const ours = trial && appliedEntry(reconciler, trial.metadata);
      const { adopt } = desired.options;
      const absorbed = adopting ? absorbedOnAdoption(typeof adopt === "object" ? adopt.from : []) : [];
      if (ours) await prepare(takeFields(reconciler, live, ours, absorbed));
    }
    return applyBody(run, desired, desired.body(content, stamp, exactly(live)));
  };

  try {
    return await takeFieldsAndApply();
  } catch (error) {
    const repair = hasCode(error, 422) && (drifted || adopting) && !immutableFields(error);
    const operations = repair ? undoDisplacement(read, content, causesOf(error)) : [];
    if (operations.length === 0) throw error;
    await prepare(operations).catch((refusal) => {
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

/** Deletes the very version that was read. Returns the object if finalizers or a grace period hold it. */
export async function deleteVersion(
  { cluster }: Run,
  target: Target,
  live: KubeObject,
  { sides, propagationPolicy }: { sides?: Sides } & Pick<DeleteOptions, "propagationPolicy">,
): Promise<KubeObject | undefined> {
  const remaining = await cluster.write(target, (kube, { signal }) =>
    kube.delete(target.kind, target, { preconditions: exactly(live), propagationPolicy, signal }),
  );
  cluster.changed("delete", target, sides);
  return remaining;
}

/** Deletes an object so that it can be made anew, once the server has shown that it would accept the new one. */
export async function deleteToRecreate(run: Run, desired: Desired, live: KubeObject, stamp: string) {
  const { target, options, content } = desired;
  const trial = { dryRun: true, fieldValidation: "Strict" } as const;
  await run.cluster
    .write(target, (kube, how) =>
      kube.create(target.kind, desired.body(content, stamp), { ...how, ...trial }),
    )
    .catch((error) => {
      // Validation comes before the name is looked at.
      if (!hasCode(error, 409)) throw error;
    });
  const propagationPolicy = options.recreate === "orphan" ? "Orphan" : "Background";
  const proof = { precious: true, remove: () => deleteVersion(run, target, live, { propagationPolicy }) };
  await remove(proof, { type: "consent" });
}

/** Turns the refusals that no retry can help into terminal errors. */
export function terminalIfFinal({ target, options }: Desired, error: unknown): unknown {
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
