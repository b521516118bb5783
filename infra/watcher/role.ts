import type { Sink } from "../../shared/events/trigger.ts";
import { OplessError } from "../../shared/kube/errors.ts";
import type { Declarations } from "../../shared/record/declarations.ts";
import { elected } from "../election.ts";
import type { Part, Settings, Surroundings } from "../service.ts";
import { startWatcher } from "./watcher.ts";

/** The SQS queue or the CloudEvents sink that the settings name. */
export async function openSink({
  queue,
  sink,
}: Pick<Settings, "queue" | "sink">): Promise<Sink & { close(): void }> {
  if (queue) return new (await import("../../shared/queue/sqs.ts")).SqsQueue(queue);
  if (sink) {
    const { httpSink, sinkBinding } = await import("../../shared/events/http-sink.ts");
    return httpSink(sink, sinkBinding());
  }
  throw new OplessError("There is nowhere to send events. Set OPLESS_QUEUE_URL, or K_SINK by a SinkBinding.");
}

/** The watcher as a part of a process. */
export async function watcherRole(surroundings: Surroundings, declarations: Declarations[]): Promise<Part> {
  const sink = await openSink(surroundings);
  const part = await elected(surroundings, () => {
    const watcher = startWatcher({
      ...surroundings,
      declarations,
      sink: surroundings.instruments.sink(sink),
    });
    return {
      ready: watcher.ready,
      gauges: () => ({ ...watcher.stats(), leader: true }),
      problems: watcher.problems,
      stop: async () => watcher.stop(),
    };
  });
  return { ...part, stop: () => part.stop().finally(() => sink.close()) };
}
