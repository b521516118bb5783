import { createHash, randomUUID, X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { generate } from "selfsigned";
import { Secret } from "../../shared/kinds/index.ts";
import type { Kube } from "../../shared/kube/client.ts";
import { hasCode, OplessError } from "../../shared/kube/errors.ts";
import { describe, type Ref } from "../../shared/kube/object.ts";

/** PEM texts. `trusted` is for the API server: `cert`, and the one that it replaced. */
export interface Certificate {
  cert: string;
  key: string;
  trusted: string;
  /** For the path of the webhook's address. It is known to whoever may read the key. */
  secret: string;
}

const day = 86_400_000;
const mark = "opless.dev/webhook-certificate";

/** A self-signed serving certificate, good for ten years. */
export async function createCertificate(host: string, now = Date.now()): Promise<Certificate> {
  const { cert, private: key } = await generate([{ name: "commonName", value: "opless webhook" }], {
    keyType: "ec",
    algorithm: "sha256",
    // The API server's clock may be behind ours.
    notBeforeDate: new Date(now - day),
    notAfterDate: new Date(now + 3650 * day),
    extensions: [
      { name: "extKeyUsage", serverAuth: true },
      { name: "subjectAltName", altNames: [isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }] },
    ],
  });
  return { cert: `${cert}\n`, key: `${key}\n`, trusted: `${cert}\n`, secret: randomUUID() };
}

/** A Secret's uid is random, and outlasts each renewal, whoever does it. */
const secretOf = ({ metadata }: Secret): string =>
  createHash("sha256").update(`${metadata.uid}`).digest("hex").slice(0, 32);

function isGoodFor(pem: string, host: string, days: number): boolean {
  const certificate = new X509Certificate(pem);
  const named = isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host);
  return Boolean(named) && Date.parse(certificate.validTo) > Date.now() + days * day;
}

/**
 * The certificate that all replicas share through a Secret. The first makes it, and one that finds it in its
 * last `days` renews it. A Secret that somebody else keeps, such as cert-manager, is used as it is.
 */
export async function sharedCertificate(
  kube: Kube,
  ref: Ref,
  host: string,
  days = 365,
): Promise<Certificate> {
  const secret = await kube.get(Secret, ref);
  const [cert, key, ca] = ["tls.crt", "tls.key", "ca.crt"].map((name) => atob(secret?.data?.[name] ?? ""));
  const ours = !secret || secret.metadata.labels?.[mark];
  if (secret && cert && key && (!ours || isGoodFor(cert, host, days))) {
    return { cert, key, trusted: ca || cert, secret: secretOf(secret) };
  }
  if (!ours) {
    throw new OplessError(
      `${describe(Secret, ref)} holds no tls.crt and tls.key. Delete it, or name another Service.`,
    );
  }
  const fresh = await createCertificate(host);
  // Replicas that started earlier still present the old certificate.
  const trusted = fresh.cert + cert;
  const body = {
    metadata: { ...secret?.metadata, ...ref, labels: { ...secret?.metadata.labels, [mark]: "true" } },
    type: "kubernetes.io/tls",
    data: { "tls.crt": btoa(fresh.cert), "tls.key": btoa(fresh.key), "ca.crt": btoa(trusted) },
  };
  try {
    const stored = await kube[secret ? "update" : "create"](Secret, body);
    return { ...fresh, trusted, secret: secretOf(stored) };
  } catch (error) {
    if (hasCode(error, 409)) return sharedCertificate(kube, ref, host, days);
    throw error;
  }
}
