import type { KubeObject } from "../../kube/object.ts";
import { targetOf } from "../../record/ids.ts";
import { recordAnnotation } from "../../record/names.ts";
import { readRecord } from "../../record/record.ts";
import type { Run } from "../inventory/inventory.ts";
import { PrimaryWriter, setAnnotations } from "./primary.ts";
import { statusOf } from "./status.ts";

/**
 * Notes a call that came after its run in the record, which then no longer matches the primary. So a run
 * follows that reports it, and no run of this revision prunes again.
 */
export async function recordLateCall(
  { snapshot, cluster }: Pick<Run, "snapshot" | "cluster">,
  late: string,
): Promise<void> {
  const { reconciler, owner } = snapshot;
  const { name, ownStatus } = reconciler.declared;
  const primary = await cluster.get(targetOf(reconciler.for, snapshot.primary.metadata));
  if (primary?.metadata.uid !== owner.uid) return;
  const writer = new PrimaryWriter({ snapshot: { ...snapshot, primary }, cluster });
  const flagged = (latest: KubeObject) => {
    const { record } = readRecord(reconciler.declared, latest);
    return (
      record?.revision === reconciler.revision &&
      !record.late &&
      JSON.stringify({ ...record, seen: "", late })
    );
  };
  await (ownStatus
    ? writer.updateStatus((latest) => {
        const [status, text] = [statusOf(latest), flagged(latest)];
        return text ? { ...status, opless: { ...(status.opless as object), [name]: text } } : undefined;
      })
    : writer.patch((latest) => {
        const text = flagged(latest);
        return text ? setAnnotations(latest.metadata, { [recordAnnotation(name)]: text }) : [];
      }));
}
