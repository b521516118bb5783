/** What a key, a number or an object takes in the heap, besides any text. */
const bytesPerValue = 24;

/** Roughly how much memory parsed JSON takes. It does not recurse, so any nesting is safe. */
export function sizeOf(json: unknown): number {
  let bytes = 0;
  for (const pending = [json]; pending.length > 0;) {
    const value = pending.pop();
    bytes += bytesPerValue + (typeof value === "string" ? value.length : 0);
    if (typeof value === "object" && value) for (const each of Object.values(value)) pending.push(each);
  }
  return bytes;
}
