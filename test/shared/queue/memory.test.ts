import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { MemoryQueue } from "../../../shared/queue/memory.ts";

test("only a few large primaries run at once, and they hold up no small one", async () => {
  const running = new Map();
  const queue = new MemoryQueue(
    ({ name }, { onStall }) => new Promise((finish) => running.set(name, { finish, onStall })),
  );
  for (let index = 0; index < 100; index++)
    void queue.send({ reconciler: "r", name: `large${index}`, bytes: 2 ** 20 });
  expect(running.size).toBe(6);
  void queue.send({ reconciler: "r", name: "small" });
  expect([running.size, running.has("small")]).toEqual([7, true]);

  running.get("large0").finish();
  running.delete("large0");
  await setImmediate();
  expect([running.size, running.has("large6")]).toEqual([7, true]);
  // Runs that hang make room, but not without end.
  for (const { onStall } of running.values()) onStall();
  expect(running.size).toBe(1 + 24);
});
