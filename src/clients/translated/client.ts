// Reads and forks the sessions of a client, given its dialect.
import fs from "node:fs";
import { once } from "../../base/remember.ts";
import { modelTable } from "../../core/billing/models.ts";
import { generationOf } from "../../store/billing/call-records.ts";
import { tabulate } from "../../store/billing/charge-table.ts";
import { attempt, stampOf } from "../../system/files.ts";
import type { FileState, Scan, SessionReader } from "../client.ts";
import { passagesIn, textIn, type PassageKind, type PassageRequest, type PassagesRead } from "../passages.ts";
import { chargesIn, summaryOf } from "./billing.ts";
import { forkingOf, type Dialect } from "./forking.ts";
import type { Translated, Piece } from "./session.ts";
import { openTranslated, windowOf } from "./open.ts";

function scanOf(dialect: Dialect, file: string, state: FileState): Scan {
  const translated = dialect.read(file, { skim: true });
  const { id, agent, project, title, note, warnings } = translated;
  const changedAt = Math.max(state.ctimeMs, state.named?.changedAt ?? 0);
  const range = { generation: generationOf(changedAt), readFrom: 0, readTo: state.size };
  const origin = { path: file, session: agent?.session ?? id, main: !agent, project, title, ...range };
  const estimate = (): number => windowOf(dialect.read(file), modelTable()).window.totalTokens;
  const summary = agent ? undefined : summaryOf(translated, estimate);
  return {
    file: { origin, stamp: stampOf(state), forkOf: note?.sourceId ?? null, warnings, summary },
    batch: { origin, table: tabulate(chargesIn(translated)) },
  };
}

function kindOf({ role: { kind } }: Piece, translated: Translated): PassageKind {
  if (kind === "prompt") return translated.agent ? "input" : kind;
  return kind === "reply" || kind === "summary" ? kind : "result";
}

function passagesOf(translated: Translated, { visit }: PassageRequest): PassagesRead {
  const prompts: { at: number; text: string }[] = [];
  for (const piece of translated.pieces) {
    const { part, at, opens, role, typed } = piece;
    if (opens) prompts.push({ at, text: typed ?? textIn([part]) });
    // The client's instructions are the same in every session.
    if (role.label === "instructions") continue;
    for (const passage of passagesIn([part], () => kindOf(piece, translated)))
      visit({ ...passage, at, prompt: prompts.length });
  }
  const { id, agent, title, project, note, activeAt } = translated;
  if (!agent && !prompts[0]?.text.includes(title.slice(0, 20)))
    visit({ kind: "title", text: title, at: prompts[0]?.at ?? 0, prompt: 1 });
  return { id: agent?.session ?? id, title, project, forkOf: note?.sourceId ?? null, activeAt, prompts };
}

export function translatedReader(
  dialect: Dialect,
  stateOf = (file: string): FileState => attempt(`read ${file}`, () => fs.statSync(file)),
): SessionReader {
  return {
    scan: (file) => scanOf(dialect, file, stateOf(file)),
    open(file, models) {
      const translated = once(() => dialect.read(file));
      return openTranslated(dialect, translated, models, (_, earlier) =>
        forkingOf(dialect, translated(), models, earlier),
      );
    },
    passages: (file, request) =>
      passagesOf(dialect.read(file, { bytes: request.bytes, least: request.least }), request),
  };
}
