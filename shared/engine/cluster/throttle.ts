import pLimit from "p-limit";

export type Turnstile = <T>(request: () => Promise<T>, signal?: AbortSignal) => Promise<T>;

/** A request that hangs, in an admission webhook for instance, makes room for another after this long. */
const patienceMs = 1000;

/**
 * Bounds the requests that all runs together have in flight. Each takes a TLS connection, and hundreds of
 * those cost both ends more than they gain.
 */
export function turnstile(width: number): Turnstile {
  const limit = pLimit(width);
  return (request, signal) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const giveUp = () => reject(signal?.reason);
      const waits = limit.activeCount + limit.pendingCount >= width;
      if (waits) signal?.addEventListener("abort", giveUp);
      const pass = (makeRoom: (value?: unknown) => void) => {
        if (waits) signal?.removeEventListener("abort", giveUp);
        const timer = setTimeout(makeRoom, patienceMs);
        const send = async () => {
          signal?.throwIfAborted();
          return request();
        };
        void send()
          .then(resolve, reject)
          .then(() => makeRoom(clearTimeout(timer)));
      };
      void limit(() => new Promise(pass));
    });
}
