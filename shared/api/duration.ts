/** Milliseconds, or text such as `"30s"`, `"5m"` or `"1h"`. */
export type Duration = number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;
