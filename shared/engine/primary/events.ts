import { hasCode, messageOf } from "../../kube/errors.ts";
import type { KindInfo } from "../../kube/object.ts";
import { digest, hexDigest } from "../../record/hash.ts";
import { fieldManager } from "../../record/names.ts";
import type { PendingEvent, Run } from "../run/run.ts";
import { presentable } from "./status.ts";
import { referenceTo } from "./orphan-marker.ts";

const eventKind: KindInfo = { group: "", version: "v1", kind: "Event", plural: "events", namespaced: true };
const maxEvents = 50;

/** The run's Events by digest, each once. */
export function distinctEvents(run: Run): Map<string, PendingEvent> {
  const events = run.events.map((event) => ({ ...event, message: presentable(run, event.message) }));
  return new Map([...new Map(events.map((event) => [digest(event), event]))].slice(0, maxEvents));
}

/** Sends what the last run did not. The name repeats after a crash, so the server drops the duplicate. */
export async function sendEvents(run: Run, events: Map<string, PendingEvent>): Promise<void> {
  const { name, namespace, uid } = run.primary.metadata;
  const time = new Date().toISOString().replace(/\.\d+/, "");
  const send = async ([key, event]: [string, PendingEvent]) => {
    const body = {
      metadata: {
        name: `opless.${hexDigest(uid, run.stored.digest, key)}`,
        namespace: namespace ?? "default",
      },
      involvedObject: { ...referenceTo(run), namespace },
      source: { component: fieldManager(run.owner.reconciler) },
      ...event,
      count: 1,
      firstTimestamp: time,
      lastTimestamp: time,
    };
    try {
      await run.send(undefined, (kube, options) =>
        kube.create(eventKind, body, { ...options, metadataOnly: true }),
      );
    } catch (error) {
      // An Event is a courtesy, and a namespace that is being deleted takes none.
      const expected = hasCode(error, 404, 409) || messageOf(error).includes("being terminated");
      if (!expected)
        run.environment.log.warn({ namespace, name }, `Cannot send an Event: ${messageOf(error)}`);
    }
  };
  if (!run.dry)
    await Promise.all([...events].filter(([key]) => !run.before?.events?.includes(key)).map(send));
}
