import type { Kube } from "./client.ts";
import { contextOf, type KubeContext, parseKubeconfig } from "./config/kubeconfig.ts";
import { OplessError } from "./errors.ts";
import { describe, type Kind, type KindInfo, type KubeObject, type Ref } from "./object.ts";
import { valueAt } from "./paths.ts";
import { fieldEquals } from "./selector.ts";

/**
 * A kind whose objects each say how to reach a cluster. It is plain data, because the watcher runs no
 * operator code. Each text is the path of a field in such an object, such as `spec.secretRef.name`.
 */
export interface ClusterSource {
  kind: KindInfo;
  /** The name of a Secret in the same namespace. It holds a kubeconfig, or with `server` the key `token`. */
  secret: string;
  /** The API server's address. The three settings below apply only with it. */
  server?: string;
  /** The certificate authority, as PEM in base64. */
  certificateAuthority?: string;
  proxyUrl?: string;
  /** The server's certificate is not checked if this field is `value`, or is a list that holds it. */
  insecure?: { path: string; value: string | boolean };
}

/** The object that names the cluster is gone, so nothing there can be reached or cleaned up. */
export class ClusterGoneError extends OplessError {
  override name = "ClusterGoneError";
}

/** What says how to reach the cluster is incomplete or not allowed. */
export class ClusterConfigError extends OplessError {
  override name = "ClusterConfigError";
}

type Secret = KubeObject & { data?: Record<string, string> };

export const secretKind: Kind<Secret> = {
  group: "",
  version: "v1",
  kind: "Secret",
  plural: "secrets",
  namespaced: true,
};

/** Lists, because the watcher has no `get` permission. */
async function find<T extends KubeObject>(
  home: Kube,
  kind: Kind<T>,
  { name, namespace }: Ref,
): Promise<T | undefined> {
  return (await home.list(kind, { namespace, fieldSelector: fieldEquals("metadata.name", name) }))[0];
}

/** Reads how to reach a cluster from the object of that name: one of the source's kind, or else a Secret. */
export async function readContext(
  home: Kube,
  source: ClusterSource | undefined,
  ref: Ref,
): Promise<KubeContext> {
  const kind = source?.kind ?? secretKind;
  const title = describe(kind, ref);
  const object = await find(home, kind, ref);
  if (!object)
    throw new ClusterGoneError(`${title}, which holds a cluster's credentials, does not exist. Create it.`);
  if (!source) return embeddedContext(object, title);

  const optional = (path: string | undefined) => {
    const value = path && valueAt(object, path);
    return typeof value === "string" && value ? value : undefined;
  };
  const required = (path: string) => {
    const value = optional(path);
    if (!value) throw new ClusterConfigError(`${title} has no ${path}. Set it.`);
    return value;
  };
  const secretRef = { namespace: ref.namespace, name: required(source.secret) };
  const secretTitle = describe(secretKind, secretRef);
  const secret = await find(home, secretKind, secretRef);
  if (!secret) throw new ClusterConfigError(`${title} needs ${secretTitle}. Create it.`);
  if (!source.server) return embeddedContext(secret, secretTitle);
  const server = required(source.server);
  const { insecure } = source;
  return {
    cluster: {
      server: server.includes("://") ? server : `https://${server}`,
      "certificate-authority-data": optional(source.certificateAuthority),
      "proxy-url": optional(source.proxyUrl),
      "insecure-skip-tls-verify":
        insecure && [valueAt(object, insecure.path)].flat().includes(insecure.value),
    },
    user: { token: decode(secret.data?.token) },
  };
}

const decode = (base64 = "") => Buffer.from(base64, "base64").toString();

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
