import { randomBytes } from "node:crypto";
import { toYaml } from "../../../shared/files/documents.ts";
import { isMap } from "../../../shared/kube/json.ts";

// Turns objects into a Helm template. A placeholder is a word that stands for a template expression until
// the objects have been written as YAML, so that all other text is escaped first and stays text.

const prefix = `p${randomBytes(8).toString("hex")}`;
const placeholders = new RegExp(`(${prefix}[vol][0-9a-f]+x)`);

const placeholder = (type: string, code: string) => `${prefix}${type}${Buffer.from(code).toString("hex")}x`;
const codeOf = (word: string) => Buffer.from(word.slice(prefix.length + 1, -1), "hex").toString();

/** Stands for an expression's value. It may also be part of a text. */
export const valueOf = (expression: string): string => placeholder("v", expression);

/** As the value of a field that is left out when the expression is empty. It must not be a list item's first. */
export const optional = (expression: string): string => placeholder("o", expression);

/** As a list item that stands for one item per entry. In `item`, the entry is `$key` and `$value`. */
export const itemsOf = (entries: string, item: string): string =>
  placeholder("l", JSON.stringify([entries, item]));

/** Makes one placeholder of each text that has some among other characters. */
function joined(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(joined);
  if (isMap(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, joined(each)]));
  const parts = typeof value === "string" ? value.split(placeholders).filter(Boolean) : [];
  if (parts.length < 2) return value;
  return valueOf(
    `print ${parts.map((part) => (placeholders.test(part) ? codeOf(part) : JSON.stringify(part))).join(" ")}`,
  );
}

function expanded(line: string): string {
  const [before = "", word] = line.split(placeholders);
  if (!word) return line;
  const [type, code] = [word[prefix.length], codeOf(word)];
  if (type === "v") return `${before}{{ ${code} | toJson }}`;
  if (type === "o") return `{{- with ${code} }}\n${before}{{ toJson . }}\n{{- end }}`;
  const [entries, item] = JSON.parse(code) as string[];
  return `{{- range $key, $value := ${entries} }}\n${before}{{ ${item} | toJson }}\n{{- end }}`;
}

export function template(objects: unknown[]): string {
  const escaped = (object: unknown) => toYaml([joined(object)]).replaceAll("{{", '{{ "{{" }}');
  return objects.map((object) => `---\n${escaped(object).split("\n").map(expanded).join("\n")}`).join("");
}

/** Wraps part of a template in `if` or `range`. */
export const block = (action: string, body: string): string =>
  body && `{{- ${action} }}\n${body}{{- end }}\n`;
