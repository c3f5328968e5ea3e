// The opencode that is on the PATH.
import { ask, type Program } from "../../system/programs.ts";

export const OPENCODE: Program = { command: "opencode", title: "opencode" };

export const isSecondVersion = (): boolean => !/(?:^|[ v])1\./.test(ask(OPENCODE, ["--version"]));
