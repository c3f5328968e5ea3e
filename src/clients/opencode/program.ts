// The opencode that is on the PATH, and where it keeps its files.
import os from "node:os";
import path from "node:path";
import { parseHandEdited } from "../../system/hand-edited.ts";
import { askProgram, type Program } from "../../system/programs.ts";

export const OPENCODE: Program = { command: "opencode", title: "opencode" };
/** A config in this variable beats those in opencode's files. */
export const CONTENT = "OPENCODE_CONFIG_CONTENT";
const USUAL_FOLDERS = { CONFIG: ".config", DATA: ".local/share", STATE: ".local/state", CACHE: ".cache" };

export const isSecondVersion = (): boolean => !/(?:^|[ v])1\./.test(askProgram(OPENCODE, ["--version"]));

/** What the user has put in that variable. */
export const readInlineConfig = (): unknown =>
  parseHandEdited(CONTENT, Buffer.from(process.env[CONTENT] ?? "")).value;

/** opencode follows the XDG variables on every system. */
export const opencodeFolder = (kind: keyof typeof USUAL_FOLDERS): string =>
  path.join(process.env[`XDG_${kind}_HOME`] || path.join(os.homedir(), USUAL_FOLDERS[kind]), "opencode");
