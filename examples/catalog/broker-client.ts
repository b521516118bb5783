import { TerminalError, z } from "opless";
import { toJson } from "opless/store";

const described = { id: z.string(), name: z.string(), description: z.string().default("") };
const plan_updateable = z.boolean().nullish();
const plan = z.object({ ...described, plan_updateable, bindable: z.boolean().nullish() });
const catalog = z.object({
  services: z.array(z.object({ ...described, plan_updateable, bindable: z.boolean(), plans: z.array(plan) })),
});
const accepted = z.object({ operation: z.string().nullish(), dashboard_url: z.string().nullish() });
const progress = z.object({
  state: z.enum(["in progress", "succeeded", "failed"]),
  description: z.string().nullish(),
});
const binding = z.object({ credentials: z.record(z.string(), z.unknown()).nullish() });
const refusal = z.object({ error: z.string().nullish(), description: z.string().nullish() }).catch({});

/** Names an instance to its broker. */
interface Instance {
  id: string;
  serviceID: string;
  planID: string;
}

interface Content {
  namespace: string;
  parameters?: object;
}

const idsOf = ({ serviceID, planID }: Instance) => ({ service_id: serviceID, plan_id: planID });
const bodyOf = (instance: Instance, { namespace, parameters }: Content) => ({
  ...idsOf(instance),
  context: { platform: "kubernetes", namespace },
  parameters,
});
const pathOf = ({ id }: Instance) => `service_instances/${id}`;
const async = { accepts_incomplete: "true" };

/** The Open Service Broker API. Ids are Kubernetes uids, so every call can safely be made twice. */
export class BrokerClient {
  readonly #url: string;
  readonly #signal: AbortSignal;
  readonly #headers: Record<string, string> = {
    "x-broker-api-version": "2.13",
    "content-type": "application/json",
  };

  constructor(url: string, signal: AbortSignal, login?: string) {
    this.#url = url.replace(/\/$/, "");
    this.#signal = signal;
    if (login) this.#headers.authorization = `Basic ${Buffer.from(login).toString("base64")}`;
  }

  async services() {
    return (await this.#call("GET", "catalog", catalog, [200])).services;
  }

  /** A 409 means that an earlier attempt made it, and the spec has changed since. */
  provision(instance: Instance, content: Content) {
    const { namespace } = content;
    const body = { ...bodyOf(instance, content), organization_guid: namespace, space_guid: namespace };
    return this.#call("PUT", pathOf(instance), accepted, [200, 201, 202, 409], async, body);
  }

  update(instance: Instance, content: Content) {
    return this.#call("PATCH", pathOf(instance), accepted, [200, 202], async, bodyOf(instance, content));
  }

  deprovision(instance: Instance) {
    return this.#call("DELETE", pathOf(instance), accepted, [200, 202, 410], {
      ...idsOf(instance),
      ...async,
    });
  }

  /** For a deletion, "gone" is success. */
  async progress(instance: Instance, { id, deleting }: { id?: string; deleting?: boolean }) {
    const query = { ...idsOf(instance), ...(id && { operation: id }) };
    const path = `${pathOf(instance)}/last_operation`;
    const reply = await this.#call("GET", path, progress.partial(), deleting ? [200, 410] : [200], query);
    return reply.code === 410 ? { state: "succeeded" as const } : progress.parse(reply);
  }

  async bind(instance: Instance, id: string, content: Content): Promise<Record<string, unknown>> {
    const path = `${pathOf(instance)}/service_bindings/${id}`;
    const send = (codes: number[]) => this.#call("PUT", path, binding, codes, {}, bodyOf(instance, content));
    let reply = await send([200, 201, 409]);
    // It exists with other values, and its Secret is lost. A binding cannot be changed, only made again.
    if (reply.code === 409) reply = await this.unbind(instance, id).then(() => send([200, 201]));
    return reply.credentials ?? {};
  }

  async unbind(instance: Instance, id: string): Promise<void> {
    await this.#call(
      "DELETE",
      `${pathOf(instance)}/service_bindings/${id}`,
      accepted,
      [200, 410],
      idsOf(instance),
    );
  }

  async #call<T extends object>(
    method: string,
    path: string,
    schema: z.ZodType<T>,
    expected: number[],
    query: Record<string, string> = {},
    body?: object,
  ): Promise<T & { code: number }> {
    const url = new URL(`${this.#url}/v2/${path}`);
    url.search = `${new URLSearchParams(query)}`;
    const request = {
      method,
      headers: this.#headers,
      signal: this.#signal,
      ...(body && { body: toJson(body) }),
    };
    const response = await fetch(url, request).catch((cause: unknown) => {
      throw new Error(`Cannot reach the broker at ${this.#url}. Check that it runs there.`, { cause });
    });
    const { status: code } = response;
    const reply: unknown = await response.json().catch(() => ({}));
    const answered = `The broker at ${this.#url} answered ${code} to ${method} ${path}`;
    if (expected.includes(code)) {
      const parsed = schema.safeParse(reply);
      if (parsed.success) return { ...parsed.data, code };
      throw new Error(`${answered}, in an unknown format. ${z.prettifyError(parsed.error)}`);
    }
    const { error, description } = refusal.parse(reply);
    const message = `${answered}: ${description ?? error ?? response.statusText}`;
    // Only a change of the spec helps a rejected write. A deletion is always tried again.
    const rejected = body && (code === 400 || (code === 422 && error !== "ConcurrencyError"));
    throw rejected ? new TerminalError(message, { reason: "Rejected" }) : new Error(message);
  }
}
