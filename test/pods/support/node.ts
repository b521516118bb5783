// What a test does on the node that test/pods/host starts.
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { json } from "node:stream/consumers";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Namespace, Pod } from "opless/kinds";
import { lock } from "proper-lockfile";
import { afterEach, beforeAll, expect, onTestFinished, vi } from "vitest";
import { runChild } from "../../../infra/local/child.ts";
import { connect, type Kube } from "../../../shared/kube/client.ts";
import type { Kind } from "../../../shared/kube/object.ts";
import { notes } from "../../fixtures/notes.ts";

/** The node's own folder. It is not set where the machine cannot host one. */
export const host = process.env.POD_HOST ?? "";
const kubeconfig = join(host, "kubeconfig");
export const kube = (host && (await connect({ kubeconfig }))) as Kube;

/** Runs shell commands as the cluster's administrator, and returns their output. */
const shell = (commands: string, cwd = host): Promise<string> =>
  runChild("bash", ["-ec", commands], { cwd, env: { KUBECONFIG: kubeconfig } });

/** Repeats a check until it no longer throws. Pods are slow to start on a busy machine. */
export const eventually = <T>(check: () => T | Promise<T>, timeout = 240_000) =>
  vi.waitFor(check, { timeout, interval: 500 });

/** Has the suite wait until no other that asks for a turn is running, as together they would overload the node. */
export const takeTurn = () =>
  beforeAll(() => lock(kubeconfig, { stale: 120_000, retries: { retries: 3600, factor: 1 } }), 3_600_000);

export const podsOf = (namespace: string, component?: string): Promise<any[]> =>
  kube.list(Pod, { namespace, labelSelector: component && `app.kubernetes.io/component=${component}` });

export const restartsIn = async (namespace: string): Promise<number[]> =>
  (await podsOf(namespace)).flatMap(({ status }) =>
    (status.containerStatuses ?? []).map((each: any) => each.restartCount),
  );

export const rolledOut = (namespace: string, deployment = "") =>
  shell(`kubectl --namespace ${namespace} rollout status deployment ${deployment} --timeout=4m`);

/**
 * A user's project with the operator of test/fixtures/notes.ts, and short ways to use it. Its notes are in
 * the namespace `name`. After a failed test, it shows the operator's pods.
 */
export function notesProject(name: string, home = `opless-${name}`) {
  const folder = join(host, name);
  const kinds = notes(name, 2);
  const ref = (note: string) => ({ namespace: name, name: note });
  const run = (commands: string) => shell(commands, folder);

  afterEach(async ({ task }) => {
    if (task.result?.state !== "fail") return;
    const logs = `kubectl logs --prefix --tail=6 --all-containers --selector app.kubernetes.io/name=opless-${name}`;
    console.log(
      await shell(
        `kubectl get pods -A; kubectl -n ${home} events | tail -n 25; ${logs} -n ${home} 2>&1 || true`,
      ),
    );
  });

  return {
    ...kinds,
    folder,
    home,
    ref,
    run,
    async init() {
      mkdirSync(join(folder, "node_modules/.bin"), { recursive: true });
      symlinkSync(resolve("."), join(folder, "node_modules/opless"));
      symlinkSync(resolve("dist/cli/main.js"), join(folder, "node_modules/.bin/opless"));
      copyFileSync("test/fixtures/notes.ts", join(folder, "notes.ts"));
      writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
      await kube.create(Namespace, { metadata: { name } });
    },
    /** Builds a release under the strictest umask, and returns the commands that the build prints. */
    build(release: 1 | 2, flags: string): Promise<string> {
      const source = `import { notes } from "./notes.ts";
        export const { Note, Tag, operator } = notes("${name}", ${release});
        export default operator;`;
      writeFileSync(join(folder, "operator.ts"), source);
      return run(`umask 077; npx opless build operator.ts --image localhost:5000/${name} ${flags}`);
    },
    /** Runs the commands in the manual. */
    uninstall: () =>
      run(/## Uninstalling[^]*?```sh\n([^]*?)```/.exec(readFileSync("docs/operations.md", "utf8"))![1]!),
    /** Creates or changes a note, through the old version. */
    write: (note: string, words: string, more = {}): Promise<any> =>
      kube.apply(kinds.V1, { metadata: ref(note), spec: { words, ...more } }, { fieldManager: "test" }),
    /** Waits until a note's latest change has been reconciled, and returns it. */
    reconciled: (note: string) =>
      eventually(async () => {
        const found: any = await kube.get(kinds.Note, ref(note));
        const ready = { type: "Ready", status: "True", observedGeneration: found.metadata.generation };
        expect(found.status?.conditions).toContainEqual(expect.objectContaining(ready));
        return found;
      }),
    /**
     * Four clients that write and read without a retry, each through the old version so that it needs the
     * webhook. The returned function stops them.
     */
    traffic() {
      const result = { requests: 0, failures: [] as string[] };
      let running = true;
      const { group, plural }: Kind = kinds.V1;
      const clients = [0, 1, 2, 3].map(async (client) => {
        const path = `/apis/${group}/v1/namespaces/${name}/${plural}/traffic-${client}`;
        for (let turn = 0; running; turn++, await sleep(100)) {
          const words = `turn ${turn}`;
          const body = {
            apiVersion: `${group}/v1`,
            kind: "Note",
            metadata: ref(`traffic-${client}`),
            spec: { words },
          };
          try {
            if (turn % 5 === 0) await once("PATCH", `${path}?fieldManager=test`, body);
            else expect((await once("GET", path)).spec.words).toBe(`turn ${turn - (turn % 5)}`);
          } catch (error) {
            result.failures.push(String(error));
          }
          result.requests++;
        }
      });
      const stop = async () => {
        running = false;
        await Promise.all(clients);
        return result;
      };
      onTestFinished(async () => void (await stop()));
      return stop;
    },
  };
}

const agent = new Agent({ keepAlive: true });

/** One request to the API server. opless's own client would hide a failure by trying again. */
async function once(method: string, path: string, body?: object): Promise<any> {
  const [ca, cert, key] = ["server.crt", "admin.crt", "admin.key"].map((file) =>
    readFileSync(join(host, file)),
  );
  const headers = { "content-type": "application/apply-patch+yaml" };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request(kube.server + path, { method, agent, ca, cert, key, headers }, resolve)
      .on("error", reject)
      .end(body && JSON.stringify(body));
  });
  const answer: any = await json(response);
  if (response.statusCode! >= 300) throw new Error(`${method}: ${answer.message}`);
  return answer;
}
