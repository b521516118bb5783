/** A watch outlives its last user by this long, as records often drop and regain an entry. */
const lingerMs = 30_000;

/** Reference-counted watches: each is started for its first user and stopped after its last. */
export class SharedPool<T extends { stop(): void }> {
  readonly #entries = new Map<string, { value: T; users: number; timer?: NodeJS.Timeout }>();

  get(key: string): T | undefined {
    return this.#entries.get(key)?.value;
  }

  acquire(key: string, make: () => T): T {
    const entry = this.#entries.get(key) ?? { value: make(), users: 0 };
    this.#entries.set(key, entry);
    entry.users++;
    clearTimeout(entry.timer);
    return entry.value;
  }

  release(key: string): void {
    const entry = this.#entries.get(key);
    if (!entry || --entry.users > 0) return;
    entry.timer = setTimeout(() => {
      this.#entries.delete(key);
      entry.value.stop();
    }, lingerMs).unref();
  }

  stop(): void {
    for (const { value, timer } of this.#entries.values()) {
      clearTimeout(timer);
      value.stop();
    }
    this.#entries.clear();
  }
}
