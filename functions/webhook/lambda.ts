import { handle } from "hono/aws-lambda";
import { webhookApp, type WebhookOptions } from "./app.ts";

/** The webhook as a handler for a Lambda function URL, whose public certificate needs no `caBundle`. */
export const webhookLambda = (options: WebhookOptions, secret: string): ReturnType<typeof handle> =>
  handle(webhookApp(options, () => [secret]));
