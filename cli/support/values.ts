import { InvalidArgumentError } from "commander";
import ms, { type StringValue } from "ms";

// Parsers for the values of flags.

export const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
};

/** In milliseconds, and 0 for "off". */
export function period(text: string): number {
  const value = text === "off" ? 0 : /\d\s*[a-z]+$/i.test(text) ? ms(text as StringValue) : undefined;
  if (value !== undefined && value >= 0 && value < 2 ** 31) return value;
  throw new InvalidArgumentError('Give a duration of up to 24 days, such as 30s or 10m, or "off".');
}

export const matching = (pattern: RegExp, wanted: string) => (text: string) => {
  if (pattern.test(text)) return text;
  throw new InvalidArgumentError(`Give ${wanted}.`);
};

export const dnsLabel = matching(
  /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
  'up to 63 lower-case letters, digits and "-"',
);

/** For a repeatable `NAME=VALUE`. */
export function variable(text: string, earlier?: Record<string, string>): Record<string, string> {
  const [, name, value = ""] = /^([A-Za-z]\w*)=([^]*)$/.exec(text) ?? [];
  if (name) return { ...earlier, [name]: value };
  throw new InvalidArgumentError("Give NAME=VALUE.");
}
