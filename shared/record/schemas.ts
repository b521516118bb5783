import * as z from "zod/mini";

// The parts that the stored formats share.

export const text = z.optional(z.string());
export const number = z.optional(z.number());
export const texts = z.optional(z.array(z.string()));
export const flag = z.optional(z.boolean());

export const selectorSchema = z.array(z.object({ key: z.string(), operator: z.string(), values: texts }));

export const kindSchema = z.object({
  group: z.string(),
  version: z.string(),
  kind: z.string(),
  plural: z.string(),
  namespaced: z.boolean(),
});
