import type { Reconciler } from "../../api/reconciler.ts";
import type { Snapshot } from "../snapshot.ts";

// A function that blocks the event loop holds up every other run until the watchdog ends it. A process
// remembers which primaries did that, so that their retries are rare and short.

interface Offence {
  /** Of the primary, whose next edit ends the quarantine. */
  signature: string;
  count: number;
  at: number;
}

/** By reconciler, so that reloaded code starts afresh, and then by the primary's uid. */
const offences = new WeakMap<Reconciler, Map<string, Offence>>();

/** CPU time without a turn of the event loop: in general, once several primaries have blocked, and in a retry. */
const blockingLimitsMs = { first: 3000, widespread: 1000, again: 500 };
const widespreadFrom = 3;
const [firstPauseMs, longestPauseMs] = [30_000, 3_600_000];
/** So many times, a changed input is tried without a pause, as it may be the fix. */
const promptTries = 3;

function recentOffences({ reconciler }: Snapshot): Map<string, Offence> | undefined {
  const all = offences.get(reconciler);
  // The oldest come first.
  for (const [uid, { at }] of all ?? []) {
    if (Date.now() - at < 2 * longestPauseMs) break;
    all?.delete(uid);
  }
  return all;
}

function offenceOf(snapshot: Snapshot): Offence | undefined {
  const offence = recentOffences(snapshot)?.get(snapshot.owner.uid);
  return offence?.signature === snapshot.signature ? offence : undefined;
}

export function noteBlocked(snapshot: Snapshot): void {
  const { reconciler, owner, signature } = snapshot;
  const count = (offenceOf(snapshot)?.count ?? 0) + 1;
  const all = offences.get(reconciler) ?? new Map<string, Offence>();
  all.delete(owner.uid);
  offences.set(reconciler, all.set(owner.uid, { signature, count, at: Date.now() }));
}

export function blockingLimitOf(snapshot: Snapshot): number {
  if (offenceOf(snapshot)) return blockingLimitsMs.again;
  return blockingLimitsMs[(recentOffences(snapshot)?.size ?? 0) < widespreadFrom ? "first" : "widespread"];
}

/** Until when the function is not to be called for this primary. `undefined` if it may be called now. */
export function quarantinedUntil(snapshot: Snapshot): number | undefined {
  const offence = offenceOf(snapshot);
  if (!offence) return undefined;
  // A dry run leaves no record, so a real one has to follow and report the failure.
  const deservesTry = snapshot.record?.state !== "failed" || snapshot.trigger.cause === "input";
  if (deservesTry && offence.count <= promptTries) return undefined;
  const until = offence.at + Math.min(firstPauseMs * 4 ** (offence.count - 1), longestPauseMs);
  return Date.now() < until ? until : undefined;
}
