// Answers Codex's hook: shows the core's guard a tool call, with the window and the files that it asks for.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString } from "../../base/json.ts";
import { PointerGuard } from "../../core/cut/guard.ts";
import { readLedger } from "../../store/content/ledger.ts";
import { readWhole } from "../../system/files.ts";
import type { HookCall } from "../client.ts";
import { codexSession } from "./lookup.ts";

const guard = new PointerGuard("mcp__lagan__recall");

/** The rollout has a fork's pointers, and what tools printed. Those that the proxy added are only in the ledger. */
function readWindow(home: string, thread: string): unknown[] | undefined {
  const pieces = codexSession(thread, { skim: false })?.eras.at(-1)?.pieces;
  if (!pieces) return undefined;
  const added = readLedger(home).entries.flatMap((entry) =>
    entry.kind === "proxy" && entry.sessionId === thread ? [entry.edits, entry.logs] : [],
  );
  return [...pieces.map(({ part, response }) => ({ role: response ? "assistant" : "user", part })), ...added];
}

/** Only a plain file is read, since reading a pipe would never end. */
const plainFileText = (file: string): string | undefined =>
  fs.statSync(file, { throwIfNoEntry: false })?.isFile()
    ? unlessFault(() => readWhole(file).toString())
    : undefined;

export async function answerHook({ home, caller = "", input: event }: HookCall): Promise<object> {
  const tool = asString(event.tool) ?? "";
  const given = asObject(event.input) ?? { input: event.input };
  // A hook is given a patch as if it were a command.
  const input = tool === "apply_patch" ? { patch: given.command } : given;
  const reason = await guard.checkCall(
    { agent: caller, tool, input },
    {
      readWindow: () => Promise.resolve(readWindow(home, caller)),
      readFile: (file) => Promise.resolve(plainFileText(path.resolve(asString(event.cwd) ?? "", file))),
    },
  );
  if (reason === undefined) return {};
  const decision = { permissionDecision: "deny", permissionDecisionReason: reason };
  return { hookSpecificOutput: { hookEventName: "PreToolUse", ...decision } };
}
