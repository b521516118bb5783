import { AsyncLocalStorage } from "node:async_hooks";
import type { Run } from "../inventory/inventory.ts";
import type { Scope } from "../outcome.ts";

/** Where code runs. `onPromise` is set in the author's own code, and not in the work that a call starts. */
export interface Frame {
  run: Run;
  scope: Scope;
  /** The key of the action whose step this is. */
  action?: string;
  onPromise?(promise: Promise<unknown>, parent?: Promise<unknown>): (() => void) | undefined;
}

// Calls follow the async context rather than the ctx object that they are made on. Otherwise a call on the
// outer ctx from inside a failing scope would count as the root's, and the root would prune it.
const current = new AsyncLocalStorage<Frame>();

export const within = <T>(frame: Frame, part: () => T): T => current.run(frame, part);

export const currentFrame = (): Frame | undefined => current.getStore();

export const currentRun = (): Run | undefined => current.getStore()?.run;

export function currentScope(run: Run): Scope {
  const frame = current.getStore();
  return frame?.run === run ? frame.scope : run.outcome.root;
}
