// What the test has done, and what its own function and disks have seen. Nothing here comes from the engine,
// apart from whether a run came to its end.

/** One call of the function. */
export interface Call {
  at: number;
  name: string;
  uid: string;
  generation: number;
  revision: string;
  /** The precious things that it asked for, such as `disks/g1-a`. */
  asked: Set<string>;
  /** How the run ended, unless it crashed before it could leave a record. */
  outcome?: string;
}

/** The deletion of a precious thing. */
export interface Deletion {
  at: number;
  slot: string;
  /** Kubernetes' garbage collector did it. */
  collected?: boolean;
}

export type Justification = "edit" | "pruneAfter" | "consent" | "primaryDeleted";

/** The primary that a slot such as `far/g1-a` is named after. */
export const primaryOf = (slot: string) => /\/(g\d+)(-.)?$/.exec(slot)?.[1];

export class History {
  readonly calls: Call[] = [];
  readonly diskDeletions: Deletion[] = [];
  readonly approvals: { at: number; slot: string }[] = [];
  /** From the request to delete a primary until a namesake has been created. */
  readonly absences: { name: string; from: number; until?: number }[] = [];

  /** Why the rules allowed this deletion, if they did. */
  justify({ at, slot, collected }: Deletion, pruneAfterMs: number): Justification | undefined {
    const name = primaryOf(slot);
    const absences = this.absences.filter((each) => each.name === name && each.from <= at);
    if (absences.some(({ until = Infinity }) => collected || at <= until)) return "primaryDeleted";
    const earlier = this.calls.filter((call) => call.name === name && call.at < at);
    const last = earlier.at(-1);
    if (!last || collected || last.asked.has(slot)) return undefined;

    const calls = earlier.filter(({ uid }) => uid === last.uid);
    const asks = ({ asked }: Call) => asked.has(slot);
    // A run that crashed has not ended the wait of what it asked for again.
    const wanted = calls.findLastIndex((call) => asks(call) && call.outcome);
    if (
      this.approvals.some((each) => each.slot === slot && each.at > (calls[wanted]?.at ?? 0) && each.at <= at)
    )
      return "consent";
    if (!calls.some((call) => asks(call) && call.revision === last.revision)) return undefined;

    // An edit counts until the first complete run after it, and not once an input has dropped the thing.
    const complete = calls.findLastIndex((call) => asks(call) && call.outcome === "ready");
    const [before, ...since] = calls.slice(Math.max(complete, 0));
    const dropping = since.slice(Math.max(wanted - Math.max(complete, 0), 0)).filter((call) => !asks(call));
    const latest = dropping.find(({ outcome }) => outcome === "ready") ?? last;
    if (latest.generation !== before!.generation) return "edit";
    const dropped = calls.slice(wanted + 1).find((call) => !asks(call))!;
    return at - dropped.at >= pruneAfterMs ? "pruneAfter" : undefined;
  }
}
