import { AsyncLocalStorage } from "node:async_hooks";

/** A part of a run that completes, prunes and fails on its own. The run itself is the root scope. */
export class Scope {
  /** Names joined by `/`, each percent-encoded. Empty for the root. */
  readonly path: string;
  /** The same for people to read. */
  readonly title: string;
  readonly root: Scope;
  readonly cluster?: string;
  /** Its function has returned. */
  returned = false;
  value?: unknown;
  /** A call in it waited or failed, even if the author caught that, so what it wants is not fully known. */
  broken = false;

  constructor(parent?: Scope, name = "", cluster?: string) {
    this.path = (parent?.path ? `${parent.path}/` : "") + encodeURIComponent(name);
    this.title = parent?.path ? `${parent.title}/${name}` : name;
    this.root = parent?.root ?? this;
    this.cluster = cluster ?? parent?.cluster;
  }

  get complete(): boolean {
    return this.returned && !this.broken;
  }
}

/** The scope of an item whose record was lost, or that may have moved. It goes only when every scope is complete. */
export const unknownScope = "?";

// Calls follow the async context rather than the ctx object that they are made on. Otherwise a call on the
// outer ctx from inside a failing scope would count as the root's, and the root would prune it.
const entered = new AsyncLocalStorage<Scope>();

export const within = <T>(scope: Scope, part: () => T): T => entered.run(scope, part);

export function currentScope(root: Scope): Scope {
  const scope = entered.getStore();
  return scope?.root === root ? scope : root;
}
