import { setTimeout as sleep } from "node:timers/promises";
import { ClusterRole, ClusterRoleBinding, Namespace, Secret, ServiceAccount } from "../kinds/index.ts";
import { type Body, collectionPath, Kube } from "../kube/client.ts";
import { authorityOf } from "../kube/config/identity.ts";
import type { Connection } from "../kube/connection.ts";
import { messageOf, OplessError } from "../kube/errors.ts";
import type { Kind, Ref } from "../kube/object.ts";
import { type Host, listInHost } from "./host.ts";
import { KubeFedCluster } from "./kinds.ts";

export interface Membership {
  name: string;
  /** Part of the service account's name, so that a cluster can be a member of several hosts. */
  hostName: string;
  connection(): Promise<Connection>;
  warn(message: string): void;
}

const accountAnnotation = "opless.dev/service-account";
const writing = { fieldManager: "opless", force: true };
const tokenPatienceMs = 2000;
const tokenLifeSeconds = 10 * 365 * 86_400;

/** What a join puts in the member, under kubefed's names. */
function accessObjects(account: Ref): [Kind, Body][] {
  const role = { name: `kubefed-controller-manager:${account.name}` };
  const annotations = { "kubernetes.io/service-account.name": account.name };
  const rules = [
    { apiGroups: ["*"], resources: ["*"], verbs: ["*"] },
    { nonResourceURLs: ["*"], verbs: ["get"] },
  ];
  const roleRef = { apiGroup: ClusterRole.group, kind: "ClusterRole", ...role };
  return [
    [ServiceAccount, { metadata: account }],
    [Secret, { metadata: { ...account, annotations }, type: "kubernetes.io/service-account-token" }],
    [ClusterRole, { metadata: role, rules }],
    [ClusterRoleBinding, { metadata: role, roleRef, subjects: [{ kind: "ServiceAccount", ...account }] }],
  ];
}

/** In base64. A Secret's token never expires, but only a cluster that runs the token controller fills it in. */
async function tokenOf(member: Kube, account: Ref, warn: Membership["warn"]): Promise<string> {
  for (const deadline = Date.now() + tokenPatienceMs; Date.now() < deadline; await sleep(100)) {
    const token = (await member.get(Secret, account))?.data?.token;
    if (token) return token;
  }
  const { status } = await member.transport.json<{ status: { token: string; expirationTimestamp: string } }>({
    method: "POST",
    path: `${collectionPath(ServiceAccount, account.namespace)}/${account.name}/token`,
    body: { spec: { expirationSeconds: tokenLifeSeconds } },
  });
  warn(
    `The member issued no lasting token. This one expires at ${status.expirationTimestamp}: join again before then.`,
  );
  return btoa(status.token);
}

const accountName = ({ name, hostName }: Membership) =>
  `${name}-${hostName.toLowerCase().replace(/[^a-z\d]+/g, "-")}`.slice(0, 200).replace(/-+$/, "");

/** Gives the host an account in a member, and registers the member. Joining again renews both. */
export async function join(
  host: Host,
  options: Membership & { secretName?: string; errorOnExisting?: boolean },
): Promise<string[]> {
  const { kube, namespace } = host;
  const { name } = options;
  if (!/^[a-z\d]([a-z\d.-]{0,61}[a-z\d])?$/.test(name)) {
    throw new OplessError(
      `"${name}" cannot name a cluster. Use up to 63 lower-case letters, digits, "-" and ".", and name its context with --cluster-context.`,
    );
  }
  const members = await listInHost(host, KubeFedCluster);
  const connection = await options.connection();
  const before = members.find(({ metadata }) => metadata.name === name);
  const twin = members.find((each) => each !== before && each.spec.apiEndpoint === connection.server);
  if (twin || (before && options.errorOnExisting)) {
    throw new OplessError(
      `${connection.server} has already joined, as ${twin?.metadata.name ?? name}. Unjoin that first.`,
    );
  }
  const secret = {
    namespace,
    name: options.secretName ?? before?.spec.secretRef.name ?? `${name}-credentials`,
  };
  const account = {
    namespace,
    name: before?.metadata.annotations?.[accountAnnotation] ?? accountName(options),
  };
  const existing = secret.name === before?.spec.secretRef.name ? undefined : await kube.get(Secret, secret);
  if (existing && existing.metadata.annotations?.[accountAnnotation] !== account.name) {
    throw new OplessError(
      `Secret ${namespace}/${secret.name} exists and is not this cluster's. Choose another --secret-name.`,
    );
  }
  const lines = [`kubefedcluster.core.kubefed.io/${name} ${before ? "configured" : "created"}`];
  const member = new Kube(connection, { silenceMs: 10_000 });
  try {
    const hasNamespace = await member.get(Namespace, { name: namespace });
    if (host.dryRun) return lines;
    if (!hasNamespace) await member.create(Namespace, { metadata: { name: namespace } });
    for (const [kind, object] of accessObjects(account)) await member.apply(kind, object, writing);
    const token = await tokenOf(member, account, options.warn);

    const { cluster } = connection;
    const spec = {
      apiEndpoint: connection.server,
      secretRef: { name: secret.name },
      caBundle: cluster && (await authorityOf(cluster))?.toString("base64"),
      proxyURL: cluster?.["proxy-url"],
      disabledTLSValidations: cluster?.["insecure-skip-tls-verify"] ? ["*"] : undefined,
    };
    const annotations = { [accountAnnotation]: account.name };
    await kube.apply(Secret, { metadata: { ...secret, annotations }, data: { token } }, writing);
    await kube.apply(KubeFedCluster, { metadata: { name, namespace, annotations }, spec }, writing);
    return lines;
  } finally {
    member.close();
  }
}

/** Forgets a member, whose copies stay. The host comes first, so a dead member holds nothing up. */
export async function unjoin(host: Host, options: Membership): Promise<string[]> {
  const { kube, namespace } = host;
  const members = await listInHost(host, KubeFedCluster);
  const cluster = members.find(({ metadata }) => metadata.name === options.name);
  if (!cluster) {
    const names = members.map(({ metadata }) => metadata.name).join(", ") || "none";
    throw new OplessError(`No cluster "${options.name}" has joined. The members are: ${names}.`);
  }
  const lines = [`kubefedcluster.core.kubefed.io/${options.name} deleted`];
  if (host.dryRun) return lines;
  const secret = { namespace, name: cluster.spec.secretRef.name };
  await kube.delete(KubeFedCluster, cluster.metadata);
  if (!members.some((each) => each !== cluster && each.spec.secretRef.name === secret.name))
    await kube.delete(Secret, secret);

  const account = {
    namespace,
    name: cluster.metadata.annotations?.[accountAnnotation] ?? accountName(options),
  };
  let member: Kube | undefined;
  try {
    member = new Kube(await options.connection(), { silenceMs: 5000 });
    for (const [kind, { metadata }] of accessObjects(account)) await member.delete(kind, metadata);
  } catch (error) {
    if (!(error instanceof OplessError)) throw error;
    options.warn(
      `ServiceAccount ${namespace}/${account.name} and its role stay in the member. ${messageOf(error)}`,
    );
  } finally {
    member?.close();
  }
  return lines;
}
