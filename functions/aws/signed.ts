import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import aws4 from "aws4";
import { messageOf, OplessError } from "../../shared/kube/errors.ts";

// Requests signed with the credentials that Lambda puts in the environment. The SDK would double a cold start.

/** The partitions that have a domain of their own, by how their regions' names start. */
const domains = Object.entries({
  "cn-": "amazonaws.com.cn",
  "eusc-": "amazonaws.eu",
  "us-iso-": "c2s.ic.gov",
  "us-isob-": "sc2s.sgov.gov",
  "eu-isoe-": "cloud.adc-e.uk",
  "us-isof-": "csp.hci.ic.gov",
});

/** The host of a service in a region. */
export const awsHost = (service: string, region: string): string =>
  `${service}.${region}.${domains.find(([start]) => region.startsWith(start))?.[1] ?? "amazonaws.com"}`;

export function awsRegion(): string {
  if (process.env.AWS_REGION) return process.env.AWS_REGION;
  throw new OplessError("AWS_REGION is not set. Lambda sets it; set it yourself anywhere else.");
}

interface Call {
  service: "eks" | "secretsmanager";
  /** The default is the function's own. */
  region?: string;
  /** What it is for, as in "Cannot …". */
  purpose: string;
  path: string;
  headers?: Record<string, string>;
  body?: string;
}

const endpointVariables = { eks: "AWS_ENDPOINT_URL_EKS", secretsmanager: "AWS_ENDPOINT_URL_SECRETS_MANAGER" };
const maxAttempts = 3;

async function send(call: Call): Promise<{ code: number; reply: string }> {
  const { service, region = awsRegion(), path, headers, body } = call;
  const override = process.env[endpointVariables[service]] || process.env.AWS_ENDPOINT_URL;
  const url = new URL(path, override || `https://${awsHost(service, region)}`);
  const method = body ? "POST" : "GET";
  const signed = aws4.sign({ service, region, method, host: url.host, path, headers: { ...headers }, body });
  const options = { method, headers: signed.headers, signal: AbortSignal.timeout(3000) };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    (url.protocol === "http:" ? http : https).request(url, options, resolve).on("error", reject).end(body);
  });
  return { code: response.statusCode ?? 0, reply: await text(response) };
}

/** Calls a JSON API of AWS, again after a failure that may pass. */
export async function callAws<T>(call: Call): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    const { code, reply } = await send(call).catch((error) => {
      if (error instanceof OplessError) throw error;
      return { code: 0, reply: messageOf(error) };
    });
    if (code === 200) return JSON.parse(reply) as T;
    const passing = code === 0 || code === 429 || code >= 500 || reply.includes("ThrottlingException");
    if (!passing || attempt === maxAttempts) {
      throw new OplessError(
        `Cannot ${call.purpose}: ${code || "no answer:"} ${reply.slice(0, 300)}. Check the name, the region and the function's role.`,
      );
    }
    await sleep(Math.random() * 100 * 2 ** attempt);
  }
}
