import http, { type Agent, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { type Identity, identityOf } from "./config/identity.ts";
import {
  type ClusterEntry,
  type ClusterOptions,
  findContext,
  type KubeContext,
} from "./config/kubeconfig.ts";
import { proxyFor } from "./config/proxy.ts";
import { messageOf, OplessError } from "./errors.ts";

export type { ClusterOptions };

export interface Credentials {
  agent: Agent;
  headers: OutgoingHttpHeaders;
}

/** How to reach one API server. */
export interface Connection {
  server: string;
  /** The namespace of the current context, or of the pod. */
  namespace: string;
  /** The kubeconfig's entry for it. */
  cluster?: ClusterEntry;
  /** Called every few seconds while in use, and with `refused` after a 401. */
  credentials(refused: boolean): Promise<Credentials>;
}

export const kubeconfigConnection = ({ kubeconfig, context }: ClusterOptions): Promise<Connection> =>
  connectionFrom((chosen = context) => findContext({ kubeconfig, context: chosen }));

function serverOf({ server: written }: ClusterEntry): string {
  const server = written.includes("://") ? written : `http://${written}`;
  if (/^https?:/i.test(server) && URL.canParse(server)) return server.replace(/\/$/, "");
  throw new OplessError(`The cluster's address, ${server}, is not an HTTP or HTTPS URL. Correct it.`);
}

async function proxyAgent(server: URL, proxy: string): Promise<Agent> {
  const config = new (await import("./client-node.ts")).KubeConfig();
  // kubectl lets a SOCKS proxy look the name up, which this library calls socks5h.
  const proxyUrl = proxy.replace(/^socks5:/, "socks5h:");
  config.loadFromClusterAndUser(
    { name: "", server: server.href, proxyUrl, skipTLSVerify: false },
    { name: "" },
  );
  const options: https.RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  return options.agent as Agent;
}

async function agentFor(server: URL, cluster: ClusterEntry, { ca, cert, key }: Identity): Promise<Agent> {
  const proxy = cluster["proxy-url"] || proxyFor(server);
  const agent = proxy
    ? await proxyAgent(server, proxy)
    : new (server.protocol === "http:" ? http : https).Agent();
  Object.assign((agent as https.Agent).options, {
    ca,
    cert,
    key,
    keepAlive: true,
    rejectUnauthorized: !cluster["insecure-skip-tls-verify"],
    // kubectl trusts any certificate that it is given as an authority, and not only a root.
    allowPartialTrustChain: true,
    ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
  });
  // An agent names a pool after its certificates, several times per request. This one has a single pool.
  return Object.assign(agent, { keepAlive: true, getName: () => "api-server" });
}

/**
 * Connects with the context that `load` returns. After a 401 it is called again, for rotated tokens, with the
 * name of the first context: the current one may by then be another cluster's.
 */
export async function connectionFrom(
  load: (name?: string) => KubeContext | Promise<KubeContext>,
): Promise<Connection> {
  const context = await load();
  const { cluster } = context;
  const server = serverOf(cluster);
  const url = new URL(server);
  // kubectl sends no credentials over plain HTTP. Here, turning the checks of TLS off allows it.
  const anonymous = url.protocol === "http:" && !cluster["insecure-skip-tls-verify"];
  const identityIn = (loaded: KubeContext) => identityOf(anonymous ? { ...loaded, user: {} } : loaded);
  let identify = identityIn(context);
  let pool: { agent: Agent; certificates: string } | undefined;

  async function credentials(): Promise<Credentials> {
    const identity = await identify();
    const certificates = `${identity.cert}${identity.ca}`;
    if (pool?.certificates !== certificates)
      pool = { agent: await agentFor(url, cluster, identity), certificates };
    return { agent: pool.agent, headers: identity.headers };
  }

  return {
    server,
    cluster,
    namespace: context.namespace || "default",
    async credentials(refused) {
      if (refused) identify = identityIn(await load(context.name));
      return credentials().catch((cause: unknown) => {
        throw new OplessError(
          `Cannot get credentials for ${server}: ${messageOf(cause).trim()}. ` +
            `Check the files and the command that the kubeconfig names.`,
          { cause },
        );
      });
    },
  };
}
