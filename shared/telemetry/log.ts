import { destination, type DestinationStream, type Logger, pino } from "pino";

export type { Logger };

/** JSON lines on stderr, at the level in `$OPLESS_LOG_LEVEL` (default `info`). */
export function createLogger(
  level = process.env.OPLESS_LOG_LEVEL ?? "info",
  stream: DestinationStream = destination({ fd: 2, sync: true }),
): Logger {
  return pino({ level, base: undefined, formatters: { level: (label) => ({ level: label }) } }, stream);
}
