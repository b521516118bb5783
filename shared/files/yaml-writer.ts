import { Document, type Scalar, type ScalarTag, visit } from "yaml";
import { plainValue } from "./scalars.ts";

/** Characters that a YAML 1.1 parser refuses, or takes for a line break. The library writes YAML 1.2. */
const unprintable = /[^\t\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\u{10000}-\u{10ffff}]/gu;
/** Dates, base 60, overflowing numbers and the like, which some YAML 1.1 parsers do not read as text. */
const special = /^(<<$|=$|\d{4}-\d\d?-\d|[-+.\d][\d_:.eE+-]*$|[-+]?0[box][-+\da-f_]*$|---|\.\.\.)/i;
/** White space that an editor would strip from a `|` block, or that kubectl refuses at its start. */
const fragile = /^\s|[ \t]\n|[ \t]$|\n\n$/;

const escape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Text that Kubernetes would read as something else unless it is quoted. */
const ambiguousText: ScalarTag = {
  tag: "tag:yaml.org,2002:str",
  default: true,
  identify: (value) =>
    typeof value === "string" &&
    (plainValue(value) !== value || [special, fragile, unprintable].some((each) => value.search(each) >= 0)),
  resolve: (text) => text,
  stringify: ({ value }) => JSON.stringify(value).replace(unprintable, escape),
};

/** From this many levels down, indentation is most of a CRD's size, so short collections go on one line. */
const deep = 12;

function toDocument(object: unknown): Document {
  const document = new Document(object, {
    aliasDuplicateObjects: false,
    customTags: (tags) => [ambiguousText, ...tags],
  });
  visit(document, {
    Collection(_, node, path) {
      // Each level of a map is two nodes: the map and a pair.
      if (path.length < 2 * deep) return undefined;
      const scalars: Scalar[] = [];
      let room = 100;
      visit(node, {
        Scalar(_, scalar) {
          scalars.push(scalar);
          return (room -= String(scalar.value).length + 2) < 0 ? visit.BREAK : undefined;
        },
      });
      if (room < 0) return undefined;
      node.flow = true;
      // Inside brackets, YAML 1.1 gives more characters a meaning than 1.2 does.
      for (const scalar of scalars) if (/[^\w./-]/.test(String(scalar.value))) scalar.type = "QUOTE_DOUBLE";
      return visit.SKIP;
    },
  });
  return document;
}

const style = { lineWidth: 0, singleQuote: false, doubleQuotedAsJSON: true, flowCollectionPadding: false };

/** One YAML document per object. Kubernetes reads every value back unchanged: "yes" and "1e3" stay text. */
export const toYaml = (objects: readonly unknown[]): string =>
  objects.map((object) => toDocument(object).toString(style)).join("---\n");
