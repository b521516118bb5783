import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { cp, mkdtemp, rename, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Kube } from "../../shared/kube/client.ts";
import { OplessError } from "../../shared/kube/errors.ts";
import { type Binaries, controllerManagerBinary, controlPlaneBinaries } from "./binaries.ts";
import { withProgress } from "./cache.ts";
import { type Child, freePort, lastWords, removeWithProcess, startChild } from "./child.ts";

export interface ControlPlaneOptions {
  /** Log every request, apart from the API server's own, to `auditLog`. */
  audit?: boolean;
  /** More flags for kube-apiserver, such as `--watch-cache=false`. */
  apiServerFlags?: string[];
  /** More users, each with its groups. `admin` and `operator` always exist, and may do anything. */
  users?: Record<string, string[]>;
}

export interface KubeconfigOptions {
  /** Another address for the API server, such as a proxy's. */
  server?: string;
  namespace?: string;
}

const startLimitMs = 120_000;
const maxPortAttempts = 5;

/** A real etcd and kube-apiserver on loopback. Nothing runs pods. */
export class ControlPlane {
  /** The API server's address. It survives a restart. */
  server!: string;
  /** The path of the `admin` user's kubeconfig. */
  kubeconfig!: string;
  /** A client for the `admin` user. */
  kube!: Kube;
  /** The path of kubectl. */
  readonly kubectl: string;
  /** A temporary folder that goes with the control plane. */
  readonly folder: string;
  /** The path of the audit log: JSON lines, written only with the `audit` option. */
  readonly auditLog: string;
  readonly processes: { etcd?: Child; apiServer?: Child; controllerManager?: Child } = {};
  readonly #binaries: Binaries;
  readonly #options: ControlPlaneOptions;
  readonly #tokens = new Map<string, string>();
  readonly #removeFolder: () => Promise<void>;
  #etcd = "";

  private constructor(binaries: Binaries, folder: string, options: ControlPlaneOptions) {
    this.#binaries = binaries;
    this.#options = options;
    this.#removeFolder = removeWithProcess(folder);
    this.kubectl = binaries.kubectl;
    this.folder = folder;
    this.auditLog = join(folder, "audit.log");
  }

  static async start(options: ControlPlaneOptions): Promise<ControlPlane> {
    const binaries = await controlPlaneBinaries();
    for (let attempt = 1; ; attempt++) {
      const plane = new ControlPlane(binaries, await mkdtemp(join(tmpdir(), "opless-plane-")), options);
      try {
        await withProgress("Starting etcd and kube-apiserver", () => plane.#start());
        return plane;
      } catch (error) {
        await plane.stop();
        if (attempt === maxPortAttempts || !String(error).includes("address already in use")) throw error;
      }
    }
  }

  /** Writes a kubeconfig for a user of this control plane, or for a token, and returns its path. */
  kubeconfigFor(who: string | { token: string }, { server, namespace }: KubeconfigOptions = {}): string {
    const token = typeof who === "string" ? this.#tokens.get(who) : who.token;
    if (!token)
      throw new OplessError(`The control plane has no user "${who}". Add it with the users option.`);
    const authority = readFileSync(join(this.folder, "apiserver.crt"), "base64");
    const name = "opless-local";
    return this.#write(`kubeconfig-${randomUUID().slice(0, 8)}`, {
      apiVersion: "v1",
      kind: "Config",
      "current-context": name,
      clusters: [
        { name, cluster: { server: server ?? this.server, "certificate-authority-data": authority } },
      ],
      users: [{ name, user: { token } }],
      contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    });
  }

  /**
   * Starts garbage collection and namespace deletion, or the named controllers, in place of any running.
   * Call it after installing CRDs: a running garbage collector needs up to 40 s to notice a new one.
   */
  async startControllerManager(controllers = ["garbagecollector", "namespace"]): Promise<void> {
    const binary = await controllerManagerBinary(this.#binaries);
    await this.processes.controllerManager?.stop("SIGKILL");
    const child = startChild(binary, [
      `--kubeconfig=${this.kubeconfigFor("controller-manager")}`,
      `--controllers=${controllers.join(",")}`,
      "--leader-elect=false",
      "--secure-port=0",
      "--kube-api-qps=1000",
      "--kube-api-burst=2000",
    ]);
    this.processes.controllerManager = child;
    const sign = controllers.includes("garbagecollector")
      ? "Proceeding to collect garbage"
      : "Started controller";
    await untilReady("kube-controller-manager", child, async () => child.stderr.includes(sign));
  }

  /** Ends the API server with SIGKILL. etcd keeps the data. */
  async killApiServer(): Promise<void> {
    await this.processes.apiServer?.stop("SIGKILL");
  }

  /** Starts the API server afresh on the same port. Watches from before then get a 410. */
  async restartApiServer(): Promise<void> {
    await this.killApiServer();
    await this.#startApiServer();
  }

  /**
   * Copies etcd's data. The function that it returns restores that copy, once, with the API server stopped
   * meanwhile. Resource versions then go back, as they do after a restore without `--bump-revision`.
   */
  async backUp(): Promise<() => Promise<void>> {
    const data = join(this.folder, "etcd");
    const copy = join(this.folder, `backup-${randomUUID()}`);
    // A frozen etcd leaves its files as a crash would, and it can start from those.
    this.processes.etcd?.kill("SIGSTOP");
    await cp(data, copy, { recursive: true }).finally(() => this.processes.etcd?.kill("SIGCONT"));
    return async () => {
      await this.killApiServer();
      await this.processes.etcd?.stop("SIGKILL");
      await rm(data, { recursive: true });
      await rename(copy, data);
      await this.#startEtcd();
      await this.#startApiServer();
    };
  }

  /** Drops etcd's history. The API server's watch cache keeps its own, unless `--watch-cache=false`. */
  async compact(): Promise<void> {
    const { header } = await this.#callEtcd("kv/put", { key: btoa("/opless/compaction") });
    await this.#callEtcd("kv/compaction", { revision: header.revision, physical: true });
  }

  /** Ends every process and removes the data. */
  async stop(): Promise<void> {
    this.kube?.close();
    await Promise.all(Object.values(this.processes).map((child) => child.stop("SIGKILL")));
    await this.#removeFolder();
  }

  async #start(): Promise<void> {
    const masters = ["system:masters"];
    const users = {
      admin: masters,
      operator: masters,
      "controller-manager": masters,
      ...this.#options.users,
    };
    const rows = Object.entries(users).map(([user, groups]) => {
      this.#tokens.set(user, randomUUID());
      const fields = [
        this.#tokens.get(user) as string,
        user,
        user,
        ...(groups.length ? [groups.join()] : []),
      ];
      return fields.map((field) => `"${field.replaceAll('"', '""')}"`).join();
    });
    this.#write("tokens.csv", rows.join("\n"));
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    this.#write("accounts.key", privateKey.export({ type: "sec1", format: "pem" }));
    await this.#startEtcd();
    this.server = `https://127.0.0.1:${await freePort()}`;
    await this.#startApiServer();
  }

  async #startEtcd(): Promise<void> {
    this.#etcd = `http://127.0.0.1:${await freePort()}`;
    const child = startChild(this.#binaries.etcd, [
      `--data-dir=${join(this.folder, "etcd")}`,
      `--listen-client-urls=${this.#etcd}`,
      `--advertise-client-urls=${this.#etcd}`,
      "--listen-peer-urls=http://127.0.0.1:0",
      "--unsafe-no-fsync",
      // A lone member waits out one election before it serves.
      "--heartbeat-interval=20",
      "--election-timeout=100",
    ]);
    this.processes.etcd = child;
    // Its own word comes first, as another etcd may have taken the port.
    const serving = () => child.stderr.includes("ready to serve client requests");
    await untilReady("etcd", child, async () => serving() && this.#callEtcd("kv/range", { key: btoa("/") }));
  }

  async #startApiServer(): Promise<void> {
    const key = join(this.folder, "accounts.key");
    const child = startChild(this.#binaries.apiServer, [
      `--etcd-servers=${this.#etcd}`,
      `--secure-port=${new URL(this.server).port}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      "--endpoint-reconciler-type=none",
      `--cert-dir=${this.folder}`,
      `--token-auth-file=${join(this.folder, "tokens.csv")}`,
      "--authorization-mode=RBAC",
      `--service-account-key-file=${key}`,
      `--service-account-signing-key-file=${key}`,
      `--service-account-issuer=${this.server}`,
      "--service-cluster-ip-range=10.96.0.0/16",
      "--disable-admission-plugins=ServiceAccount",
      "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
      ...(this.#options.audit ? this.#auditFlags() : []),
      ...(this.#options.apiServerFlags ?? []),
    ]);
    this.processes.apiServer = child;
    await untilReady("kube-apiserver", child, async () => {
      // Both wait for the certificate, which the API server writes as it starts.
      if (!child.stderr.includes("Serving securely") && !this.kube) return false;
      this.kubeconfig ??= this.kubeconfigFor("admin");
      this.kube ??= await connect({ kubeconfig: this.kubeconfig });
      (await this.kube.transport.open({ path: "/readyz", silenceMs: 5000 })).resume();
      return this.kube.transport.json({ path: "/api/v1/namespaces/default" });
    });
  }

  #auditFlags(): string[] {
    const rules = [{ level: "None", users: ["system:apiserver"] }, { level: "Metadata" }];
    const policy = this.#write("audit-policy.json", { apiVersion: "audit.k8s.io/v1", kind: "Policy", rules });
    return [
      `--audit-policy-file=${policy}`,
      `--audit-log-path=${this.auditLog}`,
      "--audit-log-maxsize=100000",
    ];
  }

  async #callEtcd(method: string, body: object): Promise<{ header: { revision: string } }> {
    const request = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(30_000) };
    const response = await fetch(`${this.#etcd}/v3/${method}`, request);
    if (!response.ok) throw new OplessError(`etcd refused ${method}: ${await response.text()}`);
    return (await response.json()) as { header: { revision: string } };
  }

  #write(name: string, content: string | object): string {
    const path = join(this.folder, name);
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode: 0o600 });
    return path;
  }
}

async function untilReady(name: string, child: Child, check: () => Promise<unknown>): Promise<void> {
  const deadline = Date.now() + startLimitMs;
  while (!(await check().catch(() => false))) {
    if (!child.running || Date.now() > deadline) {
      const what = child.running ? `was not ready after ${startLimitMs / 1000} s` : "ended while starting";
      throw new OplessError(`${name} ${what}:\n${lastWords(child)}`);
    }
    await sleep(50);
  }
}

/** Starts a control plane on free ports, installing its programs on first use. It ends with this process. */
export const startControlPlane = (options: ControlPlaneOptions = {}): Promise<ControlPlane> =>
  ControlPlane.start(options);
