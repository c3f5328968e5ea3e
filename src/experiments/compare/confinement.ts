// What the client is started with, so that a run stays in its worktree and leaves nothing for the next.
import fs from "node:fs";
import path from "node:path";
import { flagValue, beforeDoubleDash } from "../../base/arguments.ts";
import { LaganError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json.ts";
import { programWord, shellWord } from "../../system/shell-words.ts";

const FILE_TOOLS = "Read|Write|Edit|MultiEdit|NotebookEdit|Glob|Grep|LSP";
const BYPASS = "--dangerously-skip-permissions";
const PERMITTING = ["--allowedTools", "--allowed-tools", "--permission-mode", "--settings", BYPASS];
const RESERVED: readonly (readonly [flags: readonly string[], why: string])[] = [
  [["--bare", "--safe-mode"], "it switches off the hook that keeps file tools in the worktree"],
  [
    ["--resume", "-r", "--continue", "-c", "--fork-session", "--session-id", "--worktree", "-w"],
    "lagan chooses each run's session and worktree",
  ],
  [["--input-format", "--output-format", "--"], "lagan talks to the client itself"],
];

const findFlag = (args: readonly string[], flags: readonly string[]): string | undefined =>
  flags.find((flag) => args.some((arg) => arg === flag || arg.startsWith(`${flag}=`)));

export function checkClientArgs(args: readonly string[]): void {
  for (const [flags, why] of RESERVED) {
    const flag = findFlag(args, flags);
    if (flag) throw new LaganError(`${flag} cannot be passed to Claude Code here: ${why}.`, "usage");
  }
}

export const passesPermissions = (args: readonly string[]): boolean =>
  findFlag(beforeDoubleDash(args), PERMITTING) !== undefined;

/** Left to itself, the client may choose auto mode, or the mode that the snapshot's session was in. */
export function modeArgs(args: readonly string[]): string[] {
  return flagValue(args, "--permission-mode") || findFlag(args, [BYPASS])
    ? []
    : ["--permission-mode", "manual"];
}

interface Confinement {
  readonly settings: JsonObject;
  /** Whether the client has run the guard. A managed setting can forbid that. */
  isActive(): boolean;
  /** The ids of the tool calls that the guard refused. */
  refused(): string[];
}

export function confine(programDir: string, worktree: string, log: string): Confinement {
  const words = [path.join(programDir, "compare-guard.js"), worktree, log];
  const hooks = [
    { type: "command", command: [programWord(process.execPath), ...words.map(shellWord)].join(" ") },
  ];
  return {
    settings: {
      disableAllHooks: false,
      hooks: { UserPromptSubmit: [{ hooks }], PreToolUse: [{ matcher: FILE_TOOLS, hooks }] },
      permissions: { deny: ["EnterWorktree"] },
      env: { CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1" },
    },
    isActive: () => fs.existsSync(log),
    refused: () => fs.readFileSync(log, "utf8").split("\n").filter(Boolean),
  };
}
