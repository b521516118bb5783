import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { federation } from "opless/federation";
import { afterAll, beforeAll } from "vitest";
import { restrictedKubeconfig } from "./account.ts";
import { useCluster } from "./cluster.ts";
import { FedConfigMap, type FederatedStage, stagedAcross, mergedKubeconfig, on } from "./federation.ts";
import { runOperator } from "./operator.ts";
import { runOpless } from "./process.ts";

/** For a test file: a host that runs federation, with the members `cluster1` and `cluster2` and four types. */
export function useFederation() {
  const [host, one, two] = [useCluster(), useCluster(), useCluster()];
  let kubeconfig: string;
  let operatorFile: string;
  let operator: Awaited<ReturnType<typeof runOperator>>;

  const federate = (...args: string[]) => runOpless(["federate", ...args, "--kubeconfig", kubeconfig]);
  async function succeed(...args: string[]) {
    const { code, stdout, stderr } = await federate(...args);
    if (code !== 0) throw new Error(`federate ${args.join(" ")} exited with ${code}: ${stderr}`);
    return stdout;
  }

  /** A FederatedConfigMap with one value, in a namespace that is federated to the same clusters. */
  async function spread(t: FederatedStage, clusters = ["cluster1", "cluster2"], more: any = {}) {
    await t.federate(...clusters);
    const spec = { template: { data: { v: "1" } }, placement: on(...clusters), ...more.spec };
    await t.create(host, FedConfigMap, "a", { ...more, spec });
  }
  const setValue = (t: FederatedStage, v: string) =>
    t.edit(host, FedConfigMap, "a", { spec: { template: { data: { v } } } });
  const runsIn = ({ namespace }: FederatedStage) =>
    operator.runs.filter(({ trigger }) => trigger.namespace === namespace);

  beforeAll(async () => {
    kubeconfig = mergedKubeconfig({ hub: host, cluster1: one, cluster2: two });
    operatorFile = join(host.plane.folder, "federation.ts");
    writeFileSync(
      operatorFile,
      'import { federation } from "opless/federation";\nexport default federation();',
    );
    await Promise.all([succeed("install"), one.plane.startControllerManager(["namespace"])]);
    const operated = federation({ healthPeriod: 1000 });
    // Everything below is enabled and joined while it runs, with no more than the generated RBAC.
    const restricted = await restrictedKubeconfig(host, operated);
    operator = await runOperator(host, operated, { kubeconfig: restricted, onTestFinished: () => {} });
    await Promise.all([
      succeed("join", "cluster1"),
      succeed("join", "cluster2"),
      succeed("enable", "ns", "ConfigMap", "deployments.apps", "service"),
    ]);
  });
  afterAll(() => operator?.stop());

  return {
    host,
    one,
    two,
    federate,
    succeed,
    staged: stagedAcross(host, [one, two]),
    spread,
    setValue,
    runsIn,
    get kubeconfig() {
      return kubeconfig;
    },
    get operatorFile() {
      return operatorFile;
    },
    get operator() {
      return operator;
    },
  };
}
