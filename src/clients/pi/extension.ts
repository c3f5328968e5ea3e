// How pi loads an extension.
import path from "node:path";
import { asCount } from "../../base/json.ts";
import type { Extensible } from "../extension.ts";
import { piHome } from "./files.ts";
import { translateMessage } from "./messages.ts";
import { piSummariser } from "./summary-settings.ts";

export const piExtension: Extensible = {
  summariser: piSummariser,
  installedFile: () => path.join(piHome(), "extensions", "lagan.js"),
  launch: (folder, args) => ({ args: ["-e", path.join(folder, "index.js"), ...args], env: {} }),
  translate: (message, line) => translateMessage(message, { at: asCount(message.timestamp), line }),
};
