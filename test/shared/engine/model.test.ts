import { test } from "vitest";
import { transports } from "../../support/chaos/deployment.ts";
import { useModel } from "../../support/chaos/model-test.ts";
import { useCluster } from "../../support/cluster.ts";

const { figures, history } = useModel(useCluster());

for (const [seed, transport] of transports.entries()) {
  test.concurrent(
    `a random history of edits, faults and releases ends as the model says: ${transport}`,
    async ({ expect }) => {
      await history(transport, seed, { rounds: 2, steps: 30 });
      expect(figures.operations).toBeGreaterThan(30);
    },
    240_000,
  );
}
