import { describe, expect, test } from "vitest";
import { type Difference, type Expectations, noExpectations } from "../../../infra/watcher/dirty.ts";
import { Key } from "../../../infra/watcher/key.ts";

const resendMs = 10_000;

/** A key whose primary has a record, and whose differences the test sets. Time is a plain number. */
function settled(record: Partial<Expectations> = {}) {
  const differences: Difference[] = [];
  const differencesOf = () => differences.map((each) => ({ ...each }));
  const key = new Key({ reconciler: "r", resendMs, differencesOf }, "id", { name: "it" });
  let records = 0;
  const recorded = (receivedAt: number, more: Partial<Expectations> = {}) => {
    key.primary = { signature: key.primary.signature };
    key.expect({ ...noExpectations, digest: `record ${records++}`, receivedAt, ...more });
  };
  key.live = true;
  recorded(0, record);
  const edit = (signature: string) => void (key.primary = { signature, cause: "changed" });
  /** Sends, and has the sink reply at once. */
  const deliver = (now: number, accepted = true) => {
    const trigger = key.send(now, false)!;
    key.delivered(now, trigger, accepted);
    return trigger;
  };
  return { key, differences, recorded, edit, deliver };
}

const drift = (id: string, more = {}): Difference => ({ cause: "drift", subject: id, id, dueAt: 0, ...more });
const input = (more = {}): Difference => ({ cause: "input", subject: {}, dueAt: 0, ...more });

describe("while idle", () => {
  test("a primary that matches its record is never sent", () => {
    const { key } = settled();
    expect(key.poll(1e9)).toMatchObject({ dirty: false, outstanding: false, sendAt: Infinity });
    expect(key.send(1e9, false)).toBeUndefined();
  });

  test.for([
    ["an edit goes ahead of a backlog", "changed", true, true],
    ["a deletion goes ahead of a backlog", "deleted", true, true],
    ["a new primary joins the backlog", "created", true, false],
    ["an edit that a list found joins the backlog", "changed", false, false],
  ] as const)("%s", ([, cause, live, fresh]) => {
    const { key } = settled();
    Object.assign(key, { live, primary: { signature: "new", cause } });
    expect(key.poll(5)).toEqual({ dirty: true, outstanding: false, sendAt: 0, fresh });
    expect(key.send(5, !fresh)).toMatchObject({ name: "it", cause, bulk: fresh ? undefined : true });
  });

  test("a difference that a lagging watch may explain is sent only if it lasts", () => {
    const { key, differences } = settled();
    differences.push(drift("a", { dueAt: 5000 }));
    expect(key.poll(4999)).toMatchObject({ dirty: false, sendAt: 5000 });
    expect(key.poll(5000)).toMatchObject({ dirty: true, fresh: true });
    differences.pop();
    expect(key.send(5001, false)).toBeUndefined();
  });

  test("the hint names the record and each dependent that differs, unless they are too many", () => {
    const { key, differences } = settled();
    differences.push(drift("a"), input(), drift("b", { dueAt: 9000 }));
    expect(key.send(0, false)?.hint).toEqual({ record: "record 0", differs: ["a", "b"] });
    differences.push(...Array.from({ length: 99 }, (_, index) => drift(`more${index}`)));
    expect(key.send(0, false)).toMatchObject({ cause: "drift", hint: undefined });
  });

  test("a held primary is sent for its own changes alone", () => {
    const { key, differences, edit } = settled({ held: true, every: 1000 });
    differences.push(drift("a"), input());
    expect(key.poll(1e6)).toMatchObject({ dirty: false, sendAt: Infinity });
    edit("new");
    expect(key.send(1e6, false)?.cause).toBe("changed");
  });

  test("a periodic run is sent on each slot, and again if the sink refused it", () => {
    const { key } = settled({ every: 60_000 });
    expect(key.poll(1).sendAt).toBe(60_000);
    const trigger = key.send(60_000, true)!;
    expect([trigger.cause, key.poll(60_001).sendAt]).toEqual(["timer", 120_000]);
    key.delivered(60_002, trigger, false);
    expect(key.poll(60_002).sendAt).toBe(60_002 + resendMs);
  });

  test("a retry that fell due before its record arrived is not skipped", () => {
    const { key, recorded } = settled();
    recorded(1700, { failedSince: 1000 });
    expect(key.poll(1700).sendAt).toBe(1500);
  });
});

describe("after a send", () => {
  test("nothing is repeated while the sink has not replied", () => {
    const { key, edit } = settled();
    edit("new");
    key.send(0, false);
    expect(key.poll(1e9)).toMatchObject({ dirty: true, outstanding: true, sendAt: Infinity });
  });

  test("a new record answers the trigger, and so does a repair that leaves the record as it was", () => {
    const { key, differences, edit, deliver, recorded } = settled();
    edit("new");
    deliver(0);
    recorded(10);
    expect(key.poll(10)).toMatchObject({ dirty: false, outstanding: false, sendAt: Infinity });
    differences.push(drift("a"));
    deliver(20);
    expect(key.poll(20).outstanding).toBe(true);
    differences.pop();
    expect(key.poll(30)).toMatchObject({ outstanding: false, sendAt: Infinity });
  });

  test.for([
    ["accepted and never answered", true, [10_000, 20_000, 40_000, 80_000, 160_000, 300_000, 300_000]],
    ["refused", false, [250, 500, 1000, 2000, 4000, 8000, 10_000]],
  ] as const)("a trigger that is %s is repeated ever more slowly", ([, accepted, expected]) => {
    const { key, edit, deliver } = settled();
    edit("new");
    let now = 0;
    const waits = expected.map(() => {
      deliver(now, accepted);
      const { sendAt, outstanding } = key.poll(now);
      expect(outstanding).toBe(accepted);
      return -now + (now = sendAt);
    });
    expect(waits).toEqual(expected);
  });

  test("a further edit waits a second at most, and starts the backoff afresh", () => {
    const { key, edit, deliver } = settled();
    edit("first");
    deliver(0);
    deliver(10_000);
    edit("second");
    expect(key.poll(10_100)).toMatchObject({ sendAt: 11_000, fresh: true });
    deliver(11_000);
    expect(key.poll(11_000).sendAt).toBe(11_000 + resendMs);
  });

  test("a dependent that drifts again does not wait for the resend", () => {
    const { key, differences, deliver } = settled();
    differences.push(drift("a", { changedAt: 5 }));
    deliver(10);
    differences[0]!.changedAt = 300;
    expect(key.poll(300).sendAt).toBe(1300);
  });

  test("a cluster that comes back does not wait for the resend", () => {
    const { key, differences, deliver } = settled();
    differences.push(input());
    deliver(0);
    differences.push(input({ unblocks: true }));
    expect(key.poll(50).sendAt).toBe(1000);
  });

  test("a late refusal of an earlier trigger changes nothing", () => {
    const { key, edit, deliver } = settled();
    edit("first");
    const earlier = key.send(0, false)!;
    edit("second");
    deliver(1000);
    key.delivered(1001, earlier, false);
    expect(key.poll(1001)).toMatchObject({ outstanding: true, sendAt: 1000 + resendMs });
  });
});

describe("the rate limit", () => {
  const streak = { score: 600, at: 123, wait: 8000 };

  test("delays drift, timers and our own patches by the record's wait, and no edit of a user's", () => {
    const { key, differences, recorded, edit } = settled();
    recorded(1000, { streak, every: 100 });
    differences.push(drift("a"));
    expect(key.poll(1000)).toMatchObject({ dirty: false, sendAt: 9000 });
    key.primary = { signature: "patched", cause: "changed", patched: true };
    expect(key.poll(1000).sendAt).toBe(9000);
    edit("by a user");
    expect(key.poll(1000)).toMatchObject({ sendAt: 0, fresh: true });
  });

  test("delays inputs only if they are part of the streak, and a further record adds no wait", () => {
    const { key, differences, recorded } = settled();
    differences.push(input());
    recorded(1000, { streak });
    expect(key.poll(1000).sendAt).toBe(0);
    recorded(5000, { streak: { ...streak, inputs: true } });
    expect(key.poll(5000).sendAt).toBe(9000);
  });

  test("asks for one run after the streak has ended, and obeys a forged wait for a minute at most", () => {
    const { key, recorded } = settled();
    recorded(0, { streak: { ...streak, wait: 1e12 } });
    expect(key.poll(0).sendAt).toBe(71_000);
    expect(key.send(71_000, true)?.cause).toBe("timer");
    expect(key.poll(71_000).sendAt).toBe(Infinity);
  });

  test("calls the third repair of one dependent contested, but not repairs of many, nor those far apart", () => {
    const { key, differences, deliver } = settled();
    const repair = (id: string, now: number) => {
      differences.push(drift(id));
      const { hint } = deliver(now);
      differences.pop();
      key.poll(now);
      return hint?.contested ?? false;
    };
    expect([..."abcabca"].map(repair)).toEqual([false, false, false, false, false, false, true]);
    expect(repair("a", 20_000)).toBe(false);
  });
});
