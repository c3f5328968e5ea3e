// Output to a pipe has colour only when that is asked for.
import { expect, test } from "vitest";
import { scratchHome } from "../support/lagan.ts";
import { ordinary } from "../support/transcript.ts";

test.for([
  [{ CI: "true" }, false],
  [{ FORCE_COLOR: "false" }, false],
  [{ FORCE_COLOR: "3" }, true],
] as const)("with %j, colour in a pipe is %s", async ([env, isColoured]) => {
  const home = await scratchHome();
  home.save(ordinary());
  expect((await home.spawn(["cost"], { env })).stdout.includes("\x1b[")).toBe(isColoured);
});
