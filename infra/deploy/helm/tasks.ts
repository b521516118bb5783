import { setTimeout as sleep } from "node:timers/promises";
import type { CustomKind } from "../../../shared/api/kind.ts";
import type { Reconciler } from "../../../shared/api/reconciler.ts";
import { installAdmission, removeStoppedHooks } from "../../../shared/crd/admission.ts";
import { needsConversion } from "../../../shared/crd/conversion.ts";
import { getCrd, installCrds } from "../../../shared/crd/install.ts";
import { migrate } from "../../../shared/crd/migrate.ts";
import { crdName } from "../../../shared/crd/schema.ts";
import { release } from "../../../shared/engine/commands/release.ts";
import { connect, type Kube } from "../../../shared/kube/client.ts";
import { OplessError } from "../../../shared/kube/errors.ts";
import { createLogger, type Logger } from "../../../shared/telemetry/log.ts";

// What a chart's Jobs do, in the operator's own image. Each is the command of the same name.

interface TaskOptions {
  reconcilers: Reconciler[];
  kinds: CustomKind[];
  kube: Kube;
  log: Logger;
}

/** Time for the API server to drop the admission hooks, and for the operator's last writes to land. */
const settleMs = 2000;

const tasks = {
  async install({ kube, kinds, log }: TaskOptions) {
    log.info({ crds: await installCrds(kube, kinds) }, "installed");
    await installAdmission(kube, kinds);
  },
  /** Once the webhook has gone, an object that is stored in another version cannot be read. */
  async migrate({ kube, kinds, log }: TaskOptions) {
    for (const kind of kinds.filter(needsConversion)) {
      const stored = (await getCrd(kube, crdName(kind)))?.spec.versions.find(({ storage }) => storage);
      if (stored) log.info(await migrate(kube, { ...kind, version: stored.name }), "migrated");
    }
  },
  async release(options: TaskOptions) {
    await removeStoppedHooks(options.kube, options.kinds);
    await sleep(settleMs);
    const { released, errors } = await release({ ...options, dry: false });
    for (const each of released) options.log.info(each, "released");
    if (errors.length > 0) throw new OplessError(errors.slice(0, 20).join("\n"));
  },
};

export type Task = keyof typeof tasks;

export async function runTask(name: string, reconcilers: Reconciler[], kinds: CustomKind[]): Promise<void> {
  if (!Object.hasOwn(tasks, name)) {
    throw new OplessError(`OPLESS_TASK is "${name}". Set it to one of ${Object.keys(tasks).join(", ")}.`);
  }
  await tasks[name as Task]({ reconcilers, kinds, kube: await connect(), log: createLogger() });
}
