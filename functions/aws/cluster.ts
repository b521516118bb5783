import { Agent } from "node:https";
import aws4 from "aws4";
import { contextOf, parseKubeconfig } from "../../shared/kube/config/kubeconfig.ts";
import { type Connection, connectionFrom, kubeconfigConnection } from "../../shared/kube/connection.ts";
import { OplessError } from "../../shared/kube/errors.ts";
import { awsHost, awsRegion, callAws } from "./signed.ts";

/** A token is good for 15 minutes from when it is signed. */
function eksToken(cluster: string): string {
  const region = awsRegion();
  const host = awsHost("sts", region);
  const { path } = aws4.sign({
    service: "sts",
    region,
    host,
    path: "/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60",
    headers: { "x-k8s-aws-id": cluster },
    signQuery: true,
  });
  return `k8s-aws-v1.${Buffer.from(`https://${host}${path}`).toString("base64url")}`;
}

/** The API server asks STS about each token that it has not seen, so one is kept for a while. */
const tokenLifeMs = 10 * 60_000;

async function eksConnection(name: string): Promise<Connection> {
  const { cluster } = await callAws<{
    cluster: { endpoint?: string; certificateAuthority?: { data?: string } };
  }>({
    service: "eks",
    purpose: `describe the EKS cluster ${name}`,
    path: `/clusters/${encodeURIComponent(name)}`,
  });
  const authority = cluster.certificateAuthority?.data;
  if (!cluster.endpoint || !authority) {
    throw new OplessError(`The EKS cluster ${name} has no endpoint yet. Wait until it is active.`);
  }
  const agent = new Agent({ keepAlive: true, ca: Buffer.from(authority, "base64") });
  let [token, signedAt] = ["", 0];
  return {
    server: cluster.endpoint,
    namespace: "default",
    async credentials(refused) {
      if (refused || Date.now() - signedAt > tokenLifeMs) [token, signedAt] = [eksToken(name), Date.now()];
      return { agent, headers: { authorization: `Bearer ${token}` } };
    },
  };
}

/** The secret is read again after a 401, so a rotated kubeconfig is picked up. */
const secretConnection = (id: string) =>
  connectionFrom(async () => {
    const { SecretString, SecretBinary = "" } = await callAws<Record<string, string | undefined>>({
      service: "secretsmanager",
      // Secrets Manager does not redirect to the region of an ARN.
      region: id.startsWith("arn:") ? id.split(":")[3] : undefined,
      purpose: `read the secret ${id}`,
      path: "/",
      headers: {
        "content-type": "application/x-amz-json-1.1",
        "x-amz-target": "secretsmanager.GetSecretValue",
      },
      body: JSON.stringify({ SecretId: id }),
    });
    try {
      return contextOf([
        await parseKubeconfig(SecretString ?? Buffer.from(SecretBinary, "base64").toString()),
      ]);
    } catch (cause) {
      throw new OplessError(`The secret ${id} is not a kubeconfig. Store the whole file as its value.`, {
        cause,
      });
    }
  });

/** The cluster that the function's environment names. */
export async function lambdaConnection(): Promise<Connection> {
  const { OPLESS_EKS_CLUSTER, OPLESS_KUBECONFIG_SECRET, KUBECONFIG } = process.env;
  if (OPLESS_EKS_CLUSTER) return eksConnection(OPLESS_EKS_CLUSTER);
  if (OPLESS_KUBECONFIG_SECRET) return secretConnection(OPLESS_KUBECONFIG_SECRET);
  if (KUBECONFIG) return kubeconfigConnection({});
  throw new OplessError("No cluster is named. Set OPLESS_EKS_CLUSTER or OPLESS_KUBECONFIG_SECRET.");
}
