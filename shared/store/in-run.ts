import type { IncomingMessage } from "node:http";
import { currentRun } from "../engine/run/scope.ts";
import { Kube } from "../kube/client.ts";
import type { Connection } from "../kube/connection.ts";
import { type Request, Transport } from "../kube/transport.ts";

/** Inside a run, a client that goes through that run's own, and so reaches its cluster and no other. */
export function clientOfRun(): Kube | undefined {
  const opener = currentRun();
  if (!opener) return undefined;
  const closed = new AbortController();
  class RunTransport extends Transport {
    override open(request: Request): Promise<IncomingMessage> {
      const signal = request.signal ? AbortSignal.any([request.signal, closed.signal]) : closed.signal;
      // A store may be kept for later runs, and each of those may be dry or not.
      return (currentRun() ?? (opener as NonNullable<typeof opener>)).cluster.passThrough({
        ...request,
        signal,
      });
    }

    override close(): void {
      closed.abort();
    }
  }
  return new Kube({ ...opener.cluster.reader.home } as Connection, undefined, RunTransport);
}
