import type { ClusterReport } from "../../api/context.ts";
import { parseClusterId } from "../../kube/clusters.ts";
import { summarize } from "../run/problems.ts";
import type { Session } from "../run/session.ts";

/** Calls the author's `report`, once all else that the run does has been done. */
export function report({ run, ctx }: Session): void {
  if (!run.reconciler.report) return;
  const problemIn = (cluster: string | undefined) => {
    const own = run.problems.filter((problem) => problem.cluster === cluster);
    const problem = summarize(own.map((each) => ({ ...each, scope: undefined })));
    return problem && { reason: problem.reason, message: run.secrets.hide(problem.message) };
  };
  const scopes = new Map([...run.scopes.values()].reverse().map((scope) => [scope.cluster, scope]));
  const ids = new Set([...scopes.keys(), ...run.problems.map(({ cluster }) => cluster)]);
  const clusters = [...ids].sort().flatMap((id): ClusterReport[] => {
    const name = id && parseClusterId(id)?.name;
    const scope = scopes.get(id);
    return name ? [{ name, leaving: !scope, value: scope?.value, problem: problemIn(id) }] : [];
  });
  try {
    run.reconciler.report({ problem: problemIn(undefined), clusters }, ctx);
  } catch (error) {
    run.fail(run.root, error);
  }
}
