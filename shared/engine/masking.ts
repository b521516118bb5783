import { toJson } from "../kube/json.ts";
import type { AnyObject, KindInfo, KubeObject } from "../kube/object.ts";
import { contentRules, masked } from "../record/secrets.ts";
import type { Logger } from "../telemetry/log.ts";
import { limits } from "./limits.ts";

/** Shorter values would mask ordinary words. */
const shortest = 5;

/** The error of `JSON.parse` quotes a few letters of its input, which is too little to be known for a secret. */
const notJson = " is not valid JSON";
const jsonExcerpt = /(?<=Unexpected token )'[^]', [^]{0,60}?"(\.\.\.)?(?= is not valid JSON)/g;

const spellingsOf = (value: string) => [
  value.trim(),
  Buffer.from(value).toString("base64"),
  JSON.stringify(value.trim()).slice(1, -1),
  new URLSearchParams({ v: value.trim() }).toString().slice(2),
  encodeURIComponent(value.trim().toWellFormed()),
];

/** The secret values that a run has seen, so that it can keep them out of what it reports. */
export class Masker {
  readonly #primary: KubeObject;
  readonly #values = new Set<string>();
  /** Values that are indexed when there is next something to mask. */
  readonly #fresh: string[] = [];
  /** The value behind each spelling, and the spellings' lengths by their first letters. */
  readonly #spellings = new Map<string, string>();
  readonly #lengths = new Map<string, Set<number>>();
  readonly #public = new Map<string, boolean>();
  #publicText?: string;

  constructor(primary: KubeObject) {
    this.#primary = primary;
  }

  /** Takes the secret values of an object, if its kind has any. */
  learnFrom(kind: KindInfo, object: object): void {
    this.learn(contentRules(kind).valuesOf(object as AnyObject));
  }

  /** Takes every string in a value. */
  learn(value: unknown): void {
    if (typeof value === "object") Object.values(value ?? {}).forEach((each) => this.learn(each));
    if (typeof value !== "string" || value.trim().length < shortest || this.#values.has(value)) return;
    this.#values.add(value);
    this.#fresh.push(value);
  }

  /** One pass over the text, however many values there are. */
  hide(whole: string): string {
    if (this.#values.size === 0) return whole;
    const text = whole.includes(notJson) ? whole.replace(jsonExcerpt, masked) : whole;
    for (const value of this.#fresh.splice(0)) this.#index(value);
    let [result, hiddenTo] = ["", 0];
    for (let at = 0; at + shortest <= text.length; at++) {
      for (const length of this.#lengths.get(text.slice(at, at + shortest)) ?? []) {
        const end = at + length;
        const value = end > hiddenTo && end <= text.length && this.#spellings.get(text.slice(at, end));
        if (!value || this.#isPublic(value)) continue;
        if (at >= hiddenTo) result += text.slice(hiddenTo, at) + masked;
        hiddenTo = end;
      }
    }
    return result + text.slice(hiddenTo);
  }

  /** Masked and cut to length, for a condition, an Event or a log line. */
  message(text: string): string {
    const hidden = this.hide(text);
    const { messageLength } = limits;
    return hidden.length > messageLength ? `${hidden.slice(0, messageLength - 1).toWellFormed()}…` : hidden;
  }

  /** A copy of plain data, or of an error, with every string masked. */
  hideIn<T>(value: T, depth = 0): T {
    if (typeof value === "string") return this.hide(value) as T;
    if (typeof value !== "object" || value === null || this.#values.size === 0) return value;
    if (value instanceof Date) return value;
    if (depth > 30 || ArrayBuffer.isView(value)) return masked as T;
    const inner = (each: unknown) => this.hideIn(each, depth + 1);
    if (Array.isArray(value)) return value.map(inner) as T;
    const fields = value instanceof Error ? { message: value.message, stack: value.stack } : value;
    return Object.fromEntries(
      Object.entries(fields).map(([key, each]) => [this.hide(key), inner(each)]),
    ) as T;
  }

  /** A logger that masks its arguments, and so do its children. */
  logger(log: Logger): Logger {
    return new Proxy(log, {
      get: (target, key) => {
        const member: unknown = Reflect.get(target, key);
        if (typeof member !== "function") return member;
        return (...parts: unknown[]) => {
          const result: unknown = member.apply(target, this.hideIn(parts));
          return key === "child" ? this.logger(result as Logger) : result;
        };
      },
    });
  }

  #index(value: string): void {
    for (const spelling of spellingsOf(value)) {
      const start = spelling.slice(0, shortest);
      this.#spellings.set(spelling, value);
      this.#lengths.set(start, (this.#lengths.get(start) ?? new Set<number>()).add(spelling.length));
    }
  }

  /** Whoever reads the primary's status can read its name and spec too. */
  #isPublic(value: string): boolean {
    const { metadata, spec } = this.#primary as AnyObject;
    this.#publicText ??= toJson([metadata.name, metadata.namespace, spec]);
    if (!this.#public.has(value)) this.#public.set(value, this.#publicText.includes(value));
    return this.#public.get(value) as boolean;
  }
}
