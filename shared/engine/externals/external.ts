import { randomUUID } from "node:crypto";
import type { ExternalResult } from "../../api/context.ts";
import { TerminalError } from "../../api/errors.ts";
import type { External, ExternalCall } from "../../api/external.ts";
import { messageOf } from "../../kube/errors.ts";
import { isMap } from "../../kube/json.ts";
import { same } from "../../record/hash.ts";
import { describeId, type Target } from "../../record/ids.ts";
import { itemKey } from "../../record/record.ts";
import { type Claim, ClaimFile, claimTarget } from "./claims.ts";
import { ownerLives } from "../dependents/ownership.ts";
import { Failure, problemOf, Waiting } from "../run/problems.ts";
import type { Run } from "../run/run.ts";

export type AnyExternal = External<unknown>;
export type Tools = Pick<ExternalCall<unknown>, "get" | "signal" | "log">;

export interface ExternalWish {
  resource: AnyExternal;
  id: string;
  desired: unknown;
  target: Target;
  adopt?: boolean;
  keep?: boolean;
}

const deletionPollMs = 2000;

/** Whether the claim covers the resource that is there now. */
function covers(resource: AnyExternal, { token, phase }: Claim, actual: unknown): boolean {
  if (!resource.ownerOf) return phase !== "failed";
  const tag = resource.ownerOf(actual);
  return tag === token || (tag === undefined && phase === "pending");
}

function matches({ resource, desired }: ExternalWish, claim: Claim, actual: unknown): boolean {
  if (resource.matches) return resource.matches(desired, actual);
  const shared = isMap(desired) && isMap(actual) ? Object.keys(desired).filter((key) => key in actual) : [];
  const agree = shared.every((key) => same((desired as never)[key], (actual as never)[key]));
  // What `read` cannot see, such as a password, has changed if it differs from what was last written.
  return agree && (!resource.update || same(desired, claim.desired));
}

/** Calls the author's method, and names the resource if it throws. */
async function attempt<T>(doing: string, title: string, method: () => Promise<T>): Promise<T> {
  try {
    return await method();
  } catch (error) {
    if (problemOf(error).reason !== "ReconcileError") throw error;
    throw new Failure("ExternalError", `Cannot ${doing} ${title}: ${messageOf(error)}`, error);
  }
}

/** Makes an external resource exist as desired. `announce` stores the intent, before anything is made. */
export async function ensureExternal(
  run: Run,
  wish: ExternalWish,
  tools: Tools,
  announce: () => Promise<void> | undefined,
): Promise<ExternalResult<unknown, unknown>> {
  const { resource, id, desired, keep } = wish;
  const { reconciler, key, uid } = run.owner;
  const title = `${resource.name} ${id}`;
  const file = new ClaimFile(run, wish.target);
  const found = await file.load();
  const named = found?.reconciler === reconciler && found.owner === key;
  if (found && !named && (await ownerLives(run, found.owner))) {
    throw new Failure("NotOwned", `${title} belongs to ${describeId(found.owner)}. Choose another name.`);
  }

  const inherited = { token: found?.token ?? randomUUID(), state: found?.state, desired: found?.desired };
  const claim: Claim = {
    v: 1,
    resource: resource.name,
    id,
    reconciler,
    owner: key,
    uid,
    keep,
    phase: "made",
    ...inherited,
  };
  const call = (): ExternalCall<unknown> => ({ ...tools, owner: claim.token, state: claim.state });
  const read = () => attempt("read", title, () => resource.read(desired, call()));
  const save = async (phase: Claim["phase"]) => {
    const next = { ...claim, phase, desired };
    run.secrets.learnText(claim.state);
    if (!same(next, file.claim)) await file.save(next);
  };

  const actual = await read();
  const ours = named && actual !== undefined && covers(resource, found, actual);
  if (actual !== undefined && !ours && !wish.adopt) {
    throw new Failure(
      "NotOwned",
      `${title} already exists, and nothing proves that this operator made it. Remove it, choose another name, or adopt it.`,
    );
  }
  await announce();
  const settled = ours && found.phase === "made";
  const outcome =
    actual === undefined ? "created" : settled && matches(wish, claim, actual) ? "unchanged" : "updated";
  const change = { action: outcome === "created" ? "create" : "update", title } as const;
  // What is read outside the cluster leaves no version, so it may always be new.
  run.hasNews = true;
  if (run.dry) {
    if (outcome !== "unchanged" || !same({ ...claim, desired }, found)) run.changes.push(change);
    return { id, outcome, actual, state: outcome === "created" ? undefined : claim.state };
  }

  const create = async () => {
    claim.state = undefined;
    await save("pending");
    try {
      claim.state = await attempt("create", title, () => resource.create(desired, call()));
    } catch (error) {
      // A claim left pending would cover whatever somebody else makes under this name later.
      if ((await read().catch(() => true)) === undefined) await save("failed");
      throw error;
    }
  };

  if (actual === undefined) {
    await create();
  } else if (outcome === "updated" && resource.update) {
    if (!ours) await save("pending");
    // After a crash, a change back to the old values would otherwise look like no change.
    else if (settled && !resource.matches && !same(desired, found.desired)) await save("updating");
    claim.state =
      (await attempt("update", title, async () => resource.update?.(desired, actual, call()))) ?? claim.state;
  } else if (!settled && ours && resource.ownerOf?.(actual) === claim.token) {
    // What `create` returned was lost in a crash, and nothing has used the resource since.
    await attempt("delete", title, () => resource.delete(desired, call()));
    await create();
  } else if (outcome === "updated" && !matches(wish, claim, actual)) {
    throw new TerminalError(
      `${title} differs from what is desired and has no update method. Restore the old values.`,
      {
        reason: "ImmutableField",
      },
    );
  }
  await save("made");
  if (outcome !== "unchanged") run.changes.push(change);
  return { id, outcome, actual, state: claim.state };
}

/** After the author has changed `id`, the same resource may be claimed again under the new one. */
async function isSuperseded(run: Run, resource: AnyExternal, claim: Claim): Promise<boolean> {
  const id = resource.id(claim.desired);
  if (id === claim.id) return false;
  const successor = claimTarget(run, resource.name, id);
  return (
    run.wanted.has(itemKey({ type: "external", id: successor.id })) ||
    (await run.get(successor, true)) !== undefined
  );
}

/** Deletes the resource that a claim proves to be this primary's, and then the claim. */
export async function removeExternal(run: Run, target: Target, tools: Tools): Promise<void> {
  const file = new ClaimFile(run, target);
  const claim = await file.load();
  const { reconciler, uid } = run.owner;
  if (claim?.reconciler !== reconciler || claim.uid !== uid || claim.keep) return;
  const title = `${claim.resource} ${claim.id}`;
  const resource = run.reconciler.externals.find(({ name }) => name === claim.resource) as
    AnyExternal | undefined;
  if (!resource) {
    throw new Failure(
      "Undeclared",
      `Cannot delete ${title}: "externals" no longer lists its kind. Put that back to have it deleted, or delete ${describeId(target.id)} to leave it.`,
    );
  }
  const call = { ...tools, owner: claim.token, state: claim.state };
  const remains = async () => {
    const actual = await attempt("read", title, () => resource.read(claim.desired, call));
    return actual !== undefined && covers(resource, claim, actual);
  };
  if (!(await isSuperseded(run, resource, claim)) && (await remains())) {
    if (!run.dry) await attempt("delete", title, () => resource.delete(claim.desired, call));
    run.changes.push({ action: "delete", title });
    if (!run.dry && (await remains())) {
      run.recheckEvery(deletionPollMs);
      throw new Waiting("Terminating", `${title} is being deleted.`);
    }
  }
  if (!run.dry) await file.remove();
}
