import { type Instruments, noInstruments } from "./instruments.ts";

/** Traces if an OTLP endpoint is set. Otherwise nothing is loaded and nothing is wrapped. */
export async function tracingFromEnvironment(service: string): Promise<Instruments> {
  const { env } = process;
  const endpoint = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT;
  if (!endpoint || env.OTEL_SDK_DISABLED?.toLowerCase() === "true") return noInstruments;
  return (await import("./tracing.ts")).startTracing(service);
}
