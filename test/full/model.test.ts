import { afterAll, test } from "vitest";
import { transports } from "../support/chaos/deployment.ts";
import { useModel } from "../support/chaos/model-test.ts";
import { useCluster } from "../support/cluster.ts";

// OPLESS_OPERATIONS=10000 plays that many. OPLESS_SEED repeats a run, or makes another.
const operations = Number(process.env.OPLESS_OPERATIONS ?? 600);
let seed = Number(process.env.OPLESS_SEED ?? 100);
const playersPerTransport = operations > 1000 ? 2 : 1;

const { figures, history } = useModel(useCluster());
afterAll(() => console.log(JSON.stringify(figures)));

for (const transport of transports) {
  test.concurrent(
    `long random histories end as the model says: ${transport}`,
    async ({ expect }) => {
      let failed = false;
      async function play() {
        do {
          await history(transport, seed++, { rounds: 4, steps: 25 });
          if (operations > 1000) console.log(JSON.stringify(figures));
        } while (figures.operations < operations && !failed);
      }
      const players = Array.from({ length: playersPerTransport }, () =>
        play().finally(() => (failed = true)),
      );
      await Promise.allSettled(players);
      await Promise.all(players);
      expect(figures.operations).toBeGreaterThanOrEqual(operations);
      expect(figures.releases).toBeGreaterThan(0);
    },
    300_000 + operations * 500,
  );
}
