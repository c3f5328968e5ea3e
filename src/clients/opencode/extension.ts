// How opencode loads a plugin.
import path from "node:path";
import { pathToFileURL } from "node:url";
import { asArray, valueAt, withValueAt } from "../../base/json.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";
import type { Extensible } from "../extension.ts";
import { nativeOf, nativesIn, type Native } from "../translated/session.ts";
import { configFolder, usualDatabase } from "./database.ts";
import { CONTENT } from "./launcher.ts";
import { piecesOf } from "./messages.ts";
import { isSecondVersion } from "./program.ts";
import { readOpencodeSession } from "./session.ts";
import { opencodeSummariser } from "./summary-settings.ts";

/** 2.x otherwise works through a background service, which has an environment of its own. */
function standalone(args: readonly string[]): readonly string[] {
  if (args.includes("--standalone") || !isSecondVersion()) return args;
  return args.toSpliced(args[0] === "run" ? 1 : 0, 0, "--standalone");
}

/** 1.x clears a result by marking it with a time, and keeps its text. */
function unclear(messages: readonly Native[]): () => void {
  const cleared = messages
    .flatMap(({ parts }) => nativesIn(parts).map(({ state }) => nativeOf(state)))
    .filter(({ time }) => nativeOf(time).compacted)
    .map((state) => ({ state, time: state.time, output: state.output }));
  for (const { state, time } of cleared) state.time = { ...nativeOf(time), compacted: undefined };
  return () => {
    for (const { state, time, output } of cleared) if (state.output === output) state.time = time;
  };
}

export const opencodeExtension: Extensible = {
  summariser: opencodeSummariser,
  installedFile: () => path.join(configFolder(), "plugins", "lagan.js"),
  launch(folder, args) {
    const own = parseHandEdited(CONTENT, Buffer.from(process.env[CONTENT] ?? "")).value;
    const plugins = [...asArray(valueAt(own, ["plugin"])), pathToFileURL(folder).href];
    return {
      args: standalone(args),
      env: { [CONTENT]: JSON.stringify(withValueAt(own, ["plugin"], plugins)) },
    };
  },
  piecesOf,
  unclear,
  fileOf: (id) => `${usualDatabase()}#${id}`,
  requestsIn: (file) => readOpencodeSession(file, { skim: true }).requests,
};
