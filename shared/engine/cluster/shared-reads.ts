import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** A read waits no longer than this for the one before it. */
const gatherMs = 25;

function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
    signal.throwIfAborted();
    setMaxListeners(0, signal);
    signal.addEventListener("abort", abort);
  });
}

/**
 * Lets runs that want the same thing at the same time share one request. A read joins only a request that
 * has yet to be sent, so its answer is as fresh as one of its own would be.
 */
export class SharedReads {
  readonly #sent = new Map<string, Promise<unknown>>();
  readonly #next = new Map<string, Promise<unknown>>();

  read<T>(key: string, ask: (signal?: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    let next = this.#next.get(key) as Promise<T> | undefined;
    if (!next) {
      const sent = this.#sent.get(key);
      if (!sent) return this.#send(key, ask(signal));
      next = Promise.race([sent, sleep(gatherMs)]).then(() => {
        this.#next.delete(key);
        return this.#send(key, ask());
      });
      this.#next.set(key, next);
    }
    // The author's code may change what it is given.
    return untilAborted(next, signal).then((answer) => structuredClone(answer));
  }

  #send<T>(key: string, request: Promise<T>): Promise<T> {
    const forget = () => this.#sent.get(key) === ended && this.#sent.delete(key);
    const ended: Promise<unknown> = request.then(forget, forget);
    this.#sent.set(key, ended);
    return request;
  }
}
