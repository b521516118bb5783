// Lambda's side of things, on loopback: an SQS event source mapping, and a Runtime API for where only Node is
// at hand. emulator.ts has AWS's own.
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { DeleteMessageCommand, ReceiveMessageCommand } from "@aws-sdk/client-sqs";
import { lastWords } from "../../infra/local/child.ts";
import { listen } from "../../shared/telemetry/health.ts";
import { startProcess } from "./process.ts";
import type { Sqs } from "./sqs.ts";

export interface FunctionOptions {
  /** The deployment package's folder, and the handler in it, such as `lambda/handler.reconcile`. */
  root: string;
  handler: string;
  env: NodeJS.ProcessEnv;
  /** The program and script of the runtime client. The default is a minimal one. */
  runtime?: { node: string; client: string };
}

const minimal = {
  node: process.execPath,
  client: fileURLToPath(new URL("lambda-runtime.mjs", import.meta.url)),
};

/** One execution environment: a process that takes one invocation at a time. */
export async function startFunction({ root, handler, env, runtime = minimal }: FunctionOptions) {
  const waiting: { id: string; event: unknown; timeoutMs: number }[] = [];
  const news = new EventEmitter();
  const server = createServer(async (request, response) => {
    const [id = "", outcome] = request.url?.split("/").slice(4) ?? [];
    if (id !== "next") {
      news.emit(id, outcome, await json(request));
      return response.writeHead(202).end("{}");
    }
    if (waiting.length === 0) await once(news, "invoked");
    const next = waiting.shift() as (typeof waiting)[number];
    const headers = {
      "content-type": "application/json",
      "lambda-runtime-aws-request-id": next.id,
      "lambda-runtime-deadline-ms": Date.now() + next.timeoutMs,
      "lambda-runtime-invoked-function-arn": "arn:aws:lambda:us-east-1:000000000000:function:test",
    };
    return response.writeHead(200, headers).end(JSON.stringify(next.event));
  }).unref();
  const child = startProcess(runtime.node, [runtime.client, handler], {
    cwd: root,
    env: {
      AWS_LAMBDA_RUNTIME_API: `127.0.0.1:${await listen(server, "127.0.0.1", 0)}`,
      LAMBDA_TASK_ROOT: root,
      _HANDLER: handler,
      AWS_LAMBDA_FUNCTION_NAME: "test",
      AWS_LAMBDA_FUNCTION_VERSION: "$LATEST",
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: "128",
      AWS_LAMBDA_LOG_GROUP_NAME: "test",
      AWS_LAMBDA_LOG_STREAM_NAME: "test",
      ...env,
    },
  });
  return {
    process: child,
    /** Returns the function's result, or throws its error. */
    async invoke<T>(event: unknown, timeoutMs = 80_000): Promise<T> {
      const id = randomUUID();
      waiting.push({ id, event, timeoutMs });
      news.emit("invoked");
      const died = child.exited.then(() => ["error", { errorMessage: `It ended:\n${lastWords(child)}` }]);
      const [outcome, body] = await Promise.race([once(news, id), died]);
      if (outcome === "error") throw new Error(body.errorMessage);
      return body;
    },
    async stop(): Promise<void> {
      await child.stop("SIGKILL");
      server.close().closeAllConnections();
    },
  };
}

export interface BatchResponse {
  batchItemFailures: { itemIdentifier: string }[];
}

/** One receive, as the event that Lambda makes of it. */
export async function receiveBatch({ client }: Sqs, QueueUrl: string, WaitTimeSeconds = 1) {
  const { Messages = [] } = await client.send(
    new ReceiveMessageCommand({
      QueueUrl,
      WaitTimeSeconds,
      MaxNumberOfMessages: 10,
      VisibilityTimeout: 480,
      MessageSystemAttributeNames: ["All"],
    }),
  );
  const Records = Messages.map(({ MessageId = "", ReceiptHandle = "", Body = "", Attributes = {} }) => ({
    messageId: MessageId,
    receiptHandle: ReceiptHandle,
    body: Body,
    attributes: Attributes,
    eventSource: "aws:sqs",
  }));
  return { Records };
}

/** Feeds a queue's batches to a function, and deletes what it does not report as failed. Returns how to stop. */
export function mapQueue(
  sqs: Sqs,
  QueueUrl: string,
  invoke: (event: Awaited<ReturnType<typeof receiveBatch>>) => Promise<BatchResponse>,
): () => Promise<void> {
  let stopped = false;
  const polling = (async () => {
    while (!stopped) {
      const event = await receiveBatch(sqs, QueueUrl);
      if (event.Records.length === 0) continue;
      const failed = (await invoke(event)).batchItemFailures.map(({ itemIdentifier }) => itemIdentifier);
      for (const { messageId, receiptHandle: ReceiptHandle } of event.Records) {
        if (!failed.includes(messageId))
          await sqs.client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
      }
    }
  })();
  return () => {
    stopped = true;
    return polling;
  };
}
