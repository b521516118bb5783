import { setImmediate } from "node:timers/promises";

let last: Promise<unknown> = Promise.resolve();

/**
 * Resolves in a turn of the event loop that no other caller gets. Work on a long list calls it between small
 * steps, so each reply that a fresh edit needs waits for one step, however many lists are under way.
 */
export const ownTurn = (): Promise<unknown> => (last = last.then(() => setImmediate()));

/**
 * Resolves in a turn whose microtasks are the caller's alone. The author's code is entered and resumed after
 * it: ending code that blocks drops all pending microtasks, and none of those may be another run's.
 */
export const separateTurn = (): Promise<void> => setImmediate();
