import { Session } from "node:inspector/promises";
import type { Context } from "opless";
import { afterAll, expect, test } from "vitest";

// V8 counts each call and each turn of a loop in our code, which unlike time is the same on any machine.
// It counts only in code that is loaded after this.
const session = new Session();
session.connect();
await session.post("Profiler.enable");
await session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
afterAll(() => session.disconnect());

const { ConfigMap, Secret } = await import("opless/kinds");
const { render } = await import("../../../shared/engine/commands/render.ts");
const { createLogger } = await import("../../../shared/telemetry/log.ts");
const { thingReconciler } = await import("../../support/thing.ts");

async function stepsSinceLastAsked(): Promise<number> {
  const { result } = await session.post("Profiler.takePreciseCoverage");
  return result
    .filter(({ url }) => /\/shared\//.test(url) && !/\/test\//.test(url))
    .flatMap(({ functions }) => functions.flatMap(({ ranges }) => ranges))
    .reduce((sum, { count }) => sum + count, 0);
}

const configMap = (ctx: Context, name: string) => ctx.apply(ConfigMap, { metadata: { name } });

const jobs: Record<string, (ctx: Context, name: string) => Promise<unknown>> = {
  async Secrets(ctx, name) {
    await ctx.apply(Secret, { metadata: { name }, stringData: { password: `password-of-${name}` } });
    ctx.log.info(`The password is password-of-${name}.`);
  },
  dependents: configMap,
  inputs: (ctx, name) => ctx.get(ConfigMap, { name }),
  scopes: (ctx, name) => ctx.scope(name, () => configMap(ctx, name)),
  "scopes that wait": (ctx, name) => ctx.scope(name, () => ctx.wait("Later", "Not yet.")),
};

test.for(Object.entries(jobs))("ten times as many %s are ten times the work", async ([, each]) => {
  const log = createLogger("info", { write() {} });
  async function stepsFor(length: number) {
    let done = 0;
    const operator = thingReconciler((_spec, ctx) =>
      Promise.all(Array.from({ length }, (_, i) => each(ctx, `${10_000 + i}`).then(() => done++))),
    );
    await stepsSinceLastAsked();
    await render(operator, { metadata: { name: "it" }, spec: {} }, { log });
    expect(done).toBe(length);
    return stepsSinceLastAsked();
  }
  const [few, many] = [await stepsFor(200), await stepsFor(2000)];
  expect(many / few).toBeGreaterThan(5);
  expect(many / few).toBeLessThan(12);
});
