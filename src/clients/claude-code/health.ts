// What `doctor` says of Claude Code itself: its version, and the settings that defeat the cache.
import { asObject } from "../../base/json.ts";
import type { Health, ScannedFile } from "../client.ts";
import { guarded, type Check } from "../setup/checks.ts";
import { lastClientVersion } from "./billing/scan.ts";
import { hazardsIn, stateFile, stateMember } from "./client-state.ts";
import { clientVersion } from "./launch.ts";
import { settingsFiles } from "./settings.ts";
import { readWhole } from "../../system/files.ts";
import { parseHandEdited } from "../../system/hand-edited.ts";

const TESTED_CLIENT = "2.1.358";

function versionCheck(
  files: readonly ScannedFile[],
  installed: string | undefined,
  mayStart: boolean,
): Check {
  const version = lastClientVersion(files);
  const used = version ? ` The latest session ran on ${version}.` : "";
  if (!mayStart) return { name: "client", status: "ok", message: `Not started in unattended mode.${used}` };
  if (!installed)
    return {
      name: "client",
      status: "warning",
      message: `"claude" is not on the PATH, or does not run.${used}`,
    };
  const tested = installed === TESTED_CLIENT ? "" : `; lagan is tested with ${TESTED_CLIENT}`;
  return { name: "client", status: "ok", message: `Claude Code ${installed}${tested}.` };
}

function settingsChecks(): Check[] {
  const name = "cache settings";
  const state = stateFile();
  const found = (values: unknown, where: string): Check[] =>
    hazardsIn(asObject(values) ?? {}, where).map((hazard) => ({
      name,
      status: "warning",
      message: `${hazard.name} in ${where}: ${hazard.effect}.`,
    }));
  const checks = [
    ...found({ env: process.env }, "the environment"),
    ...(state ? guarded(name, () => found({ env: stateMember(state, "env") }, state)) : []),
    ...settingsFiles().flatMap((file) =>
      guarded(name, () => found(parseHandEdited(file, readWhole(file)).value, file)),
    ),
  ];
  return checks.length > 0 ? checks : [{ name, status: "ok", message: "Nothing that defeats the cache." }];
}

export const health: Health = { version: clientVersion, versionCheck, settingsChecks };
