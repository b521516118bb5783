import { expect, test } from "vitest";
import { extend, type Suspicion, waitOf } from "../../../shared/record/rate-limit.ts";
import type { Streak } from "../../../shared/record/record.ts";

/** Plays runs that come `everyMs` after the last one's wait, for ten minutes. */
function play(suspicion: Suspicion, writes: number, everyMs: number) {
  const streaks: Streak[] = [];
  for (let now = 0; now < 600_000; now += everyMs + waitOf(streaks.at(-1)))
    streaks.push(extend(streaks.at(-1), suspicion, writes, now));
  const slowed = streaks.filter(({ wait }) => wait);
  return { freeRuns: streaks.length - slowed.length, slowedAt: slowed[0]?.at, waits: slowed.map(waitOf) };
}

test.for([
  ["repeats", 5, 60_000],
  ["reacts", 59, 10_000],
  ["reports", 599, 10_000],
] as const)("a loop that %s has %i free runs, and then waits up to %i ms", ([suspicion, runs, longest]) => {
  const { freeRuns, waits } = play(suspicion, 1, 10);
  expect([freeRuns, waits.slice(0, 3), waits.at(-1)]).toEqual([runs, [2000, 4000, 8000], longest]);
});

test.for([
  [1, 1000],
  [2, 300],
  [2, 2000],
  [20, 100],
] as const)("%i writes every %i ms fall to one in two seconds within 15 s", ([writes, everyMs]) => {
  for (const suspicion of ["repeats", "reacts"] as const) {
    const { slowedAt, waits } = play(suspicion, writes, everyMs);
    expect(slowedAt).toBeLessThan(15_000);
    expect(Math.min(...waits)).toBeGreaterThanOrEqual(2000 * writes);
  }
});

test("work that stays below a write a second is never slowed", () => {
  expect([play("reacts", 1, 1500).waits, play("reacts", 2, 2500).waits]).toEqual([[], []]);
  expect(play("repeats", 1, 10_000).waits).toEqual([]);
});
