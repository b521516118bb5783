import { hasCode, messageOf } from "../../kube/errors.ts";
import type { KindInfo } from "../../kube/object.ts";
import { digest, hexDigest } from "../../record/hash.ts";
import { fieldManager } from "../../record/names.ts";
import type { Run } from "../inventory/inventory.ts";
import type { KubeEvent } from "../outcome.ts";
import { timestamp } from "./status.ts";

const eventKind: KindInfo = { group: "", version: "v1", kind: "Event", plural: "events", namespaced: true };
const maxEvents = 50;

/** Sends those of the run's Events that the last run did not. Returns the digests of them all, for the record. */
export async function sendEvents(
  { snapshot, cluster, outcome, log }: Run,
  { required = false } = {},
): Promise<string[] | undefined> {
  if (outcome.events.length === 0) return undefined;
  const { namespace, uid } = snapshot.primary.metadata;
  const hidden = outcome.events.map((event) => ({
    ...event,
    message: cluster.masker.message(event.message),
  }));
  const events = [...new Map(hidden.map((event) => [digest(event), event]))].slice(0, maxEvents);
  const time = timestamp();
  const send = async ([key, event]: [string, KubeEvent]) => {
    const body = {
      // The name repeats after a crash, so the server drops the duplicate.
      metadata: {
        name: `opless.${hexDigest(uid, snapshot.stored.digest, key)}`,
        namespace: namespace ?? "default",
      },
      involvedObject: { ...snapshot.reference, namespace },
      source: { component: fieldManager(snapshot.owner.reconciler) },
      ...event,
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
    };
    try {
      await cluster.write({}, (kube, options) =>
        kube.create(eventKind, body, { ...options, metadataOnly: true }),
      );
    } catch (error) {
      // An Event that cannot be sent does not fail the run. A namespace that is being deleted takes none.
      const expected = hasCode(error, 404, 409) || messageOf(error).includes("being terminated");
      if (!expected && required && !hasCode(error, 403)) throw error;
      if (!expected) log().warn(`Cannot send an Event: ${messageOf(error)}`);
    }
  };
  await Promise.all(events.filter(([key]) => !snapshot.record?.events?.includes(key)).map(send));
  return events.map(([key]) => key).sort();
}
