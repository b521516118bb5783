import type { TerminalError } from "../../api/errors.ts";
import { ClusterUnreachableError } from "../../kube/breaker.ts";
import { ClusterConfigError, ClusterGoneError } from "../../kube/clusters.ts";
import { hasCode, messageOf, OplessError } from "../../kube/errors.ts";
import { describeId, type Target } from "../../record/ids.ts";

/** Ends a run or a scope as not ready yet. */
export class Waiting extends OplessError {
  override name = "Waiting";
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** A failure that is retried, with a reason of its own. */
export class Failure extends OplessError {
  override name = "Failure";
  readonly reason: string;

  constructor(reason: string, message: string, cause?: unknown) {
    super(message, { cause });
    this.reason = reason;
  }
}

/** Why a primary is not ready. */
export interface Problem {
  state: "waiting" | "failed" | "stalled";
  reason: string;
  message: string;
  scope?: string;
  /** The id of the other cluster that it arose in. */
  cluster?: string;
  /** Set for errors that the author's code threw. */
  stack?: string;
}

// By name, because an operator may be bundled with its own copy of the class.
const isTerminal = (error: unknown): error is TerminalError =>
  error instanceof Error && error.name === "TerminalError";

export function problemOf(error: unknown): Problem {
  const message = messageOf(error) || "An error with no message was thrown.";
  if (error instanceof Waiting) return { state: "waiting", reason: error.reason, message };
  if (error instanceof Failure) return { state: "failed", reason: error.reason, message };
  if (isTerminal(error)) return { state: "stalled", reason: error.reason, message, stack: error.stack };
  const stack = error instanceof Error && !(error instanceof OplessError) ? error.stack : undefined;
  return { state: "failed", reason: "ReconcileError", message, stack };
}

/** Says what was being done, and adds the remedy where it is known. */
export function explained(doing: string, error: unknown): unknown {
  if (error instanceof Waiting || error instanceof Failure || isTerminal(error)) return error;
  if (!(error instanceof OplessError)) return error;
  const text = `Cannot ${doing}: ${error.message.replace(/\.$/, "")}.`;
  if (error instanceof ClusterUnreachableError) return new Failure("ClusterUnreachable", text, error);
  if (error instanceof ClusterGoneError || error instanceof ClusterConfigError) {
    return new Failure("ClusterMisconfigured", text, error);
  }
  if (hasCode(error, 403) && /cannot \w+ resource/.test(text)) {
    return new Failure("Forbidden", `${text} Grant that permission: "opless build" prints the RBAC.`, error);
  }
  return new Failure(hasCode(error, 400, 422) ? "Invalid" : "RequestFailed", text, error);
}

/** For `.catch`: the same, for something done to one object. */
export const rethrow =
  (doing: string, { id }: Target) =>
  (error: unknown) => {
    throw explained(`${doing} ${describeId(id)}`, error);
  };

const severity = { failed: 0, stalled: 1, waiting: 2 };

/** One verdict from many problems. A retryable failure leads, as it decides that there is a retry. */
export function summarize(problems: Problem[]): Problem | undefined {
  const lines = problems
    .map((each) => ({ ...each, message: each.scope ? `${each.scope}: ${each.message}` : each.message }))
    // Side-by-side calls end in any order, and an unchanged outcome must give an unchanged status.
    .sort((a, b) => severity[a.state] - severity[b.state] || (a.message < b.message ? -1 : 1));
  const [first] = lines;
  const message = [...new Set(lines.map((line) => line.message))].join("\n");
  return first && { ...first, message, stack: lines.find(({ stack }) => stack)?.stack };
}
