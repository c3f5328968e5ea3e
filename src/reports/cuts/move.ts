// What a move to another client took along, and what stayed behind.
import { clientTitle, type Moved } from "../../actions/move/move.ts";
import { countEntries, type Counts } from "../../core/move/move-text.ts";
import type { BranchReport } from "./branch.ts";
import type { CutItem } from "./trim.ts";

const NOT_CARRIED = [
  "thinking",
  "skills",
  "permissions",
  "hooks and MCP servers",
  "the client's instructions and memory files",
  "subagents' own transcripts",
  "background and scheduled work",
  "checkpoints",
  "the prompt cache",
] as const;

export interface MoveReport extends Pick<
  BranchReport,
  "snapshot" | "forkId" | "forkPath" | "resumeCommand" | "branches" | "dryRun" | "warnings"
> {
  readonly from: { readonly client: string; readonly title: string };
  /** `model` is the one that the client's settings name, for whose window the history was fitted. */
  readonly to: { readonly client: string; readonly title: string; readonly model: string | null };
  /** The source's window, and the estimate for the new session's first request. */
  readonly tokensBefore: number;
  readonly tokensAfter: number;
  /** All that the history has, and the part of it that did not fit the window and can only be recalled. */
  readonly history: Counts;
  readonly leftOut: Counts;
  /** Recalls the whole history. */
  readonly historyId: string;
  readonly filesChanged: readonly string[];
  /** The calls that started background work of which no end was reported. */
  readonly stillRunning: readonly string[];
  readonly notCarried: readonly string[];
  /** Every result and attachment. */
  readonly cuts: readonly (Omit<CutItem, "rule"> & { readonly rule: "move" })[];
}

export function moveReport(moved: Moved): MoveReport {
  const { snapshot, from, to, receiver, history, sessions, tokensBefore, dryRun, warnings } = moved;
  const first = sessions[0]!;
  return {
    snapshot: snapshot.name,
    forkId: first.id,
    forkPath: first.path,
    resumeCommand: first.resume.command,
    branches: sessions.map(({ name, id, path, resume }) => ({
      name,
      forkId: id,
      forkPath: path,
      resumeCommand: resume.command,
    })),
    from: { client: from.name, title: clientTitle(from) },
    to: { client: to.name, title: clientTitle(to), model: receiver.model.id || null },
    tokensBefore,
    tokensAfter: first.tokens,
    history: countEntries(history.entries),
    leftOut: countEntries(first.leftOut),
    historyId: history.ids.at(-1)!,
    filesChanged: history.calls.work.files,
    stillRunning: history.calls.running,
    notCarried: NOT_CARRIED,
    cuts: history.taken.map(({ id, tokens, what, line }) => ({
      id,
      rule: "move",
      tokens,
      folded: true,
      what,
      line,
    })),
    dryRun,
    warnings,
  };
}
