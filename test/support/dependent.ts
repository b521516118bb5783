import type { Kind } from "../../shared/kube/object.ts";
import type { Stage } from "./stage.ts";
import { Thing, thingReconciler } from "./thing.ts";

/** One dependent, and a way to ask for it as a user would: by an edit of the primary. */
export async function dependent(t: Stage, kind: Kind) {
  const name = `it-${t.namespace}`;
  const { invoke } = await t.manual(
    thingReconciler(
      ({ json, options }, ctx) => ctx.apply(kind, { ...JSON.parse(json), metadata: { name } }, options),
      { owns: [kind] },
    ),
  );
  await t.create(Thing, "it", { spec: {} });
  const again = () => invoke(t.ref("it"));
  return {
    name,
    again,
    live: () => t.get(kind, name),
    async ask(object: object, options: object = {}) {
      const value = { json: JSON.stringify(object), options: { keep: false, ...options } };
      await t.edit(Thing, "it", [{ op: "replace", path: "/spec", value }]);
      return again();
    },
  };
}
