import { expect, test } from "vitest";
import { runChild } from "../../infra/local/child.ts";

test("the demo creates, edits, repairs and deletes a WebPage, and exits 0", async () => {
  const output = await runChild(process.execPath, ["--import", "tsx", "scripts/demo.ts"], {
    env: { NO_COLOR: "1" },
  });
  expect(output.match(/^ {2}ok /gm)).toHaveLength(6);
  expect(output).toMatch(/Create the WebPage[^]*Edit its html[^]*is repaired[^]*dependents are gone/);
}, 180_000);
