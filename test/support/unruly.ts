import { fileURLToPath } from "node:url";
import { lastWords } from "../../infra/local/child.ts";
import { conditionOf } from "./operator.ts";
import type { Process } from "./process.ts";
import type { Stage } from "./stage.ts";
import { setThing } from "./thing.ts";

export const unrulyFile = fileURLToPath(new URL("../fixtures/unruly.ts", import.meta.url));

/** Makes a Thing that misbehaves in this way, while a good one is edited. The blame must fall on the first. */
export async function expectBlamed(t: Stage, operator: Process, how: string, reason = "Timeout", spec = {}) {
  const ended = operator.exited.then(() => Promise.reject(new Error(lastWords(operator, 30))));
  const [bad] = await Promise.race([
    Promise.all([setThing(t, { how, ...spec }, reason, how), setThing(t, { value: how }, undefined, "good")]),
    ended,
  ]);
  await setThing(t, { value: `after ${how}` }, undefined, "good");
  const failures = operator.logs().filter(({ level }) => level === "error");
  t.expect(failures.map(({ name }) => name)).not.toContain("good");
  return conditionOf(bad).message;
}
