import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";

/** An HTTP proxy and a SOCKS5 proxy on loopback. Whatever is asked for, both lead to one loopback port. */
export async function startTunnels(port: number) {
  /** The hosts that were asked for, each after its proxy's credentials if there were any. */
  const asked: string[] = [];
  const sockets = new Set<Duplex>();
  const join = (client: Duplex) => pipeline(client, connect(port, "127.0.0.1"), client, () => {});

  const http = createHttpServer().on("connect", ({ url, headers }, client) => {
    const login = headers["proxy-authorization"]?.replace("Basic ", "");
    asked.push(`${login ? `${atob(login)}@` : ""}${url?.replace(/:\d+$/, "")}`);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    join(client);
  });
  const socks = createServer((client: Socket) => {
    client.once("data", () => {
      client.write(Buffer.from([5, 0]));
      client.once("data", (request) => {
        asked.push(request.subarray(5, -2).toString());
        client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        join(client);
      });
    });
  });
  const listen = async (server: Server) => {
    server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `127.0.0.1:${(server.address() as AddressInfo).port}`;
  };
  return {
    asked,
    http: await listen(http),
    socks: await listen(socks),
    close() {
      for (const server of [http, socks]) server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
