import { beforeAll, describe } from "vitest";
import { installCrds } from "../../shared/crd/install.ts";
import type { Kind } from "../../shared/kube/object.ts";
import { useCluster } from "../support/cluster.ts";
import { dependent } from "../support/dependent.ts";
import { immutable, inPlace } from "../support/hard-changes.ts";
import { type Stage, stagedOn } from "../support/stage.ts";
import { Thing } from "../support/thing.ts";

// With no controller to take a volume's finalizer off, it would never go.
const cluster = useCluster({ apiServerFlags: ["--disable-admission-plugins=StorageObjectInUseProtection"] });
const staged = stagedOn(cluster);
beforeAll(() => installCrds(cluster.kube, [Thing]));

/** Leaves out what the server chooses anew for each object, unless it was asked for. */
function comparable({ metadata, status: _status, ...body }: any, asked: object) {
  // A DaemonSet keeps the default settings of a rolling update, which have no effect under OnDelete.
  if (body.kind === "DaemonSet" && body.spec.updateStrategy.type === "OnDelete")
    delete body.spec.updateStrategy.rollingUpdate;
  const text = JSON.stringify(body, (key, value) => {
    const chosen = /^(clusterIPs?|nodePort|healthCheckNodePort|username|uid|extra)$/.test(key);
    const free = chosen && !JSON.stringify(asked).includes(`"${key}"`) && String(value) !== "None";
    return free ? "any" : value;
  });
  return JSON.parse(text.replaceAll(metadata.uid, "uid"));
}

/** Checks the dependent against what the server makes of the same manifest when it is new. */
async function expectAsAsked(t: Stage, kind: Kind, name: string, asked: object) {
  const live = await t.get(kind, name);
  await t.remove(kind, name);
  t.expect(comparable(live, asked)).toEqual(comparable(await t.create(kind, name, asked), asked));
}

const ready = { outcome: "ready", message: undefined };

describe("changed in place, even with recreate:", () => {
  for (const [what, [kind, before, after]] of Object.entries(inPlace)) {
    staged(what, async (t) => {
      const { name, ask, again, live } = await dependent(t, kind);
      t.expect(await ask(before)).toMatchObject(ready);
      const { uid } = (await live()).metadata;
      t.expect(await ask(after, { recreate: true })).toMatchObject(ready);
      t.expect((await live()).metadata.uid).toBe(uid);
      t.expect((await again()).changes).toEqual([]);
      await expectAsAsked(t, kind, name, after);
    });
  }
});

describe("reported, and made anew only with recreate:", () => {
  for (const [what, [kind, before, after]] of Object.entries(immutable)) {
    staged(what, async (t) => {
      const { name, ask, again, live } = await dependent(t, kind);
      t.expect(await ask(before)).toMatchObject(ready);
      const { uid } = (await live()).metadata;
      const refused = { reason: "ImmutableField", message: t.expect.stringMatching(/cannot be changed/) };
      t.expect(await ask(after)).toMatchObject(refused);
      t.expect(await again()).toMatchObject(refused);
      t.expect((await live()).metadata.uid).toBe(uid);
      t.expect(await ask(after, { recreate: true })).toMatchObject(ready);
      t.expect((await live()).metadata.uid).not.toBe(uid);
      t.expect((await again()).changes).toEqual([]);
      await expectAsAsked(t, kind, name, after);
    });
  }
});
