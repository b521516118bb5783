import { existsSync, readFileSync } from "node:fs";
import type { Agent, OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { KubeConfig } from "./client-node.ts";
import { messageOf, OplessError } from "./errors.ts";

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
  cluster?: KubeConfig["clusters"][number];
  /** Called every few seconds while in use, and with `refused` after a 401. */
  credentials(refused: boolean): Promise<Credentials>;
}

/** Chooses a cluster as kubectl does. */
export interface ClusterOptions {
  /** A kubeconfig file. The default is `$KUBECONFIG`, then `~/.kube/config`, then the pod's account. */
  kubeconfig?: string;
  context?: string;
}

export function kubeconfigConnection({ kubeconfig, context }: ClusterOptions): Promise<Connection> {
  const files = kubeconfig
    ? [kubeconfig]
    : (process.env.KUBECONFIG ?? "").split(delimiter).filter(existsSync);
  return connectionFrom(async (config) => {
    try {
      if (files.length > 0) loadFiles(config, files);
      else config.loadFromDefault();
    } catch (cause) {
      throw new OplessError(
        `Cannot read the kubeconfig: ${messageOf(cause).split("\n")[0]}. Name a valid file with --kubeconfig.`,
        { cause },
      );
    }
    if (context) config.setCurrentContext(context);
    const user = config.getCurrentUser();
    if (user && !user.token && !user.exec && !user.authProvider && !user.certData && !user.certFile) {
      const tokenFile = await tokenFileOf(user.name, files);
      if (tokenFile) Object.assign(user, { authProvider: { name: "tokenFile", config: { tokenFile } } });
    }
  });
}

/** As in kubectl, the first file to set a value wins. client-node would use the last file's context. */
function loadFiles(config: KubeConfig, files: string[]): void {
  for (const file of files) {
    const { clusters, users, contexts, currentContext } = config;
    config.loadFromFile(file);
    config.clusters.unshift(...clusters);
    config.users.unshift(...users);
    config.contexts.unshift(...contexts);
    config.currentContext = currentContext || config.currentContext;
  }
}

/** client-node skips a kubeconfig's `tokenFile`, and would go on without credentials. */
async function tokenFileOf(userName: string, files: string[]): Promise<string | undefined> {
  const { parse } = await import("yaml");
  for (const path of files.length > 0 ? files : [join(homedir(), ".kube", "config")].filter(existsSync)) {
    const users = parse(readFileSync(path, "utf8"))?.users as
      { name: string; user?: { tokenFile?: string } }[] | undefined;
    const tokenFile = users?.find(({ name }) => name === userName)?.user?.tokenFile;
    if (tokenFile) return resolve(dirname(path), tokenFile);
  }
  return undefined;
}

/** Connects with the kubeconfig that `load` fills in. It runs again after a 401, for rotated tokens. */
export async function connectionFrom(load: (config: KubeConfig) => unknown): Promise<Connection> {
  const { KubeConfig } = await import("./client-node.ts");
  const read = async () => {
    const loaded = new KubeConfig();
    await load(loaded);
    return loaded;
  };
  let config = await read();
  const context = config.getContextObject(config.getCurrentContext());
  const cluster = config.getCurrentCluster();
  if (!context || !cluster) {
    const names = config.getContexts().map(({ name }) => name);
    throw new OplessError(
      `The kubeconfig has no usable context "${config.getCurrentContext() ?? ""}". ` +
        `Choose one with --context (it has: ${names.join(", ") || "none"}).`,
    );
  }
  if (cluster.server.startsWith("http:") && !cluster.skipTLSVerify) {
    throw new OplessError(
      `No cluster is configured, or its address (${cluster.server}) is plain HTTP. ` +
        `Name one with --kubeconfig or $KUBECONFIG; plain HTTP needs insecure-skip-tls-verify.`,
    );
  }

  let pool: { agent: Agent; identity: string } | undefined;
  return {
    server: cluster.server,
    cluster,
    namespace: context.namespace ?? "default",
    async credentials(refused) {
      if (refused) config = await read();
      const options: RequestOptions = {};
      await config.applyToHTTPSOptions(options).catch((cause: unknown) => {
        throw new OplessError(
          `Cannot get credentials for ${cluster.server}: ${messageOf(cause).trim()}. ` +
            `Check the files and the command that the kubeconfig names.`,
          { cause },
        );
      });
      // client-node makes a new agent each time. Keep one until the certificates change.
      const identity = `${options.cert}${options.ca}`;
      if (pool?.identity !== identity) {
        const agent = options.agent as Agent & { options: object };
        // An agent names a pool after its certificates, several times per request. This one has a single pool.
        Object.assign(agent, { keepAlive: true, getName: () => "api-server" });
        Object.assign(agent.options, { keepAlive: true });
        pool = { agent, identity };
      }
      const headers = { ...options.headers } as OutgoingHttpHeaders;
      // A token file may end in a line break, which no header can hold.
      if (typeof headers.Authorization === "string") headers.Authorization = headers.Authorization.trim();
      if (options.auth) headers.authorization = `Basic ${Buffer.from(options.auth).toString("base64")}`;
      return { agent: pool.agent, headers };
    },
  };
}
