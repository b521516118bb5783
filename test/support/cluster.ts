import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, vi } from "vitest";
import { runChild } from "../../infra/local/child.ts";
import {
  type ControlPlane,
  type ControlPlaneOptions,
  startControlPlane,
} from "../../infra/local/control-plane.ts";
import { tailJsonLines } from "./tail.ts";

/** One request, as the API server's audit log has it. */
export interface AuditedRequest {
  user: string;
  /** `get`, `list`, `watch`, `create`, `update`, `patch` (an apply too), `delete`, … */
  verb: string;
  /** The plural, or absent for discovery and the like. */
  resource?: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  code?: number;
  userAgent: string;
  uri: string;
  /** When it arrived, as `Date.now()` would have it. */
  at: number;
}

/** Each field that is given must match. `since` takes what `mark()` returned. */
export type RequestFilter = Partial<AuditedRequest> & { since?: number };

export const isWrite = ({ verb }: AuditedRequest) => !["get", "list", "watch"].includes(verb);
export const isRead = ({ verb }: AuditedRequest) => verb === "get" || verb === "list";

class AuditLog {
  readonly #file;
  readonly #requests: AuditedRequest[] = [];
  readonly #unanswered = new Map<string, AuditedRequest>();

  constructor(path: string) {
    this.#file = tailJsonLines(path);
  }

  /** A request is logged before it is handled, so all that have had any effect are here. */
  async read(): Promise<AuditedRequest[]> {
    this.#catchUp();
    const received = [...this.#requests];
    const awaited = [...this.#unanswered.keys()];
    // A killed API server never logs its answers.
    for (let turn = 0; turn < 500 && awaited.some((id) => this.#unanswered.has(id)); turn++) {
      await sleep(10);
      this.#catchUp();
    }
    for (const id of awaited) this.#unanswered.delete(id);
    return received;
  }

  close() {
    this.#file.close();
  }

  #catchUp() {
    for (const event of this.#file.read()) this.#add(event);
  }

  #add({
    auditID,
    stage,
    user,
    verb,
    objectRef,
    responseStatus,
    userAgent,
    requestURI,
    stageTimestamp,
  }: any) {
    const { resource, subresource, namespace, name } = objectRef ?? {};
    if (stage === "RequestReceived") {
      const request = {
        user: user.username,
        verb,
        resource,
        subresource,
        namespace,
        name,
        userAgent,
        uri: requestURI,
        at: Date.parse(stageTimestamp),
      };
      this.#requests.push(request);
      this.#unanswered.set(auditID, request);
    } else {
      // A create names its object only in the body.
      Object.assign(this.#unanswered.get(auditID) ?? {}, { name, code: responseStatus?.code });
      this.#unanswered.delete(auditID);
    }
  }
}

const Namespace = { group: "", version: "v1", kind: "Namespace", plural: "namespaces", namespaced: false };

/** One control plane for the test file. Its properties are there once the tests, or later hooks, run. */
export function useCluster(options: ControlPlaneOptions = {}) {
  let plane: ControlPlane;
  let operatorKubeconfig: string;
  let audit: AuditLog | undefined;
  const readAudit = () => (audit ??= new AuditLog(plane.auditLog)).read();
  const kubectl = (...args: string[]) =>
    runChild(plane.kubectl, [
      `--kubeconfig=${plane.kubeconfig}`,
      `--cache-dir=${plane.folder}/kubectl`,
      ...args,
    ]);

  beforeAll(async () => {
    plane = await startControlPlane({ audit: true, ...options });
    operatorKubeconfig = plane.kubeconfigFor("operator");
  });
  afterAll(async () => {
    audit?.close();
    await plane?.stop();
  });

  return {
    get plane() {
      return plane;
    },
    /** The test's own client, as user `admin`. */
    get kube() {
      return plane.kube;
    },
    get kubeconfig() {
      return plane.kubeconfig;
    },
    /** For the code under test, as user `operator`, so that its requests can be told from the test's. */
    get operatorKubeconfig() {
      return operatorKubeconfig;
    },
    /** Creates a fresh namespace and returns its name. */
    async namespace(prefix = "test"): Promise<string> {
      const name = `${prefix}-${randomUUID().slice(0, 8)}`;
      await plane.kube.create(Namespace, { metadata: { name } });
      return name;
    },
    /** Runs kubectl as `admin` and returns its stdout. */
    kubectl,
    /** Waits for CRDs, named as for kubectl. `kubectl wait` fails on one that has no conditions yet. */
    established: (...crds: string[]): Promise<string> =>
      vi.waitFor(() => kubectl("wait", "--for=condition=Established", ...crds), 30_000),
    /** The present moment, for `since`. */
    mark: async (): Promise<number> => (await readAudit()).length,
    /** Every matching request that the API server has received so far, in order. */
    async requests({ since = 0, ...fields }: RequestFilter = {}): Promise<AuditedRequest[]> {
      const wanted = Object.entries(fields) as [keyof AuditedRequest, unknown][];
      const requests = (await readAudit()).slice(since);
      return requests.filter((request) => wanted.every(([field, value]) => request[field] === value));
    },
  };
}

export type Cluster = ReturnType<typeof useCluster>;
