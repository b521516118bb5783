import { BreakerTransport } from "./breaker.ts";
import { Kube } from "./client.ts";
import { contextOf, type KubeContext, parseKubeconfig } from "./config/kubeconfig.ts";
import { connectionFrom } from "./connection.ts";
import { OplessError } from "./errors.ts";
import { describe, type Kind, type KubeObject } from "./object.ts";
import { fieldEquals } from "./selector.ts";

/** Another cluster, named by the object in this one that says how to reach it. */
export interface ClusterRef {
  /** A Secret (the default) with the key `kubeconfig` or `value`, or kubefed's KubeFedCluster. */
  kind?: "Secret" | "KubeFedCluster";
  name: string;
  namespace?: string;
}

type Secret = KubeObject & { data?: Record<string, string> };
type Member = KubeObject & {
  spec: {
    apiEndpoint: string;
    secretRef: { name: string };
    caBundle?: string;
    proxyURL?: string;
    disabledTLSValidations?: string[];
  };
};

export const secretKind: Kind<Secret> = {
  group: "",
  version: "v1",
  kind: "Secret",
  plural: "secrets",
  namespaced: true,
};

const memberKind: Kind<Member> = {
  group: "core.kubefed.io",
  version: "v1beta1",
  kind: "KubeFedCluster",
  plural: "kubefedclusters",
  namespaced: true,
};

/** Holds a reference and never an address: ids are stored where a primary's editors can change them. */
export const clusterId = ({ kind = "Secret", namespace, name }: ClusterRef): string =>
  `${kind}:${namespace}:${name}`;

export function parseClusterId(id: string): Required<ClusterRef> | undefined {
  const [, kind, namespace = "", name = ""] = /^(Secret|KubeFedCluster):([^:/]+):([^:/]+)$/.exec(id) ?? [];
  return kind ? { kind: kind as "Secret", namespace, name } : undefined;
}

/** The object that names the cluster is gone, so nothing there can be reached or cleaned up. */
export class ClusterGoneError extends OplessError {
  override name = "ClusterGoneError";
}

/** What says how to reach the cluster is incomplete or not allowed. */
export class ClusterConfigError extends OplessError {
  override name = "ClusterConfigError";
}

const credentialsLifeMs = 5000;
/** A cluster that is down may be about to be removed or given another address. */
const lifeWhileDownMs = 200;
const remoteSilenceMs = 35_000;

/** Clients for the home cluster and for others, whose credentials are read again every few seconds. */
export class Clusters {
  readonly home: Kube;
  readonly #lookups = new Map<string, { kube: Promise<Kube>; at: number }>();
  readonly #clients = new Map<string, { kube: Kube; source: string }>();

  constructor(home: Kube) {
    this.home = home;
  }

  /** The same client is returned for as long as the credentials stay the same. */
  get(id: string | undefined): Kube | Promise<Kube> {
    if (id === undefined) return this.home;
    const cached = this.#lookups.get(id);
    const down = (this.#clients.get(id)?.kube.transport as BreakerTransport | undefined)?.outage;
    if (cached && Date.now() - cached.at < (down ? lifeWhileDownMs : credentialsLifeMs)) return cached.kube;
    const kube = this.#connect(id);
    this.#lookups.set(id, { kube, at: Date.now() });
    kube.catch(() => this.#lookups.delete(id));
    return kube;
  }

  /** Has the next `get` read the credentials again, and so find out if they have been taken away. */
  forget(id: string): void {
    this.#lookups.delete(id);
  }

  /** Closes the clients of the other clusters. */
  close(): void {
    for (const { kube } of this.#clients.values()) kube.close();
  }

  async #connect(id: string): Promise<Kube> {
    const ref = parseClusterId(id);
    if (!ref) throw new ClusterGoneError(`"${id}" does not name a cluster.`);
    const title = describe(ref, ref);
    const member = ref.kind === "KubeFedCluster" ? await this.#find(memberKind, ref) : undefined;
    const secretRef = { namespace: ref.namespace, name: member?.spec.secretRef.name ?? ref.name };
    const secret = member || ref.kind === "Secret" ? await this.#find(secretKind, secretRef) : undefined;
    if (!secret) {
      throw member
        ? new ClusterConfigError(`${title} needs ${describe(secretKind, secretRef)}. Join the cluster again.`)
        : new ClusterGoneError(`${title}, which holds a cluster's credentials, does not exist. Create it.`);
    }
    const source = JSON.stringify([member?.spec, secret.data]);
    const context = member ? memberContext(member, secret) : await embeddedContext(secret, title);
    const connection = await connectionFrom(() => context).catch((cause) => {
      throw new ClusterConfigError(`The address in ${title} is not a URL. Correct it.`, { cause });
    });
    // Another lookup may have ended meanwhile, and two clients would not share what they know of an outage.
    const known = this.#clients.get(id);
    if (known?.source === source) return known.kube;
    const kube = new Kube(connection, { silenceMs: remoteSilenceMs }, BreakerTransport);
    this.#clients.set(id, { kube, source });
    return kube;
  }

  /** Lists, because the watcher has no `get` permission. */
  async #find<T extends KubeObject>(kind: Kind<T>, { name, namespace }: ClusterRef): Promise<T | undefined> {
    return (await this.home.list(kind, { namespace, fieldSelector: fieldEquals("metadata.name", name) }))[0];
  }
}

const decode = (base64 = "") => Buffer.from(base64, "base64").toString();

function memberContext({ spec }: Member, { data }: Secret): KubeContext {
  return {
    cluster: {
      server: spec.apiEndpoint.includes("://") ? spec.apiEndpoint : `https://${spec.apiEndpoint}`,
      "certificate-authority-data": spec.caBundle,
      "proxy-url": spec.proxyURL,
      "insecure-skip-tls-verify": spec.disabledTLSValidations?.includes("*"),
    },
    user: { token: decode(data?.token) },
  };
}

/** Settings that run no command and read no file. */
const selfContained = new Set([
  "server",
  "certificate-authority-data",
  "insecure-skip-tls-verify",
  "tls-server-name",
  "proxy-url",
  "disable-compression",
  "extensions",
  "token",
  "client-certificate-data",
  "client-key-data",
  "username",
  "password",
  "as",
  "as-uid",
  "as-groups",
  "as-user-extra",
]);

async function embeddedContext({ data }: Secret, title: string): Promise<KubeContext> {
  const context = await parseKubeconfig(decode(data?.kubeconfig ?? data?.value))
    .then((config) => contextOf([config]))
    .catch(() => {
      throw new ClusterConfigError(`${title} has no valid kubeconfig. Put one under its key "kubeconfig".`);
    });
  const unsafe = Object.keys({ ...context.cluster, ...context.user }).find((key) => !selfContained.has(key));
  if (!unsafe) return context;
  throw new ClusterConfigError(
    `The kubeconfig in ${title} sets "${unsafe}". Whoever can write that Secret must not reach ` +
      `the operator's files or run commands in it, so embed a token or a certificate instead.`,
  );
}
