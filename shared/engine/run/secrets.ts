import { toJson } from "../../kube/json.ts";
import type { KubeObject } from "../../kube/object.ts";

export const masked = "***";

/** Shorter values would mask ordinary words. */
const shortestSecret = 5;

/** The Secret values that a run has seen, so that it can keep them out of what it reports. */
export class Secrets {
  readonly #values = new Set<string>();
  readonly #primary?: KubeObject;
  #forms?: string[];

  /** Text in the primary's name or spec is no secret from those who read its status. */
  constructor(primary: KubeObject) {
    this.#primary = primary;
  }

  /** Takes a Secret's `data`. */
  learn(data: unknown): void {
    for (const encoded of Object.values(data ?? {})) {
      if (typeof encoded === "string") this.learnText(Buffer.from(encoded, "base64").toString());
    }
  }

  /** Takes every string in a value. */
  learnText(value: unknown): void {
    if (typeof value === "object") Object.values(value ?? {}).forEach((each) => this.learnText(each));
    if (typeof value !== "string" || value.trim().length < shortestSecret) return;
    this.#values.add(value);
    this.#forms = undefined;
  }

  hide(text: string): string {
    this.#forms ??= this.#spellings();
    return this.#forms.reduce((rest, form) => rest.replaceAll(form, masked), text);
  }

  /** A copy of plain data, or of an error, with every string masked. */
  hideIn<T>(value: T, depth = 0): T {
    if (typeof value === "string") return this.hide(value) as T;
    if (typeof value !== "object" || value === null || this.#values.size === 0) return value;
    if (value instanceof Date) return value;
    if (depth > 30 || ArrayBuffer.isView(value)) return masked as T;
    if (Array.isArray(value)) return value.map((each) => this.hideIn(each, depth + 1)) as T;
    const fields = value instanceof Error ? { message: value.message, stack: value.stack } : value;
    const entries = Object.entries(fields).map(([key, each]) => [
      this.hide(key),
      this.hideIn(each, depth + 1),
    ]);
    return Object.fromEntries(entries) as T;
  }

  #spellings(): string[] {
    if (this.#values.size === 0) return [];
    const { metadata, spec } = this.#primary as KubeObject & { spec?: unknown };
    const open = toJson([metadata.name, metadata.namespace, spec]);
    return [...this.#values]
      .filter((value) => !open.includes(value))
      .flatMap((value) => [
        value.trim(),
        Buffer.from(value).toString("base64"),
        JSON.stringify(value.trim()).slice(1, -1),
        new URLSearchParams({ v: value.trim() }).toString().slice(2),
        encodeURIComponent(value.trim().toWellFormed()),
      ])
      .sort((a, b) => b.length - a.length);
  }
}
