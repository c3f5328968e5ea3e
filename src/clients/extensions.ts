// The clients whose autopilot is a module in their own process.
import type { Extensible } from "./extension.ts";
import { opencodeExtension } from "./opencode/extension.ts";
import { piExtension } from "./pi/extension.ts";

export const EXTENSIBLE: ReadonlyMap<string, Extensible> = new Map([
  ["pi", piExtension],
  ["opencode", opencodeExtension],
]);
