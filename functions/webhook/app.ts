import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import * as z from "zod";
import { messageOf } from "../../shared/kube/errors.ts";
import { type JsonMap, parseJson, toJson } from "../../shared/kube/json.ts";
import {
  admissionRequest,
  conversionRequest,
  reviewAdmission,
  reviewConversion,
  type WebhookOptions,
} from "./reviews.ts";

export type { WebhookOptions };

/** One ConversionReview can hold a whole page of a list. */
const maxMebibytes = 64;

/** Conversion at `/convert`, and the admission hooks at `/default` and `/validate`. */
export function webhookApp(options: WebhookOptions): Hono {
  const app = new Hono();
  app.get("/healthz", (c) => c.text("ok"));
  app.use(
    bodyLimit({
      maxSize: maxMebibytes * 2 ** 20,
      onError: (c) => c.text(`A review may take ${maxMebibytes} MiB at most.`, 413),
    }),
  );

  function route<T extends { uid: string }>(
    path: string,
    shape: z.ZodType<T>,
    answer: (request: T) => JsonMap | Promise<JsonMap>,
  ) {
    const review = z.object({ apiVersion: z.string(), kind: z.string(), request: shape });
    app.post(path, async (c) => {
      let body: z.output<typeof review>;
      try {
        body = review.parse(parseJson(await c.req.text()));
      } catch (error) {
        const reason = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
        return c.text(`This is not a review from the API server: ${reason.slice(0, 500)}`, 400);
      }
      const { request, ...envelope } = body;
      const response = { uid: request.uid, ...(await answer(request)) };
      return c.body(toJson({ ...envelope, response }), 200, { "content-type": "application/json" });
    });
  }

  route("/convert", conversionRequest, (request) => reviewConversion(options, request));
  for (const hook of ["default", "validate"] as const) {
    route(`/${hook}`, admissionRequest, (request) => reviewAdmission(options, hook, request));
  }
  return app;
}
