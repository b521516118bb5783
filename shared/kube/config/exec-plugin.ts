// client-node's runner sets no KUBERNETES_EXEC_INFO, hides prompts, and keeps no token without an expiry.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import type { ClusterEntry, ExecEntry } from "./kubeconfig.ts";

/** The `status` of an ExecCredential. Certificate and key are PEM. */
export interface PluginCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

function clusterInfo(cluster: ClusterEntry, authority: Buffer | undefined) {
  return {
    server: cluster.server,
    "tls-server-name": cluster["tls-server-name"],
    "insecure-skip-tls-verify": cluster["insecure-skip-tls-verify"] || undefined,
    "certificate-authority-data": authority?.toString("base64"),
    "proxy-url": cluster["proxy-url"],
    config:
      cluster.extensions?.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension ?? null,
  };
}

function credentialIn(output: string): PluginCredential | undefined {
  try {
    return (JSON.parse(output) as { status?: PluginCredential }).status;
  } catch {
    // The parser's message quotes the output, which is secret.
    return undefined;
  }
}

/** Runs a kubeconfig's credential plugin. It shares our stderr, on which it may ask the user to log in. */
export async function runPlugin(
  exec: ExecEntry,
  cluster: ClusterEntry,
  authority?: Buffer,
): Promise<PluginCredential> {
  const { apiVersion, command, interactiveMode, installHint } = exec;
  const interactive = interactiveMode !== "Never" && isatty(0);
  if (interactiveMode === "Always" && !interactive) throw new Error(`${command} needs a terminal`);
  const spec = {
    interactive,
    cluster: exec.provideClusterInfo ? clusterInfo(cluster, authority) : undefined,
  };
  const child = spawn(command, exec.args ?? [], {
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    env: {
      ...process.env,
      ...Object.fromEntries(exec.env?.map(({ name, value }) => [name, value]) ?? []),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion, spec }),
    },
  });
  const [[code, signal], output] = await Promise.all([once(child, "close"), text(child.stdout)]).catch(
    (cause: NodeJS.ErrnoException) => {
      if (cause.code !== "ENOENT") throw cause;
      throw new Error(
        `${command} was not found${installHint ? `. ${installHint.trim().replace(/\.$/, "")}` : ""}`,
        { cause },
      );
    },
  );
  if (code !== 0) throw new Error(`${command} ended with ${signal ?? `code ${code}`}`);
  const credential = credentialIn(output);
  if (credential?.token || credential?.clientCertificateData) return credential;
  throw new Error(`${command} printed no ExecCredential with a token or a certificate`);
}

/** One without an expiry is good until the server refuses it. */
export const hasExpired = ({ expirationTimestamp }: PluginCredential): boolean =>
  Date.parse(expirationTimestamp ?? "") <= Date.now();
