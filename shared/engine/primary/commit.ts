import { hasCode, OplessError } from "../../kube/errors.ts";
import { describe, type KubeObject } from "../../kube/object.ts";
import { signatureOf } from "../../record/content.ts";
import { intentsAnnotation, recordAnnotation } from "../../record/names.ts";
import {
  guardDigest,
  guardOf,
  hasFinalizer,
  readRecord,
  recordText,
  type RunRecord,
} from "../../record/record.ts";
import type { IntentLog } from "./intents.ts";
import { distinctEvents, sendEvents } from "./events.ts";
import { limits } from "../run/limits.ts";
import { essenceOf, nextRecord } from "../inventory/next-record.ts";
import { statusPreview } from "../cluster/preview.ts";
import { patchPrimary, setAnnotations, setFinalizer, updateStatus } from "./primary.ts";
import { type Problem, summarize } from "../run/problems.ts";
import type { Run } from "../run/run.ts";
import { instability, nextStatus, presentable, statusOf } from "./status.ts";
import { removeWitness } from "./orphan-marker.ts";

/** While it is contested, a primary looks again this often, so that the condition goes when the fight ends. */
const contestedPollMs = 120_000;

export interface CommitOptions {
  /** The function did not run. Everything stays as recorded, and only a change of the primary wakes it. */
  held?: boolean;
  /** Do not record this operator's version. */
  unversioned?: boolean;
}

function recordWithVerdict(run: Run, problem: Problem | undefined, options: CommitOptions): RunRecord {
  const { before, reconciler } = run;
  const record = nextRecord(run);
  if (options.held || options.unversioned) record.by = before?.by;
  record.state = options.held ? "held" : problem?.state;
  // A fresh edit starts the backoff afresh.
  if (record.state === "failed")
    record.failedSince = (before?.seen === run.seen && before.failedSince) || Date.now();
  if (!reconciler.declared.ownStatus) record.message = problem && presentable(run, problem.message);
  return record;
}

/** Leaves the run's outcome on the primary, in one write unless a finalizer comes off too. */
export async function commit(
  run: Run,
  intents: IntentLog,
  options: CommitOptions = {},
): Promise<Problem | undefined> {
  const { declared } = run.reconciler;
  const { name, ownStatus } = declared;
  if (run.contested.length > 0) run.recheckEvery(contestedPollMs);
  let problem = summarize(run.problems);
  let record = recordWithVerdict(run, problem, options);

  const maxBytes = ownStatus ? limits.statusRecordBytes : limits.annotationRecordBytes;
  if (JSON.stringify(record).length > maxBytes) {
    const message = `The record of ${run.items.size} dependents and ${run.inputs.size} inputs is over ${maxBytes} bytes. Spread them over several primaries.`;
    problem = { state: "stalled", reason: "TooManyDependents", message };
    record = {
      ...recordWithVerdict(run, problem, { held: true }),
      closed: undefined,
      open: undefined,
      items: undefined,
      inputs: undefined,
      actions: undefined,
    };
  }

  if (!ownStatus) {
    const {
      state,
      reason = "Reconciled",
      message = `Reconciler "${name}" has applied everything.`,
    } = problem ?? {};
    run.events.push({ type: state && state !== "waiting" ? "Warning" : "Normal", reason, message });
    const slowed = instability(run, record);
    if (slowed) run.events.push({ type: "Warning", ...slowed });
  }
  const events = distinctEvents(run);
  if (events.size > 0) record.events = [...events.keys()].sort();
  await sendEvents(run, events);

  const textOf = (guard: string | undefined, primary: KubeObject) => {
    const next = { ...record, guard };
    const stored =
      primary.metadata.resourceVersion === run.readAt ? run.stored : readRecord(declared, primary);
    const unchanged =
      stored.record?.seen === next.seen && essenceOf(stored.record, run.dry) === essenceOf(next, run.dry);
    return unchanged ? (recordText(declared, primary) as string) : JSON.stringify(next);
  };

  /** A manual run, or a newer release, has handled the latest version meanwhile. Its record stands. */
  const overtaken = (primary: KubeObject) => {
    if (primary.metadata.resourceVersion === run.readAt) return false;
    const { record: theirs, digest, newer } = readRecord(declared, primary);
    return newer || (digest !== run.stored.digest && theirs?.seen === signatureOf(ownStatus, primary));
  };

  const hadFinalizer = hasFinalizer(name, run.primary);
  const wroteMetadata = await patchPrimary(run, (primary) => {
    if (overtaken(primary)) return [];
    const { annotation, finalizer } = intents.final(primary);
    if (!finalizer) record.witness = undefined;
    const annotations = { [intentsAnnotation(name)]: annotation };
    if (!ownStatus) annotations[recordAnnotation(name)] = textOf(guardDigest(annotation, finalizer), primary);
    return [
      ...setAnnotations(primary.metadata, annotations),
      ...setFinalizer(primary.metadata, name, finalizer),
    ];
  });
  if (hadFinalizer && !hasFinalizer(name, run.primary)) await removeWitness(run);

  const writeStatus = (withoutFields: boolean) =>
    updateStatus(run, (primary) => {
      if (overtaken(primary)) return undefined;
      const text = textOf(guardOf(name, primary), primary);
      return nextStatus(run, primary, { record, text, problem, withoutFields });
    });
  const wroteStatus =
    ownStatus &&
    (await writeStatus(false).catch((error) => {
      if (!hasCode(error, 400, 413, 422)) throw error;
      const message = `The API server refused the status: ${error.message}. Make ctx.status and ctx.condition fit the schema.`;
      problem = { state: "stalled", reason: "InvalidStatus", message };
      const { fields, conditions } = run.before ?? {};
      record = { ...record, fields, conditions, state: "stalled", failedSince: undefined };
      return writeStatus(true);
    }));

  const title = describe(declared.for, run.primary.metadata);
  if (wroteStatus && !run.dry && recordText(declared, run.primary) === undefined) {
    throw new OplessError(`The CRD of ${title} drops status.opless. Update it with "opless install".`);
  }
  const sides =
    wroteStatus &&
    run.dry &&
    statusPreview(statusOf(run.primary), nextStatus(run, run.primary, { record, text: "", problem }));
  if (wroteStatus || wroteMetadata) run.changes.push({ action: "status", title, ...sides });
  return problem;
}

/** Takes everything of this reconciler's off a primary that has been cleaned up. The finalizer goes last. */
export async function withdraw(run: Run): Promise<void> {
  const { name, ownStatus, for: kind, replacesFinalizers } = run.reconciler.declared;
  await sendEvents(run, distinctEvents(run));
  if (hasFinalizer(name, run.primary)) await removeWitness(run);
  await patchPrimary(run, ({ metadata }) => [
    ...setAnnotations(metadata, {
      [intentsAnnotation(name)]: undefined,
      [recordAnnotation(name)]: undefined,
    }),
    ...setFinalizer(metadata, name, false, replacesFinalizers),
  ]);
  // One that has only left the selector lives on. Its record stays until now, so that a crash is noticed.
  if (ownStatus && !run.primary.metadata.deletionTimestamp) {
    await updateStatus(run, (primary) => nextStatus(run, primary));
  }
  run.changes.push({ action: "status", title: describe(kind, run.primary.metadata) });
}
