import { canonical } from "../../record/hash.ts";
import { parseId } from "../../record/ids.ts";
import { inputKey, itemKey, type RunRecord } from "../../record/record.ts";
import type { Run } from "../run/run.ts";
import type { Scope } from "../run/scope.ts";
import { spawnedBy } from "../run/spawned.ts";
import { knownKinds } from "./targets.ts";

const orNothing = <T>(values: Iterable<T>): T[] | undefined => {
  const list = [...values];
  return list.length > 0 ? list : undefined;
};

/** An incomplete run keeps what it did not reach. */
const merged = (run: Run, now: Iterable<string>, before: string[] = []) =>
  orNothing([...new Set([...now, ...(run.complete ? [] : before)])].sort());

const pathsOf = ({ scopes }: Run, wanted: (scope: Scope) => boolean) =>
  orNothing(
    [...scopes.values()]
      .filter(wanted)
      .map(({ path }) => path)
      .sort(),
  );

const maxChurn = 9;

/** The record that a run leaves, apart from its verdict. */
export function nextRecord(run: Run): RunRecord {
  const { before, reconciler } = run;
  const items = orNothing(run.items.values());
  // A run depends only on what it has read, so inputs that it did not reach are dropped.
  const inputs = orNothing(run.inputs.values());
  const known = Object.entries(knownKinds(run));
  const used = new Set(
    known.length > 0 ? [...(items ?? []), ...(inputs ?? [])].map(({ id }) => parseId(id).kindId) : [],
  );
  const kinds = orNothing(known.filter(([id]) => used.has(id)));
  const statusFields = Object.keys(run.status).filter((key) => run.status[key] !== undefined);
  return {
    v: 1,
    uid: run.owner.uid,
    seen: run.seen,
    by: reconciler.version?.current,
    as: reconciler.for.version,
    closed: pathsOf(run, ({ complete, path }) => complete && path !== ""),
    open: pathsOf(run, ({ complete }) => !complete),
    items,
    inputs,
    kinds: kinds && Object.fromEntries(kinds),
    actions: merged(run, run.actions, before?.actions),
    fields: merged(run, statusFields, before?.fields),
    conditions: merged(run, run.conditions.keys(), before?.conditions),
    every: run.every,
    recheckAt: run.recheckAt,
    churn: run.dry
      ? before?.churn
      : run.unstable.length > 0
        ? Math.min((before?.churn ?? 0) + 1, maxChurn)
        : undefined,
    witness: run.witness || undefined,
    spawned: spawnedBy(reconciler, run.primary)?.declared,
  };
}

/** Leaves out what depends on timing, so that a run that changed nothing writes nothing. */
export function essenceOf({ items = [], inputs = [], recheckAt, ...rest }: RunRecord, dry: boolean): string {
  return canonical({
    ...rest,
    items: Object.fromEntries(items.map(({ at: _at, wave: _wave, ...item }) => [itemKey(item), item])),
    inputs: Object.fromEntries(inputs.map(({ version, ...input }) => [inputKey(input), version])),
    // An instant worked out from the clock differs in every dry run.
    recheckAt: dry ? recheckAt !== undefined : recheckAt,
  });
}
