import type { Dependent } from "../../api/context.ts";
import { hasCode, isKindNotServed } from "../../kube/errors.ts";
import { type AnyObject, isSecret, type KubeObject } from "../../kube/object.ts";
import { splitPath, valueAt } from "../../kube/paths.ts";
import { describeId } from "../../record/ids.ts";
import { absent, appliedEntry, deleterOf, namesOwner, readMark, sight } from "../../record/mark.ts";
import { fieldManager } from "../../record/names.ts";
import { readinessOf } from "../../record/readiness.ts";
import { inputKey, type Item } from "../../record/record.ts";
import { type Content, contentOf, withPaths } from "./content.ts";
import { trackObjects } from "../inventory/inputs.ts";
import { describeDifferences, managersOf } from "./managers.ts";
import { claim, letGo, refusedView } from "./ownership.ts";
import { preview } from "../cluster/preview.ts";
import { explained, Waiting } from "../run/problems.ts";
import { contains, inOrder, overlay, project } from "./shapes.ts";
import type { Wish } from "./desired.ts";
import {
  createIfAbsent,
  deleteToRecreate,
  immutableFields,
  remark,
  terminalIfHopeless,
  update,
  updateIfSame,
} from "./write.ts";

export interface Applied {
  outcome: Dependent<KubeObject>["outcome"];
  item: Item;
  /** In a dry run, the object as it would be after the write that was left out. */
  imagined?: KubeObject;
}

const maxAttempts = 6;

/** Makes one dependent exist as desired, with as few requests as the record and the hint allow. */
export async function applyDependent(wish: Wish): Promise<Applied> {
  try {
    const quick = await withoutReading(wish);
    if (quick) return quick;
    for (let attempt = 1; ; attempt++) {
      try {
        const applied = await afterReading(wish);
        if (applied) return applied;
      } catch (error) {
        if (!lostRace(error) || attempt >= maxAttempts) throw error;
      }
      if (attempt > maxAttempts)
        throw new Waiting("Terminating", `${describeId(wish.target.id)} is being replaced.`);
    }
  } catch (error) {
    if (isKindNotServed(error)) throw error;
    watchIfUnmarked(wish);
    throw explained(`apply ${describeId(wish.target.id)}`, terminalIfHopeless(wish, error));
  }
}

/** The watch on dependents does not show an object that could not be adopted, so it becomes an input. */
function watchIfUnmarked({ run, target }: Wish): void {
  const live = run.unsettled.get(target.id);
  if (live && !namesOwner(sight(run.owner.reconciler, target, live)?.mark, run.owner))
    trackObjects(run, target, refusedView, [live]);
}

/** The object is no longer the one that was read. */
const lostRace = (error: unknown) =>
  hasCode(error, 409) ||
  (hasCode(error, 422) && error.status.details?.causes?.some(({ field }) => field === "metadata.uid"));

async function withoutReading(wish: Wish): Promise<Applied | undefined> {
  const { run, target, options } = wish;
  const item = run.itemsBefore.get(target.id);
  if (run.dry || run.suspects.has(target.id)) return undefined;
  if (item && wish.matches(item.stamp) && !wish.comparedByReading) {
    return { outcome: item.fingerprint === absent ? "finished" : "unchanged", item };
  }
  const wasRefused = run.inputsBefore.has(inputKey({ id: target.id, ...refusedView }));
  // A lazy function is not called, and an adoption not tried blindly, for an object that may exist.
  const adoptsAny = typeof options.adopt === "object" ? !options.adopt.when : options.adopt;
  const expectsOne = wasRefused || adoptsAny || typeof options.createOnly === "function";
  const needsLive =
    wish.comparedByReading || options.createOnly || options.ignore || (run.before?.churn ?? 0) > 1;
  try {
    if (!item) return expectsOne ? undefined : await create(wish);
    // The record may be forged. Only a fingerprint has been held against a mark, by the watcher or a list.
    const proven = run.verified && item.fingerprint && item.fingerprint !== absent;
    if (needsLive || !proven || !item.stamp || !item.uid) return undefined;
    const stamp = wish.newStamp();
    const reply = await updateIfSame(wish, stamp, item.uid);
    noteIfUnexplained(wish);
    run.changed("update", target);
    return { outcome: "updated", item: itemOf(wish, reply, stamp) };
  } catch (error) {
    if (hasCode(error, 409) || (item && hasCode(error, 422))) return undefined;
    throw error;
  }
}

async function create(wish: Wish): Promise<Applied> {
  const { run, target, options } = wish;
  let { content } = wish;
  if (typeof options.createOnly === "function") {
    const lazy = contentOf(target.kind, await options.createOnly(), describeId(target.id));
    if (isSecret(target.kind)) run.secrets.learn(lazy.data);
    content = overlay(content, lazy) as Content;
  }
  const stamp = wish.newStamp();
  const reply = run.dry ? undefined : await createIfAbsent(wish, content, stamp);
  run.changed(
    "create",
    target,
    preview(run, target.kind, () => ({ after: wish.show(content) })),
  );
  const imagined = reply ? undefined : (wish.show(content) as KubeObject);
  return { outcome: "created", item: itemOf(wish, reply, stamp), imagined };
}

/** Returns nothing after deleting the object to recreate it. */
async function afterReading(wish: Wish): Promise<Applied | undefined> {
  const { run, target, options } = wish;
  const recorded = run.itemsBefore.get(target.id);
  const live = await run.get(target);
  const done =
    options.once && wish.matches(recorded?.stamp) ? (recorded.done ?? howItEnded(wish, live)) : undefined;
  if (done && recorded && (!live || live.metadata.deletionTimestamp)) {
    return { outcome: "finished", item: { ...itemOf(wish, live, recorded.stamp as string), done } };
  }
  if (!live) return create(wish);

  run.unsettled.set(target.id, live);
  if (options.leave?.(live)) return letGo(run, target, live);
  const adopting = (await claim(run, target, live, options.adopt)) === "adopt";
  if (live.metadata.deletionTimestamp) {
    run.suspects.add(target.id);
    if (!recorded) run.items.set(target.id, { id: target.id });
    throw new Waiting(
      "Terminating",
      `${describeId(target.id)} is being deleted, and will be made again when it is gone.`,
    );
  }
  const mark = readMark(target, live.metadata);
  const stamp =
    wish.matches(mark?.stamp) && (!wish.comparedByReading || contains(live.data, wish.managed.data))
      ? mark.stamp
      : wish.newStamp();
  const drifted = itemOf(wish, live, stamp).fingerprint !== recorded?.fingerprint || !recorded?.stamp;
  const marked = contains(live.metadata, wish.marks(stamp));
  const intact = options.createOnly || (wish.comparedByReading ? contains(live, wish.managed) : !drifted);
  if (marked && intact && (options.createOnly || inOrder(live, wish.managed))) {
    return { outcome: "unchanged", item: { ...itemOf(wish, live, stamp), done } };
  }

  const content = options.createOnly ? { metadata: {} } : withIgnoredFields(wish, live);
  const applied = await replace(wish, live, content, stamp, { adopting, drifted });
  if (!drifted) noteIfUnexplained(wish, live);
  else if (run.trigger.hint?.contested) run.contested.push(explainChange(wish, live));
  if (applied) applied.item.done = done;
  return applied;
}

async function replace(
  wish: Wish,
  live: AnyObject,
  content: Content,
  stamp: string,
  how: { adopting: boolean; drifted: boolean },
): Promise<Applied | undefined> {
  const { run, target, options } = wish;
  const sides = preview(run, target.kind, () => {
    const owned = project(live, content, appliedEntry(run.owner.reconciler, live.metadata)?.fieldsV1);
    return { before: wish.show(contentOf(target.kind, owned, "")), after: wish.show(content) };
  });
  let reply: KubeObject | undefined;
  try {
    if (!run.dry)
      reply = await (options.createOnly
        ? remark(wish, live, stamp)
        : update(wish, live, content, stamp, how));
  } catch (error) {
    const mark = readMark(target, live.metadata);
    const mayDelete = namesOwner(mark, run.owner) && deleterOf(mark, live.metadata) === run.owner.uid;
    if (!options.recreate || !mayDelete || !immutableFields(error)) throw error;
    await deleteToRecreate(wish, live, stamp);
    return undefined;
  }
  run.changed("update", target, sides);
  const imagined = reply ? undefined : (overlay(live, content) as KubeObject);
  return { outcome: "updated", item: itemOf(wish, reply, stamp), imagined };
}

/** Leaving out a field that only we own would reset it, so it goes back with the value that it has. */
function withIgnoredFields({ content, options, run }: Wish, live: KubeObject): Content {
  const manager = fieldManager(run.owner.reconciler);
  return withPaths(content, options.ignore ?? [], (path) =>
    managersOf(live, splitPath(path), manager).length > 0 ? undefined : valueAt(live, path),
  );
}

function itemOf({ run, target }: Wish, object: KubeObject | undefined, stamp: string): Item {
  const fingerprint = (object && sight(run.owner.reconciler, target, object)?.fingerprint) ?? absent;
  return {
    id: target.id,
    stamp,
    uid: object?.metadata.uid,
    fingerprint,
    at: object?.metadata.resourceVersion,
  };
}

/** A finished Job may already be on its way out. */
export function howItEnded({ target, run }: Wish, live: KubeObject | undefined): Item["done"] {
  if (!live || !namesOwner(readMark(target, live.metadata), run.owner)) return undefined;
  const { state } = readinessOf(target.kind, {
    ...live,
    metadata: { ...live.metadata, deletionTimestamp: undefined },
  });
  return state === "waiting" ? undefined : state;
}

const explainChange = ({ run, target, managed }: Wish, live: KubeObject) =>
  `${describeId(target.id)}: ${describeDifferences(run.owner.reconciler, live, managed)}`;

/** New content with the same primary, the same inputs and the same code comes from a clock or from chance. */
function noteIfUnexplained(wish: Wish, live?: KubeObject): void {
  const { before, seen, hasNews, trigger, reconciler, unstable } = wish.run;
  const sameRun = before?.seen === seen && before.by === reconciler.version?.current;
  if (sameRun && !hasNews && trigger.cause !== "timer" && trigger.cause !== "reload") {
    unstable.push(live ? explainChange(wish, live) : describeId(wish.target.id));
  }
}
