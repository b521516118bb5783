import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import type { Registry } from "prom-client";
import { messageOf, OplessError } from "../kube/errors.ts";

/** Starts listening, and returns the port. The host "*" is every address, of IPv4 and of IPv6. */
export async function listen(server: Server, host: string, port: number): Promise<number> {
  await once(server.listen(port, host === "*" ? undefined : host), "listening").catch((cause) => {
    throw new OplessError(`Cannot listen on ${host}:${port}: ${messageOf(cause)}. Choose another port.`, {
      cause,
    });
  });
  return (server.address() as AddressInfo).port;
}

/** `/metrics`, `/readyz`, and `/healthz`, which ignores problems because a restart would solve none of them. */
export function healthServer(registry: Registry, problems: () => string[]): Server {
  return createServer(async (request, response) => {
    const answer = (code: number, text: string, type = "text/plain; charset=utf-8") =>
      response.writeHead(code, { "content-type": type }).end(text);
    const path = request.url?.split("?")[0];
    if (path === "/metrics") return answer(200, await registry.metrics(), registry.contentType);
    if (path !== "/healthz" && path !== "/readyz") return answer(404, "Try /metrics, /healthz or /readyz.\n");
    const found = path === "/readyz" ? problems() : [];
    return answer(found.length > 0 ? 503 : 200, `${found.join("\n") || "ok"}\n`);
  });
}
