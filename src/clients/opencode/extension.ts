// How opencode loads a plugin.
import path from "node:path";
import { pathToFileURL } from "node:url";
import { asArray, valueAt, withValueAt } from "../../base/json.ts";
import type { Extensible } from "../extension.ts";
import { asNative, asNatives, type Native } from "../translated/session.ts";
import { usualDatabase } from "./database.ts";
import { translateMessage } from "./messages.ts";
import { CONTENT, isSecondVersion, opencodeFolder, readInlineConfig } from "./program.ts";
import { readOpencodeSession } from "./session.ts";
import { opencodeSummariser } from "./summary-settings.ts";

/**
 * 2.x otherwise works through a background service, which has an environment of its own and would not load the
 * plugin.
 */
function standalone(args: readonly string[]): readonly string[] {
  if (args.includes("--standalone") || !isSecondVersion()) return args;
  return args.toSpliced(args[0] === "run" ? 1 : 0, 0, "--standalone");
}

/** 1.x clears a result by marking it with a time, and keeps its text. */
function unclear(messages: readonly Native[]): () => void {
  const cleared = messages
    .flatMap(({ parts }) => asNatives(parts).map(({ state }) => asNative(state)))
    .filter(({ time }) => asNative(time).compacted)
    .map((state) => ({ state, time: state.time, output: state.output }));
  for (const { state, time } of cleared) state.time = { ...asNative(time), compacted: undefined };
  return () => {
    for (const { state, time, output } of cleared) if (state.output === output) state.time = time;
  };
}

export const opencodeExtension: Extensible = {
  summariser: opencodeSummariser,
  installedFile: () => path.join(opencodeFolder("CONFIG"), "plugins", "lagan.js"),
  launch(folder, args) {
    const own = readInlineConfig();
    const plugins = [...asArray(valueAt(own, ["plugin"])), pathToFileURL(folder).href];
    const config = JSON.stringify(withValueAt(own, ["plugin"], plugins));
    return { args: standalone(args), env: { [CONTENT]: config } };
  },
  translate: translateMessage,
  unclear,
  findFile: (id) => `${usualDatabase()}#${id}`,
  readRequests: (file) => readOpencodeSession(file, { skim: true }).requests,
};
