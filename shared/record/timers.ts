import type { RunRecord } from "./record.ts";

const firstRetryMs = 500;
const slowestRetryMs = 300_000;
const doublings = Math.floor(Math.log2(slowestRetryMs / firstRetryMs));

/** Retries fall 0.5 s, 1.5 s, 3.5 s, … after the first failure, so backing off needs no write. */
export function nextRetry(failedSince: number, now: number): number {
  const steps = Math.max(1, Math.floor(Math.log2(Math.max(0, now - failedSince) / firstRetryMs + 1)) + 1);
  const retry = failedSince + firstRetryMs * (2 ** Math.min(steps, doublings) - 1);
  return retry > now ? retry : nextSlot(retry, slowestRetryMs, now);
}

const nextSlot = (origin: number, period: number, now: number) =>
  origin + (Math.floor((now - origin) / period) + 1) * period;

/** The shortest period that `recheck` and polling accept. */
export const shortestPeriodMs = 100;

export type Timers = Pick<RunRecord, "uid" | "every" | "failedSince">;

/** The next periodic or retry slot after `now`. The uid spreads objects over the period. */
export function nextTick({ uid, every, failedSince }: Timers, now: number): number {
  const phase = Number.parseInt(uid.slice(0, 8), 16) || 0;
  return Math.min(
    every ? nextSlot(phase, Math.max(every, shortestPeriodMs), now) : Infinity,
    failedSince ? nextRetry(failedSince, now) : Infinity,
  );
}
