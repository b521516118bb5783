import type { TransportOptions } from "../kube/transport.ts";
import type { Handler } from "../events/result.ts";
import type { Sink } from "../events/trigger.ts";

/** Wraps the two ends of the queue and the API client, to measure or trace them. */
export interface Instruments extends Pick<TransportOptions, "headers"> {
  sink(sink: Sink): Sink;
  handler(handler: Handler): Handler;
  /** Sends what has been collected, before the process ends or is frozen. */
  flush(): Promise<void>;
}

export const noInstruments: Instruments = {
  sink: (sink) => sink,
  handler: (handler) => handler,
  flush: async () => {},
};
