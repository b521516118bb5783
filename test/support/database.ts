import { type Context, external } from "opless";
import { ConfigMap, Secret, StatefulSet } from "opless/kinds";
import { eventually } from "./operator.ts";
import type { Stage } from "./stage.ts";
import { thingReconciler, workload } from "./thing.ts";

/** A StatefulSet and its generated password, which are both precious. */
export async function database(ctx: Context, name = "db") {
  const password = () => ({ stringData: { password: crypto.randomUUID() } });
  await ctx.apply(Secret, { metadata: { name } }, { createOnly: password });
  await ctx.apply(StatefulSet, { metadata: { name }, ...workload() });
}

/** One release of an operator. Two with different names count as different code. */
export const release = (
  revision: string,
  reconcile: Parameters<typeof thingReconciler>[0],
  settings = {},
) => ({
  ...thingReconciler(reconcile, { owns: [ConfigMap, Secret, StatefulSet], ...settings }),
  revision,
});

/** The uids of a database's two objects, which stay the same for as long as nothing is lost. */
export const uidsOf = (t: Stage, name = "db") =>
  Promise.all([Secret, StatefulSet].map(async (kind) => (await t.get(kind, name))?.metadata.uid));

/** External resources that live in a map. */
export function disksIn(disks: Map<string, any>) {
  return external({
    name: "disk",
    id: ({ name }: any) => name,
    read: async ({ name }) => disks.get(name),
    ownerOf: ({ tag }) => tag,
    async create({ name }, { owner }) {
      disks.set(name, { tag: owner });
      return { key: `key of ${crypto.randomUUID()}` };
    },
    delete: async ({ name }) => disks.delete(name),
  });
}

const Event = { group: "", version: "v1", kind: "Event", plural: "events", namespaced: true };

/** Waits for an Event with this reason, and returns its message. */
export const eventOf = (t: Stage, reason: string, namespace = t.namespace): Promise<string> =>
  eventually(async () => {
    const events: any[] = await t.kube.list(Event, { namespace });
    return events.find((event) => event.reason === reason).message;
  });
