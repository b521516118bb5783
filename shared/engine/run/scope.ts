import { AsyncLocalStorage } from "node:async_hooks";
import type { Run } from "../inventory/inventory.ts";
import type { Scope } from "../outcome.ts";

// Calls follow the async context rather than the ctx object that they are made on. Otherwise a call on the
// outer ctx from inside a failing scope would count as the root's, and the root would prune it.
const current = new AsyncLocalStorage<{ run: Run; scope: Scope }>();

export const within = <T>(run: Run, scope: Scope, part: () => T): T => current.run({ run, scope }, part);

export function currentScope(run: Run): Scope {
  const frame = current.getStore();
  return frame?.run === run ? frame.scope : run.outcome.root;
}
