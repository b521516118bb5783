import fc from "fast-check";
import { ConfigMap } from "opless/kinds";
import { describe, expect, test } from "vitest";
import { parseClaim } from "../../../shared/engine/externals/claims.ts";
import { readLedger, revise } from "../../../shared/engine/patches/ledger.ts";
import { decodeTrigger, MalformedEvent, toEvent } from "../../../shared/events/cloudevent.ts";
import { collectionPath } from "../../../shared/kube/client.ts";
import { OplessError } from "../../../shared/kube/errors.ts";
import { parseJson, toJson } from "../../../shared/kube/json.ts";
import { pointer, splitPath, valueAt } from "../../../shared/kube/paths.ts";
import { selectorQuery } from "../../../shared/kube/selector.ts";
import { resolveId } from "../../../shared/record/declarations.ts";
import { stateOf } from "../../../infra/watcher/dirty.ts";
import { describeId, objectId, parseId } from "../../../shared/record/ids.ts";
import { marksFor, ownerOf, readMark, fingerprintOf } from "../../../shared/record/mark.ts";
import { readIntents, readRecord } from "../../../shared/record/record.ts";
import { nextTick } from "../../../shared/record/timers.ts";
import { stored, storedOperator } from "../../support/stored.ts";
import { Thing, thingReconciler } from "../../support/thing.ts";

const { declared } = storedOperator();
const { thing, near, target, claim } = stored;
const place = { kind: ConfigMap };
const owner = ownerOf("thing", Thing, thing.metadata);
const ledger = target.metadata.annotations[`patch.opless.dev/${owner.id}`];
const manager = `opless/thing/${owner.id}`;
const annotated = (object: any, key: string, value: string) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { [key]: value } },
});

describe("what the first release stored", () => {
  test("a record still finds its primary and its dependents unchanged, so an upgrade runs nothing", () => {
    const { cause, record } = stateOf(declared, thing)!;
    expect([cause, record?.items?.length]).toEqual([undefined, 4]);
    expect(record?.items?.[0]?.fingerprint).toBe(fingerprintOf("thing", place, near)?.fingerprint);
  });

  test("a mark is read, and written the same today", () => {
    const { stamp } = readMark(place, near.metadata)!;
    const named = { ...place, ...near.metadata, id: objectId(ConfigMap, near.metadata) };
    expect(near.metadata).toMatchObject(marksFor(owner, named, { stamp }));
  });

  test("intents, a patch's ledger, a claim and an event are read", () => {
    expect(readIntents("thing", thing)).toEqual({
      places: ["ConfigMap//"],
      patch: ["ConfigMap/backup/target"],
      external: [`Secret/backup/${claim.metadata.name}`],
    });
    expect(revise(target, manager, readLedger(ledger), {}).object).toEqual({
      ...target,
      data: { theirs: "kept" },
    });
    expect(parseClaim(claim)).toMatchObject({
      id: "photos",
      uid: owner.uid,
      state: { key: "an-access-key" },
    });
    expect(decodeTrigger(JSON.stringify(stored.event))).toEqual({
      reconciler: "thing",
      namespace: "backup",
      name: "it",
      cause: "drift",
      hint: { record: readRecord(declared, thing).digest, differs: ["ConfigMap/backup/near"] },
    });
  });
});

const awkward = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom("", ".", "..", "/", "__proto__", "constructor", "\ud800", "%2F", "a,b", "a)", "\n"),
);
const anyValue = fc.oneof(fc.jsonValue({ maxDepth: 2 }), awkward, fc.constantFrom(-1e300, 1e300, 0, 2));

/** The JSON text with one value replaced or added, cut short, or with some text put into it. */
function damaged(text: string): fc.Arbitrary<string> {
  const places: (string | number)[][] = [];
  (function walk(value: any, path: string[]) {
    places.push(path);
    if (typeof value === "object") for (const key in value) walk(value[key], [...path, key]);
  })(JSON.parse(text), ["root"]);
  places.push(...["every", "failedSince", "recheckAt", "kinds", "data_base64"].map((key) => ["root", key]));
  const replaced = fc.tuple(fc.constantFrom(...places), anyValue).map(([path, value]) => {
    const holder: any = { root: JSON.parse(text) };
    path.slice(0, -1).reduce((node, key) => node[key], holder)[path.at(-1)!] = value;
    return JSON.stringify(holder.root);
  });
  const at = fc.nat(text.length);
  return fc.oneof(
    { weight: 4, arbitrary: replaced },
    at.map((end) => text.slice(0, end)),
    fc.tuple(at, awkward).map(([index, more]) => text.slice(0, index) + more + text.slice(index)),
  );
}

function holds<T>(promise: string, input: fc.Arbitrary<T>, check: (value: T) => void) {
  test(promise, () => fc.assert(fc.property(input, check), { seed: 1, numRuns: 1000 }));
}

/** The result, or `undefined` if it was refused with that kind of error. Any other is thrown. */
function unlessRefused<T>(refusal: typeof OplessError, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    expect(error).toBeInstanceOf(refusal);
    return undefined;
  }
}

describe("whatever the damage", () => {
  holds(
    "a record is this primary's or none, and its timers lie ahead",
    damaged(thing.status.opless.thing),
    (text) => {
      const { record, cause } = stateOf(declared, { ...thing, status: { opless: { thing: text } } })!;
      if (!record) return void expect(cause).toBe("created");
      expect(record.uid).toBe(owner.uid);
      expect(nextTick(record, 1.8e12)).toBeGreaterThan(1.8e12);
    },
  );

  holds(
    "a mark proves nothing on another object",
    damaged(near.metadata.annotations["opless.dev/mark"]),
    (text) => {
      const object = annotated(near, "opless.dev/mark", text);
      expect(fingerprintOf("thing", place, object)?.mark.v ?? 1).toBe(1);
      expect(readMark(place, { ...object.metadata, name: "other" })).toBeUndefined();
    },
  );

  holds(
    "intents are lists of text",
    damaged(thing.metadata.annotations["intents.opless.dev/thing"]),
    (text) => {
      const {
        places = [],
        patch = [],
        external = [],
      } = readIntents("thing", annotated(thing, "intents.opless.dev/thing", text));
      expect([...places, ...patch, ...external].filter((id) => typeof id !== "string")).toEqual([]);
    },
  );

  holds("undoing a ledger leaves other people's fields", damaged(ledger), (text) => {
    const { object } = revise(target, manager, readLedger(text), {});
    expect(object).toMatchObject({ metadata: target.metadata, data: { theirs: "kept" } });
  });

  holds("a claim is whole or none", damaged(atob(claim.data.claim)), (text) => {
    const read = parseClaim({ ...claim, data: { claim: Buffer.from(text).toString("base64") } });
    expect(read ?? { v: 1, uid: "", token: "" }).toMatchObject({
      v: 1,
      uid: expect.any(String),
      token: expect.any(String),
    });
  });

  holds(
    "an event is refused for good, or names what can be asked for",
    damaged(JSON.stringify(stored.event)),
    (text) => {
      const trigger = unlessRefused(MalformedEvent, () => decodeTrigger(text));
      if (!trigger) return;
      for (const part of [trigger.name, trigger.namespace])
        expect(collectionPath(Thing, part)).toMatch(/things$/);
    },
  );
});

describe("any text", () => {
  const part = fc.oneof(
    awkward,
    fc.constantFrom("ConfigMap", "Secret", "Pod", "shop", "other", "Secret:shop:a"),
  );
  const narrow = thingReconciler(() => {}, { owns: [ConfigMap] }).declared;
  const ids = fc.oneof(
    fc.array(part, { maxLength: 5 }),
    fc.array(part, { maxLength: 3 }).map((rest) => ["ConfigMap", "shop", ...rest]),
  );

  holds("as an id stays within the declarations", ids, (parts) => {
    const id = parts.join("/");
    const {
      kind = ConfigMap,
      namespace = "shop",
      cluster,
      name = "",
    } = resolveId(narrow, "owns", { namespace: "shop", name: "it" }, id)?.target ?? {};
    expect([kind.kind, namespace, cluster, /^\.\.?$|\//.test(name)]).toEqual([
      "ConfigMap",
      "shop",
      undefined,
      false,
    ]);
    expect(describeId(id)).toContain(parseId(id).kindId.split(".")[0]!.trimEnd());
  });

  holds("as a name comes back from an event unchanged, or is refused", awkward, (name) => {
    const trigger = { reconciler: "thing", name };
    const read = unlessRefused(MalformedEvent, () =>
      decodeTrigger(JSON.stringify({ ...toEvent({ ...trigger, name: "a" }).toJSON(), data: trigger })),
    );
    if (read) expect(decodeURIComponent(encodeURIComponent(read.name))).toBe(name);
  });

  holds(
    "as a key in a path finds that key and nothing inherited",
    fc.array(awkward, { minLength: 1 }),
    (texts) => {
      const keys = texts.map((key) => key.replaceAll('"', ""));
      const path = keys.map((key) => `["${key}"]`).join("");
      expect(splitPath(path)).toEqual(keys);
      expect(
        valueAt(
          keys.reduceRight<unknown>((value, key) => ({ [key]: value }), "found"),
          path,
        ),
      ).toBe("found");
      expect(valueAt({}, path)).toBeUndefined();
      expect(pointer(...texts).split("/")).toHaveLength(texts.length + 1);
    },
  );

  const word = fc.oneof(awkward, fc.stringMatching(/^[a-z]{1,4}$/));
  holds("in a selector is one term or is refused", fc.tuple(word, word), ([key, value]) => {
    const query = unlessRefused(OplessError, () => selectorQuery([{ key, operator: "In", values: [value] }]));
    if (query) expect(query).toMatch(/^[^\s,()=!]+ in \([^\s,()=!]*\)$/);
  });

  const int64 = fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n });
  holds(
    "beside an int64 in JSON leaves both exact",
    fc.tuple(awkward, int64, anyValue),
    ([text, large, more]) => {
      const plain = JSON.parse(JSON.stringify(more));
      const json = `{${JSON.stringify(text)}:[${large},-${large},"${large}",0.${large},${JSON.stringify(plain)}]}`;
      const [[key, values]] = Object.entries(parseJson<Record<string, unknown[]>>(json)) as any;
      expect([key, ...values.slice(0, 4)]).toEqual([text, large, -large, `${large}`, Number(`0.${large}`)]);
      expect(JSON.parse(toJson(values[4]))).toEqual(plain);
    },
  );
});
