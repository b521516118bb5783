// npm run soak: the built command on SQS, under steady churn, while every part is killed in turn.
// etcd is restored once, and one object spins and one fights another controller throughout.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import fc from "fast-check";
import { ConfigMap, Namespace } from "opless/kinds";
import pLimit from "p-limit";
import { percentile, range, say } from "../bench/support/measure.ts";
import { freePort, lastWords, runChild } from "../infra/local/child.ts";
import { startControlPlane } from "../infra/local/control-plane.ts";
import { installCrds } from "../shared/crd/install.ts";
import { hasCode } from "../shared/kube/errors.ts";
import { Gadget } from "./support/chaos/gadget.ts";
import { Model, type Slot } from "./support/chaos/model.ts";
import { startOpless } from "./support/process.ts";
import { startSqs } from "./support/sqs.ts";
import { Thing } from "./support/thing.ts";

const defaults = { minutes: 15, objects: 2000, rate: 5, seed: 1 };
const { values } = parseArgs({
  options: Object.fromEntries(Object.keys(defaults).map((name) => [name, { type: "string" }] as const)),
});
const settings = { ...defaults };
for (const [name, text] of Object.entries(values)) {
  if (!(Number(text) > 0)) throw new Error(`--${name} takes a number above zero.`);
  settings[name as keyof typeof defaults] = Number(text);
}
const { minutes, objects, rate, seed } = settings;
const durationMs = minutes * 60_000;
/** Memory is flat if the last third of a process's life takes at most this much more than the third before. */
const allowedGrowth = 1.15;

const plane = await startControlPlane();
const { kube } = plane;
const namespace = "soak";
await installCrds(kube, [Gadget, Thing]);
await kube.create(Namespace, { metadata: { name: namespace } });
await plane.startControllerManager();
const targets = range(Math.ceil(objects / 40)).map((index) => `target${index}`);
const model = await Model.open(kube, namespace, targets, "opless-system");

const port = await freePort();
let sqs = await startSqs({ port });
const queue = await sqs.createQueue("soak");
const file = fileURLToPath(new URL("support/chaos/soak-operator.ts", import.meta.url));
const flags = ["--queue", queue, "--kubeconfig", plane.kubeconfigFor("operator"), "--resync", "off"];
const start = (role: string) =>
  startOpless(["run", file, "--role", role, ...flags], {
    env: { ...sqs.env, OPLESS_LOG_LEVEL: "error" },
    keep: 20_000,
  });
// One worker is never killed, and the watcher only in the first third, so that a leak has time to show.
const parts = { watcher: start("watcher"), worker: start("worker"), "lasting worker": start("worker") };

const sometimes = <T>(values: T[]) =>
  fc.oneof(
    { weight: 4, arbitrary: fc.constant([]) },
    { weight: 1, arbitrary: fc.subarray(values, { maxLength: 1 }) },
  );
const rarely = fc.nat(19).map((number) => number === 0);
const specs = fc.record({
  value: fc.nat().map(String),
  cloud: fc.constant(model.cloud),
  near: fc.subarray(["a", "b"]),
  far: sometimes(["a", "b"]),
  disks: sometimes(["a", "b"]),
  patches: sometimes(targets),
  secret: rarely,
  reads: rarely,
});
const moves = fc.record({ spec: specs, index: fc.nat(objects - 1), choice: fc.nat(199) });
const [lostMoves, movesAfterRestore] = [200, 10];
const numRuns = objects + Math.ceil(minutes * 60 * rate) + lostMoves + movesAfterRestore;
const plan = fc.sample(fc.noBias(moves), { seed, numRuns });

async function play({ spec, index, choice }: (typeof plan)[number]): Promise<void> {
  const name = `g${index}`;
  const ref = { name, namespace };
  const slot: Slot = `near/${name}-b`;
  try {
    if (!model.gadgets.has(name)) {
      await kube.create(Gadget, { metadata: ref, spec });
      model.gadgets.set(name, spec as never);
    } else if (choice < 130) {
      await kube.patch(Gadget, ref, { spec });
      model.gadgets.set(name, spec as never);
    } else if (choice < 150) {
      await kube.delete(Gadget, ref);
      model.gadgets.delete(name);
    } else if (choice < 175) await kube.patch(ConfigMap, ref, { data: { value: "drifted" } });
    else if (choice < 199) await kube.delete(ConfigMap, model.ref(slot));
    else
      await kube.patch(ConfigMap, model.ref("near/input"), { data: { value: (model.input = spec.value) } });
  } catch (error) {
    // A namesake is still being cleaned up, or the dependent is not there yet.
    if (!hasCode(error, 404, 409)) throw error;
  }
}

const unruly = (name: string) => ({ name, namespace: "default" });
await kube.create(Thing, { metadata: unruly("spinner"), spec: { how: "after-a-sleep" } });
await kube.create(Thing, { metadata: unruly("fighter"), spec: { value: "ours" } });
/** Each repair by the operator makes the rival's next patch a change, with a version of its own. */
const rivalsVersions = new Set<string>();
const fightBegan = Date.now();
const rival = setInterval(() => {
  kube.patch(ConfigMap, unruly("fighter"), { data: { value: "theirs" } }, { fieldManager: "rival" }).then(
    ({ metadata }) => rivalsVersions.add(metadata.resourceVersion),
    () => "The API server is down, or the ConfigMap is not there yet.",
  );
}, 200);

async function reasonOf(name: string, type: string): Promise<string | undefined> {
  const { status } = await kube.getExisting(Thing, unruly(name));
  return status?.conditions?.find((condition) => condition.type === type)?.reason;
}

say(`Creating ${objects} objects.`);
for (const index of range(objects).filter((each) => each % 50 === 0)) {
  const slot: Slot = `near/g${index}-a`;
  await kube.create(ConfigMap, { metadata: model.ref(slot), data: { value: "theirs" } });
  model.foreign.add(slot);
}
await pLimit(8).map(plan.splice(0, objects), (move, index) => play({ ...move, index }));
const differences = await model.converged(120_000, 3000);

/** Backs etcd up, plays moves that the restore then undoes, and a few after it. Returns how long those took. */
async function restoreEtcd(): Promise<number> {
  say("Restoring etcd.");
  differences.push(...(await model.converged(120_000, 1000)));
  const [gadgets, { input }] = [new Map(model.gadgets), model];
  const restore = await plane.backUp();
  // The cloud is not restored, so these moves keep off its disks.
  for (const move of plan.splice(-lostMoves)) {
    if (!gadgets.get(`g${move.index}`)?.disks.length)
      await play({ ...move, spec: { ...move.spec, disks: [] } });
  }
  await sleep(2000);
  await restore();
  const restored = Date.now();
  model.input = input;
  model.gadgets.clear();
  for (const [name, spec] of gadgets) model.gadgets.set(name, spec);
  await plane.startControllerManager();
  // This comes before the next kill, after which a deaf watcher would list again anyway.
  for (const move of plan.splice(-movesAfterRestore)) await play(move);
  differences.push(...(await model.converged(60_000, 1000)));
  return Math.round((Date.now() - restored) / 1000);
}

const kills = { watcher: 0, worker: 0, queue: 0, "API server": 0 };
const deaths: string[] = [];
async function kill(victim: keyof typeof kills): Promise<void> {
  say(`Killing the ${victim}.`);
  kills[victim]++;
  if (victim === "API server") return plane.restartApiServer();
  if (victim === "queue") {
    await sqs.stop();
    sqs = await startSqs({ port });
    return void (await sqs.createQueue("soak"));
  }
  if (!parts[victim].running) deaths.push(`${victim}: ${lastWords(parts[victim])}`);
  await parts[victim].stop("SIGKILL");
  parts[victim] = start(victim);
}

const memory = { watcher: [] as number[], "lasting worker": [] as number[] };
async function sampleMemory(name: keyof typeof memory): Promise<void> {
  const kilobytes = await runChild("ps", ["-o", "rss=", "-p", String(parts[name].pid)]).catch(() => "");
  memory[name].push(Number(kilobytes) / 1024);
}

let began = Date.now();
let secondsAfterRestore: number | undefined;
const killEveryMs = Math.min(30_000, durationMs / 8);
const victims = ["watcher", "worker", "queue", "API server", "watcher", "worker"] as const;
let [operations, turn, sampledAt] = [0, 0, 0];
for (let elapsed = 0; elapsed < durationMs; elapsed = Date.now() - began) {
  const move = elapsed > (operations * 1000) / rate && plan[operations];
  if (move) await play(move).then(() => operations++);
  else await sleep(20);
  const late = elapsed > durationMs / 3;
  if (late && secondsAfterRestore === undefined) {
    const paused = Date.now();
    secondsAfterRestore = await restoreEtcd();
    began += Date.now() - paused;
  }
  if (elapsed > (turn + 0.5) * killEveryMs) {
    const victim = victims[turn++ % victims.length]!;
    await kill(victim === "watcher" && late ? "worker" : victim);
  }
  if (elapsed - sampledAt > durationMs / 180) {
    sampledAt = elapsed;
    await Promise.all([sampleMemory("lasting worker"), late && sampleMemory("watcher")]);
  }
}

say("Waiting for the cluster to match the model.");
const ended = Date.now();
differences.push(...(await model.converged(180_000, 3000)));
const convergedSeconds = Math.round((Date.now() - ended) / 1000);
clearInterval(rival);
const unruliness = {
  spinner: await reasonOf("spinner", "Ready"),
  fighter: await reasonOf("fighter", "Unstable"),
  repairsPerMinute: Math.round(rivalsVersions.size / ((Date.now() - fightBegan) / 60_000)),
};
const { spinner, fighter, repairsPerMinute } = unruliness;
const contained = spinner === "Timeout" && fighter === "FieldContested" && repairsPerMinute < 30;
for (const [name, part] of Object.entries(parts))
  if (!part.running) deaths.push(`${name}: ${lastWords(part)}`);
const megabytes = Object.entries(memory).map(([name, samples]) => {
  const third = samples.length / 3;
  const [first, middle, last] = range(3).map((i) =>
    percentile(samples.slice(i * third, (i + 1) * third), 0.5),
  );
  return [name, { first, middle, last, flat: last! <= middle! * allowedGrowth }] as const;
});

const passed =
  differences.length === 0 && deaths.length === 0 && contained && megabytes.every(([, { flat }]) => flat);
const figures = {
  ...settings,
  operations,
  kills,
  secondsAfterRestore,
  convergedSeconds,
  ...unruliness,
  residentMB: Object.fromEntries(megabytes),
};
console.log(JSON.stringify({ ...figures, deaths, differences: differences.slice(0, 20), passed }, null, 2));
await Promise.all([...Object.values(parts).map((part) => part.stop("SIGKILL")), sqs.stop()]);
await Promise.all([plane.stop(), model.close()]);
process.exitCode = passed ? 0 : 1;
