import * as z from "zod/mini";
import { resync, type ResyncOptions, type ResyncSummary } from "../../shared/engine/commands/resync.ts";
import { acquireLease } from "../../shared/kube/lease.ts";
import type { Ref } from "../../shared/kube/object.ts";
import type { Logger } from "../../shared/telemetry/log.ts";

const cursorAnnotation = "opless.dev/resync-cursor";

const cursorSchema = z.object({
  reconciler: z.string(),
  namespace: z.optional(z.string()),
  page: z.optional(z.string()),
  done: z.int().check(z.nonnegative()),
});

/** A cursor that somebody has spoilt means starting over. */
function cursorIn(text = "") {
  try {
    return cursorSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function logResync(log: Logger, { checked, enqueued, errors, cursor }: ResyncSummary): void {
  log[errors.length > 0 ? "warn" : enqueued > 0 || cursor ? "info" : "debug"](
    { checked, enqueued, errors: errors.slice(0, 10) },
    cursor ? "resynced in part" : "resynced",
  );
}

/**
 * One tick of a schedule. A Lease keeps ticks from overlapping, and holds the place at which the last one
 * ran out of time. Returns nothing if another tick is still under way.
 */
export async function scheduledResync(options: ResyncOptions, ref: Ref): Promise<ResyncSummary | undefined> {
  const busy = new AbortController();
  const lease = await acquireLease(options.kube, ref, {
    signal: busy.signal,
    onTaken: (alive) => alive && busy.abort(),
  }).catch((error) => {
    if (!busy.signal.aborted) throw error;
  });
  if (!lease) return undefined;
  let cursor = cursorIn(lease.annotations[cursorAnnotation]);
  try {
    const signal = AbortSignal.any([lease.lost, ...(options.signal ? [options.signal] : [])]);
    const summary = await resync({ ...options, cursor, signal });
    logResync(options.log, summary);
    cursor = summary.cursor;
    return summary;
  } finally {
    await lease.release({ [cursorAnnotation]: cursor ? JSON.stringify(cursor) : null });
  }
}
