import type { Server } from "node:http";

/**
 * A request's body, or nothing if it is over the limit. Hono's `bodyLimit` fails on a chunked body unless
 * its Node adapter may replace the global `Request`, which the operator's own code would then get too.
 */
export async function textUpTo(request: Request, maxBytes: number): Promise<string | undefined> {
  const declared = request.headers.get("content-length");
  if (declared) return Number(declared) > maxBytes ? undefined : request.text();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  // Cancelling would close the connection before the refusal is sent.
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    bytes += chunk.length;
    if (bytes > maxBytes) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

/** Longer than a Go client keeps a connection, or it could send on one that is closing. */
export const keepAliveTimeout = 120_000;

/** Stops listening, and closes each connection as soon as it has no request under way. */
export async function closeServer(server: Server): Promise<void> {
  const idle = setInterval(() => server.closeIdleConnections(), 20);
  await new Promise((closed) => server.close(closed));
  clearInterval(idle);
}
