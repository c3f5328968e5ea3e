// Lets the user pick a session, and hands it to the command that they chose.
import { recovering } from "../../base/errors.ts";
import { percent, shortCount } from "../../base/figures.ts";
import { reject } from "../../core/inputs.ts";
import { windowReport } from "../../reports/context/context.ts";
import { shortId } from "../../reports/words.ts";
import { planWithFlags } from "../../sessions/choices.ts";
import { findSession, sessionId } from "../../sessions/find.ts";
import { openForking } from "../../sessions/open.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { hasSnapshot } from "../../store/content/snapshots.ts";
import { columns, fit, paragraph } from "../layout.ts";
import type { CommonFlags } from "../table/index.ts";
import { print } from "../terminal.ts";
import { refuseIfUnattended } from "../unattended.ts";
import { pick, type PickAction, type ListRow } from "./prompt.ts";

export interface SessionChoice extends ListRow {
  /** Its id or its file. */
  readonly session: string;
  /** The prompt that a snapshot or a branch ends with. */
  readonly at?: number | undefined;
}

function previewSession(workspace: Workspace, session: string): string[] {
  const forking = openForking(findSession(session, workspace.sources), workspace.models, workspace.home);
  const { totalTokens, parts } = windowReport(forking.source, workspace.now, 1);
  const { tokensBefore, cut } = planWithFlags(workspace, forking, {});
  const largest = parts.toSorted((a, b) => b.tokens - a.tokens).slice(0, 3);
  return [
    `Window: ${shortCount(totalTokens)}; ${largest.map(({ name, tokens }) => `${percent(tokens, totalTokens)} ${name}`).join(", ")}`,
    cut.freedTokens > 0
      ? `A cut would free about ${shortCount(cut.freedTokens)} (${percent(cut.freedTokens, tokensBefore)}).`
      : "There is nothing to cut.",
  ];
}

function freeSnapshotName(home: string, file: string): string {
  for (let number = 1; ; number++) {
    const name = `${shortId(sessionId(file))}-${number}`;
    if (!hasSnapshot(home, name)) return name;
  }
}

async function act(
  action: PickAction,
  { session, at }: SessionChoice,
  workspace: Workspace,
  given: CommonFlags,
): Promise<void> {
  const { dir, demo, home, unattended, client } = given;
  const flags = { dir, demo, home, unattended, client };
  const file = findSession(session, workspace.sources);
  if (action === "trim")
    return (await import("../commands/trim.ts")).trimCommand({ ...flags, session: file }, []);
  if (action === "branch")
    return (await import("../commands/branch.ts")).branchCommand({ ...flags, snapshot: file, at }, []);
  if (action === "snapshot") {
    const name = freeSnapshotName(workspace.home, file);
    return (await import("../commands/snapshot.ts")).snapshotCommand({ ...flags, name, session: file, at });
  }
  refuseIfUnattended(flags, "lagan resumes no session.");
  const resume = openForking(file, workspace.models).resume();
  if (demo) print([fit(resume.command, Infinity)]);
  else process.exitCode = await resume.launch([]);
}

export async function browse(
  choices: readonly SessionChoice[],
  { workspace }: Sessions,
  flags: CommonFlags,
): Promise<void> {
  if (!process.stdin.isTTY || !process.stdout.isTTY) reject("--pick needs a terminal.");
  const previews = new Map<string, string[]>();
  const preview = (index: number): string[] => {
    const { session, detail } = choices[index]!;
    if (!previews.has(session))
      previews.set(
        session,
        recovering(
          () => previewSession(workspace, session),
          ({ message }) => [message],
        ),
      );
    return [
      ...(detail ? [paragraph(detail)] : []),
      ...previews.get(session)!.map((line) => fit(line, columns())),
    ];
  };
  const chosen = await pick({ rows: choices, preview }, { clearPromptOnDone: true }).catch(
    (error: unknown) => {
      if (error instanceof Error && error.name === "ExitPromptError") return undefined;
      throw error;
    },
  );
  if (chosen) await act(chosen.action, choices[chosen.index]!, workspace, flags);
}
