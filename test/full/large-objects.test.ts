import { fileURLToPath } from "node:url";
import { ConfigMap } from "opless/kinds";
import { beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { lastWords } from "../../infra/local/child.ts";
import { installCrds } from "../../shared/crd/install.ts";
import { useCluster } from "../support/cluster.ts";
import { startOpless } from "../support/process.ts";
import { Thing } from "../support/thing.ts";

// Left to themselves, etcd and the API server would each grow to several gigabytes.
vi.stubEnv("GOMEMLIMIT", "1200MiB");
vi.stubEnv("GOGC", "50");
const cluster = useCluster({ audit: false });
beforeAll(() => installCrds(cluster.kube, [Thing]));

// One character beyond Latin-1 doubles what a string takes in the heap.
const text = `€${"x".repeat(900_000)}`;
const namesUpTo = (length: number) => Array.from({ length }, (_, index) => `t${index}`);

test(
  "100 primaries of 900 KB converge in a heap of 256 MB, and so does new code",
  { timeout: 900_000 },
  async () => {
    const { kube } = cluster;
    const namespace = await cluster.namespace();
    for (const name of namesUpTo(100))
      await kube.create(Thing, { metadata: { name, namespace }, spec: { text } }, { metadataOnly: true });
    const file = fileURLToPath(new URL("../fixtures/large.ts", import.meta.url));
    // The first release reaches them by the watcher's list, and the second by the resync.
    for (const release of ["1", "2"]) {
      const operator = startOpless(
        ["run", file, "--kubeconfig", cluster.operatorKubeconfig, "-n", namespace],
        {
          env: { NODE_OPTIONS: "--max-old-space-size=256", RELEASE: release },
        },
      );
      onTestFinished(() => operator.stop("SIGKILL"));
      const done = () =>
        new Set(operator.logs().flatMap(({ outcome, name }) => (outcome === "ready" ? name : [])));
      await expect
        .poll(() => !operator.running || done().size === 100, { timeout: 400_000, interval: 500 })
        .toBe(true);
      expect(operator.running, lastWords(operator, 40)).toBe(true);
      const copy = await kube.getExisting(ConfigMap, { name: "t99", namespace });
      expect(copy.data).toEqual({ release, length: `${text.length}` });
      await operator.stop("SIGKILL");
    }
  },
);
