import * as z from "zod";
import { readDocuments } from "../files/documents.ts";
import { OplessError } from "../kube/errors.ts";
import type { Directive } from "./enable.ts";

const text = z.string().optional();
const schema = z.object({
  kind: z.string().regex(/^EnableTypeDirective$/i, "expected EnableTypeDirective"),
  metadata: z.object({ name: z.string().min(1) }),
  spec: z.strictObject({ targetVersion: text, federatedGroup: text, federatedVersion: text }).nullish(),
});

/** The EnableTypeDirectives in a file. */
export async function readDirectives(path: string): Promise<Directive[]> {
  const documents = await readDocuments(path);
  if (documents.length === 0) throw new OplessError(`${path} is empty. Put an EnableTypeDirective in it.`);
  return documents.map(({ value, file, line }) => {
    const { data, error } = schema.safeParse(value);
    if (data) return { name: data.metadata.name, ...data.spec };
    const problems = error.issues.map((issue) => `${issue.path.join(".")}: ${issue.message}`);
    throw new OplessError(
      `${file}:${line}: This is not a valid EnableTypeDirective (${problems.join("; ")}). Correct it.`,
    );
  });
}
