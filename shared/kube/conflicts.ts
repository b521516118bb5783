import type { JsonPatchOperation } from "./client.ts";
import { hasCode } from "./errors.ts";
import type { KubeObject } from "./object.ts";

// Optimistic concurrency: write only over the version that was read, and read again if that fails.

const maxAttempts = 8;

/** With this first, a patch lands only on the version that it was worked out from. */
export const unchangedSince = ({ metadata }: KubeObject): JsonPatchOperation => ({
  op: "replace",
  path: "/metadata/resourceVersion",
  value: metadata.resourceVersion,
});

/** Repeats a read and a write while somebody else changes or deletes the object between the two. */
export async function retryOnConflict<T>(
  attempt: () => Promise<T>,
  isConflict: (error: unknown) => unknown = (error) => hasCode(error, 404, 409),
): Promise<T> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      if (attempts === maxAttempts || !(await isConflict(error))) throw error;
    }
  }
}
