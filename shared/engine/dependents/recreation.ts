import type { Body } from "../../kube/client.ts";
import { ApiError, hasCode } from "../../kube/errors.ts";
import { isMap } from "../../kube/json.ts";
import type { KubeObject } from "../../kube/object.ts";
import type { Target } from "../../record/ids.ts";
import type { Run } from "../inventory/inventory.ts";
import { appliedPart } from "./managers.ts";

// Would the server accept the new object once the old one is gone? A dry run can ask only while it is there.

/** The fields whose value only one object in a cluster may have. */
const exclusive = /^(nodePort|healthCheckNodePort|globalDefault)$/;

/** A copy without those of the exclusive fields that `drops` picks. */
function without(value: unknown, drops: (holding: string) => boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => without(item, drops));
  if (!isMap(value)) return value;
  const kept = Object.entries(value).filter(([key, each]) => !(exclusive.test(key) && drops(String(each))));
  return Object.fromEntries(kept.map(([key, each]) => [key, without(each, drops)]));
}

/** The server's refusal to create `body`, unless that is only for a name or a port that `live` holds. */
export async function refusalAsNew({ cluster }: Run, target: Target, live: KubeObject, body: Body) {
  const trial = { dryRun: true, metadataOnly: true, fieldValidation: "Strict" } as const;
  const attempt = (object: unknown) =>
    cluster
      .write(target, (kube, how) => kube.create(target.kind, object as Body, { ...how, ...trial }))
      .then(
        () => undefined,
        (error: unknown) => {
          if (!(error instanceof ApiError)) throw error;
          // Validation and admission come before the name is looked at.
          return error.code === 409 ? undefined : error;
        },
      );
  const refusal = await attempt(body);
  if (!refusal || !/already (allocated|marked as default)/.test(refusal.message)) return refusal;
  const held = new Set<string>();
  without(live, (holding) => !held.add(holding));
  return attempt(without(body, (holding) => held.has(holding)));
}

function quantity(text: string): number {
  const [, amount, unit = "", binary] = /^(.*?)(?:([numkKMGTPE])(i)?)?$/.exec(text) ?? [];
  const power = unit ? "num KMGTPE".indexOf(unit.replace("k", "K")) - 3 : 0;
  return Number(amount) * (binary ? 1024 : 1000) ** power;
}

/** The figures in "exceeded quota: NAME, requested: pods=1, used: pods=5, limited: pods=5". */
function exceededQuota(error: unknown) {
  const pattern = /is forbidden: exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)$/;
  const [, name, ...lists] = (hasCode(error, 403) && pattern.exec(error.message)) || [];
  const [requested = {}, used = {}, limited = {}] = lists.map((list): Record<string, number> => {
    const pairs = list.split(",").map((pair) => pair.split("=") as [string, string]);
    return Object.fromEntries(pairs.map(([resource, amount]) => [resource, quantity(amount)]));
  });
  return name ? { name, requested, used, limited } : undefined;
}

/** Throws the server's refusal of the new object, unless deleting the old one takes its reason away. */
export async function checkRecreation(run: Run, target: Target, live: KubeObject, body: Body): Promise<void> {
  const refusal = await refusalAsNew(run, target, live, body);
  if (!refusal) return;
  const needs = exceededQuota(refusal);
  if (!needs) throw refusal;
  // The same trial of the old object tells how much of the quota it holds.
  const old = { ...appliedPart(run.snapshot.owner.reconciler, target.kind, live), metadata: body.metadata };
  const holds = exceededQuota(await refusalAsNew(run, target, live, old));
  const fits = ([resource, amount]: [string, number]) =>
    amount - (holds?.requested[resource] ?? 0) <=
    (needs.limited[resource] ?? 0) - (needs.used[resource] ?? 0);
  if (holds?.name !== needs.name || !Object.entries(needs.requested).every(fits)) throw refusal;
}
