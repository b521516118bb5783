import { existsSync, readdirSync, readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import tls from "node:tls";
import { OplessError } from "../kube/errors.ts";
import { toEvent } from "./cloudevent.ts";
import type { Sink } from "./trigger.ts";

/** A handler that is called directly answers when its run has ended, and Knative allows that ten minutes. */
const patienceMs = 610_000;

/** What a SinkBinding can ask of a sender. */
export interface SinkOptions {
  /** Attributes for every event. */
  extensions?: object;
  /** PEM certificates to trust beside the public ones. */
  authorities?: string[];
  /** Holds a bearer token. It is read for each event, because it is rotated. */
  tokenFile?: string;
}

/** Posts each trigger as a structured CloudEvent. The SDK's own transport takes a 500 for success. */
export function httpSink(url: string, options: SinkOptions = {}): Sink & { close(): void } {
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
    throw new OplessError(`The sink "${url}" is not an http or https URL.`);
  }
  const { extensions, authorities = [], tokenFile } = options;
  const client = url.startsWith("https:") ? https : http;
  const secureContext =
    authorities.length > 0
      ? tls.createSecureContext({ ca: [...tls.rootCertificates, ...authorities] })
      : undefined;
  const agent = new client.Agent({ keepAlive: true, secureContext });
  return {
    async send(trigger) {
      const headers = {
        "content-type": "application/cloudevents+json",
        ...(tokenFile && { authorization: `Bearer ${readFileSync(tokenFile, "utf8").trim()}` }),
      };
      const request = client.request(url, { method: "POST", agent, headers });
      const timer = setTimeout(
        () => request.destroy(new OplessError("The sink did not answer.")),
        patienceMs,
      );
      try {
        const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
          request
            .on("response", resolve)
            .on("error", reject)
            .end(JSON.stringify(toEvent(trigger, extensions)));
        });
        const body = await text(response);
        const code = response.statusCode ?? 0;
        if (code >= 300) throw new OplessError(`The sink answered ${code}: ${body.slice(0, 200)}`);
      } finally {
        clearTimeout(timer);
      }
    },
    close: () => agent.destroy(),
  };
}

function extensionsIn(overrides = ""): object | undefined {
  try {
    const { extensions } = JSON.parse(overrides || "{}") as { extensions?: object };
    toEvent({ reconciler: "check", name: "check" }, extensions);
    return extensions;
  } catch (cause) {
    throw new OplessError("K_CE_OVERRIDES is not valid. Correct the SinkBinding's ceOverrides.", { cause });
  }
}

/** Reads what a SinkBinding has put in a pod's environment, and mounted below its root folder. */
export function sinkBinding(env = process.env, root = "/"): SinkOptions {
  const [bundles, tokenFile] = [join(root, "knative-custom-certs"), join(root, "oidc/token")];
  // The kubelet keeps its own folders in a volume under names that start with "..".
  const files = existsSync(bundles) ? readdirSync(bundles).filter((name) => !name.startsWith("..")) : [];
  return {
    extensions: extensionsIn(env.K_CE_OVERRIDES),
    authorities: [
      env.K_CA_CERTS || [],
      files.map((name) => readFileSync(join(bundles, name), "utf8")),
    ].flat(),
    tokenFile: env.K_SINK && existsSync(tokenFile) ? tokenFile : undefined,
  };
}
