import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { CustomKind } from "../../shared/api/kind.ts";
import { registeredWebhooks, registerWebhook } from "../../shared/crd/register.ts";
import type { WebhookClientConfig } from "../../shared/kube/crd.ts";
import type { Kube } from "../../shared/kube/client.ts";
import { messageOf, OplessError } from "../../shared/kube/errors.ts";
import type { Logger } from "../../shared/telemetry/log.ts";
import { webhookApp } from "./app.ts";
import { createCertificate, sharedCertificate } from "./certificate.ts";

export interface WebhookServerOptions {
  kinds: readonly CustomKind[];
  kube: Kube;
  log: Logger;
  /** How the API server reaches this process. The default, for a local control plane, is loopback. */
  address?: Pick<WebhookClientConfig, "url" | "service">;
  /** The default is any free port on loopback, else the URL's port, else 9443. */
  port?: number;
}

export interface WebhookServer {
  port: number;
  /** Lets the reviews under way finish. The registration stays, as another replica may be answering. */
  close(): Promise<void>;
}

const hostOf = (url: string): string => new URL(url).hostname.replace(/^\[|\]$/g, "");
const isLoopback = (url: string | undefined): boolean =>
  url !== undefined && /^(127(\.\d+){3}|localhost|::1)$/.test(hostOf(url));

/** Where the API server calls these kinds' webhook, if that is not on its own machine. */
export async function webhookElsewhere(
  kube: Kube,
  kinds: readonly CustomKind[],
): Promise<string | undefined> {
  const other = (await registeredWebhooks(kube, kinds)).find(({ url }) => !isLoopback(url));
  return other && (other.url ?? `the Service ${other.service?.namespace}/${other.service?.name}`);
}

/** Running an operator on a laptop must not divert the reviews of a cluster that has its own. */
async function checkLocal({ kube, kinds }: WebhookServerOptions): Promise<void> {
  const remedy = "Say how it reaches this process, with --webhook-url or --webhook-service.";
  if (!isLoopback(kube.server)) {
    throw new OplessError(`This operator has a webhook, and the API server is on another machine. ${remedy}`);
  }
  const place = await webhookElsewhere(kube, kinds);
  if (place)
    throw new OplessError(`The API server already calls this operator's webhook at ${place}. ${remedy}`);
}

function certificateFor({ kube, kinds, address: { url, service } = {} }: WebhookServerOptions) {
  if (service) {
    const { name, namespace } = service;
    return sharedCertificate(kube, { name: `${name}-tls`, namespace }, `${name}.${namespace}.svc`);
  }
  if (!url || isLoopback(url)) return createCertificate(url ? hostOf(url) : "127.0.0.1");
  return sharedCertificate(
    kube,
    { name: `${kinds[0]?.group}-webhook-tls`, namespace: kube.namespace },
    hostOf(url),
  );
}

/** Serves the webhook over HTTPS, and only then points the API server at it, with its certificate. */
export async function startWebhook(options: WebhookServerOptions): Promise<WebhookServer> {
  const { kinds, kube, log, address } = options;
  if (!address) await checkLocal(options);
  const { cert, key, trusted } = await certificateFor(options);
  const app = webhookApp({ kinds, log, kube: () => kube });
  const server = createServer({ cert, key }, getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  // Longer than the API server keeps a connection, or it could send on one that is closing.
  server.keepAliveTimeout = 120_000;
  const wanted = options.port ?? (address ? Number(address.url && new URL(address.url).port) || 9443 : 0);
  const local = address ? (isLoopback(address.url) ? hostOf(address.url!) : undefined) : "127.0.0.1";
  await once(server.listen(wanted, local), "listening").catch((cause: unknown) => {
    throw new OplessError(
      `The webhook cannot listen on port ${wanted}: ${messageOf(cause)}. Choose another.`,
      { cause },
    );
  });
  const { port } = server.address() as AddressInfo;
  const close = async () => {
    const idle = setInterval(() => server.closeIdleConnections(), 50);
    await new Promise((closed) => server.close(closed));
    clearInterval(idle);
  };
  try {
    await registerWebhook(kube, kinds, {
      ...(address ?? { url: `https://127.0.0.1:${port}` }),
      caBundle: btoa(trusted),
    });
  } catch (error) {
    await close();
    throw error;
  }
  return { port, close };
}
