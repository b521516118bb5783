import * as z from "zod";
import { readDocuments } from "../files/documents.ts";
import { OplessError } from "../kube/errors.ts";
import { fieldPath } from "../api/parse.ts";
import type { Crd, CrdStatus } from "../kube/crd.ts";

const bounds = ["minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems"];
const bound = z.union([z.number(), z.bigint()], "Expected a number, without quotes").optional();

const schema: z.ZodType = z.looseObject({
  ...Object.fromEntries(bounds.map((keyword) => [keyword, bound])),
  nullable: z.boolean().optional(),
  type: z.enum(["object", "array", "string", "integer", "number", "boolean", ""]).optional(),
  description: z.string().optional(),
  enum: z.array(z.unknown()).optional(),
  required: z.array(z.string()).optional(),
  properties: z
    .record(
      z.string(),
      z.lazy(() => schema),
    )
    .optional(),
  items: z.lazy(() => schema).optional(),
  additionalProperties: z.union([z.boolean(), z.lazy(() => schema)]).optional(),
});

const name = z.string().regex(/^[A-Za-z][A-Za-z\d-]*$/);

/** The parts that importing and checking rely on. The API server judges the rest. */
const crdShape = z.looseObject({
  metadata: z.looseObject({ name: z.string() }),
  spec: z.looseObject({
    group: z.string(),
    scope: z.enum(["Namespaced", "Cluster"]),
    names: z.looseObject({ kind: name, plural: name }),
    versions: z
      .array(
        z.looseObject({
          name,
          served: z.boolean().optional(),
          storage: z.boolean().optional(),
          schema: z.looseObject({ openAPIV3Schema: schema.optional() }).optional(),
        }),
      )
      .min(1),
  }),
});

/** The API server takes a null for a field that is left out. */
function dropNulls(value: unknown, inProperties = false): void {
  if (typeof value !== "object" || value === null) return;
  for (const [key, inner] of Object.entries(value)) {
    if (!inProperties && /^(default|enum|example)$/.test(key)) continue;
    if (inner === null) delete (value as Record<string, unknown>)[key];
    else dropNulls(inner, !inProperties && key === "properties");
  }
}

/** The CRDs in a file. Other objects are passed over, so that a whole install manifest will do. */
export async function readCrds(path: string): Promise<(Crd & { status?: CrdStatus })[]> {
  const documents = (await readDocuments(path)).filter(({ value }) =>
    /^CustomResourceDefinition$/i.test(String(value.kind)),
  );
  if (documents.length === 0) {
    throw new OplessError(`${path} holds no CustomResourceDefinition. Name a file that has at least one.`);
  }
  return documents.map(({ value, file, line }) => {
    if (value.apiVersion !== "apiextensions.k8s.io/v1") {
      throw new OplessError(
        `${file}:${line}: This CRD has apiVersion ${value.apiVersion}, which Kubernetes does not serve. ` +
          `Use a release of it for apiextensions.k8s.io/v1.`,
      );
    }
    dropNulls(value);
    const issue = crdShape.safeParse(value).error?.issues[0];
    if (!issue) return { ...value, kind: "CustomResourceDefinition" } as Crd;
    throw new OplessError(
      `${file}:${line}: This CRD's ${fieldPath(issue.path)} is wrong (${issue.message}). Correct it.`,
    );
  });
}
