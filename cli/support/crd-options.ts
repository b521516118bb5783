import { readFile } from "node:fs/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { WebhookClientConfig } from "../../shared/kube/crd.ts";
import { OplessError } from "../../shared/kube/errors.ts";
import { UsageError } from "./report.ts";

export interface WebhookFlags {
  webhookUrl?: string;
  webhookService?: WebhookClientConfig["service"];
  webhookCa?: string;
}

function count(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number, or 0 to drop descriptions.");
}

function httpsUrl(text: string): string {
  if (/^https:\/\/[^?#@]+$/.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError("The API server calls only https:// URLs, with no user, query or fragment.");
}

function service(text: string): WebhookFlags["webhookService"] {
  const [, namespace, name, port = "443"] = /^([a-z\d-]+)\/([a-z\d-]+)(?::(\d{1,5}))?$/.exec(text) ?? [];
  if (namespace && name) return { namespace, name, port: Number(port) };
  throw new InvalidArgumentError("Give NAMESPACE/NAME or NAMESPACE/NAME:PORT.");
}

export const withMaxDescLen = (command: Command): Command =>
  command.option("--max-desc-len <n>", "cut descriptions to this length; 0 drops them", count);

/** Adds the flags that say where the API server finds the operator's webhook. */
export const withWebhookFlags = (command: Command): Command =>
  command
    .option("--webhook-url <url>", "where the API server reaches the webhook", httpsUrl)
    .addOption(
      new Option("--webhook-service <namespace/name>", "the Service in front of the webhook")
        .argParser(service)
        .conflicts("webhookUrl"),
    );

export const withWebhookCa = (command: Command): Command =>
  command.option(
    "--webhook-ca <file>",
    "the PEM certificate to trust, if no public authority signed the webhook's",
  );

export async function webhookAddress(flags: WebhookFlags): Promise<WebhookClientConfig | undefined> {
  const { webhookUrl: url, webhookService, webhookCa } = flags;
  if (!url && !webhookService) {
    if (!webhookCa) return undefined;
    throw new UsageError("--webhook-ca needs an address. Add --webhook-url or --webhook-service.");
  }
  const pem = webhookCa && (await readFile(webhookCa, "utf8").catch(() => ""));
  const certificates = pem?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (webhookCa && !certificates)
    throw new OplessError(`Cannot read a certificate from ${webhookCa}. Name a PEM file.`);
  return {
    url,
    service: webhookService,
    caBundle: certificates ? btoa(`${certificates.join("\n")}\n`) : undefined,
  };
}
