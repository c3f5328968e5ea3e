// Reads and forks the sessions of a client, given its dialect.
import fs from "node:fs";
import { once } from "../../base/remember.ts";
import { modelTable, type ModelTable } from "../../core/billing/models.ts";
import { billedPrefix, weighConversation } from "../../core/conversation/weights.ts";
import { scanGeneration } from "../../store/billing/call-records.ts";
import { tabulate } from "../../store/billing/charge-table.ts";
import { attempt, formatStamp } from "../../system/files.ts";
import type { FileState, OpenSession, Scan, SessionReader } from "../client.ts";
import {
  splitPassages,
  contentText,
  type PassageKind,
  type PassageRequest,
  type PassagesRead,
} from "../passages.ts";
import { listCharges, latestTtl, summariseWindow } from "./billing.ts";
import { dropsThinking, readBlocks, withCaches } from "./conversation.ts";
import type { ClientDialect } from "./dialect.ts";
import { makeForking } from "./forking.ts";
import type { Translated, MessagePiece } from "./session.ts";
import { translateTimeline } from "./timeline.ts";
import { auditCompactions, openWindow } from "./window.ts";

function scanSession(dialect: ClientDialect, file: string, state: FileState): Scan {
  const translated = dialect.read(file, { skim: true });
  const { id, agent, project, title, note, warnings } = translated;
  const changedAt = Math.max(state.ctimeMs, state.named?.changedAt ?? 0);
  const range = { generation: scanGeneration(changedAt), readFrom: 0, readTo: state.size };
  const origin = { path: file, session: agent?.session ?? id, main: !agent, project, title, ...range };
  const estimate = (): number => openWindow(dialect.read(file), modelTable()).window.totalTokens;
  const summary = agent ? undefined : summariseWindow(translated, estimate);
  return {
    file: { origin, stamp: formatStamp(state), forkOf: note?.sourceId ?? null, warnings, summary },
    batch: { origin, table: tabulate(listCharges(translated)) },
  };
}

/** A subagent's prompts were written by the model, as the input of a tool call. */
function passageKind({ role: { kind } }: MessagePiece, translated: Translated): PassageKind {
  if (kind === "prompt") return translated.agent ? "input" : kind;
  return kind === "reply" || kind === "summary" ? kind : "result";
}

function visitPassages(translated: Translated, { visit }: PassageRequest): PassagesRead {
  const prompts: { at: number; text: string }[] = [];
  for (const piece of translated.pieces) {
    const { part, at, opens, role, typed } = piece;
    if (opens) prompts.push({ at, text: typed ?? contentText([part]) });
    // The client's instructions are the same in every session.
    if (role.label === "instructions") continue;
    for (const passage of splitPassages([part], () => passageKind(piece, translated)))
      visit({ ...passage, at, prompt: prompts.length });
  }
  const { id, agent, title, project, note, activeAt } = translated;
  // A title that only repeats the first prompt would be found twice.
  if (!agent && !prompts[0]?.text.includes(title.slice(0, 20)))
    visit({ kind: "title", text: title, at: prompts[0]?.at ?? 0, prompt: 1 });
  return { id: agent?.session ?? id, title, project, forkOf: note?.sourceId ?? null, activeAt, prompts };
}

function openSession(dialect: ClientDialect, file: string, models: ModelTable): OpenSession {
  const translated = once(() => dialect.read(file));
  const window = once(() => openWindow(translated(), models));
  const table = withCaches(models);
  return {
    window,
    forking: (_, earlier) => makeForking(dialect, translated(), models, earlier),
    eras: () =>
      (translated().firstSent?.() ?? translated().eras).map((era) => {
        const { conversation } = weighConversation(readBlocks(era, translated().model, models), table);
        return { conversation, prefixTokens: billedPrefix(conversation) ?? 0 };
      }),
    replay(counts, cuts = []) {
      const session = translated();
      const model = table(session.model);
      return {
        timeline: translateTimeline(session, cuts, models, counts),
        messages: session.pieces.length,
        warnings: session.warnings,
        end: { ...window(), ttl: latestTtl(session) },
        summariser: dialect.summariser(model, session),
        autopilot: { midTurn: !dropsThinking(model) },
      };
    },
    audit: () => auditCompactions(translated(), window(), models),
  };
}

export const statFile = (file: string): FileState => attempt(`read ${file}`, () => fs.statSync(file));

/** `readState` is for a client whose sessions can change without their file doing so, or are no files. */
export function translatedReader(dialect: ClientDialect, readState = statFile): SessionReader {
  return {
    scan: (file) => scanSession(dialect, file, readState(file)),
    open: (file, models) => openSession(dialect, file, models),
    passages: (file, request) => visitPassages(dialect.read(file, request), request),
  };
}
