// A trim: plan a cut of a session, store what it removes, and write the rest as a fork.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { isMedia, sumTokens, type Block } from "../core/conversation/conversation.ts";
import {
  contentFreed,
  planCut,
  pointerFor,
  thinkingAfter,
  type Cut,
  type CutOptions,
  type RecallAdvice,
} from "../core/cut/cut.ts";
import { LaganError } from "../base/errors.ts";
import { ID_CHARS, pointerIdsIn } from "../core/cut/pointer.ts";
import { nextRequestTokens } from "../core/conversation/weights.ts";
import { isFolder, readAt, sameContent, withFile } from "../system/files.ts";
import { Draft } from "../system/drafts.ts";
import { takeLease } from "../store/content/leases.ts";
import { appendToLedger, readLedger } from "../store/content/ledger.ts";
import { PackReader, PackWriter } from "../store/content/packs.ts";
import { contentOfMedia, digestOf, type Content } from "../system/content.ts";
import type { Snapshot } from "../store/content/snapshots.ts";
import type { JsonBytes } from "../base/json-spans.ts";
import { stringBytes } from "../base/json-strings.ts";
import { writeFork, type Start } from "../clients/claude-code/fork/write.ts";
import { RowBytes } from "../clients/claude-code/transcript/row-bytes.ts";
import { FORK_RECORD, type Row } from "../clients/claude-code/transcript/rows.ts";
import { sessionId, type Session } from "../clients/claude-code/transcript/session.ts";

export interface TrimPlan {
  readonly session: Session;
  readonly options: CutOptions;
  readonly advice: RecallAdvice;
  readonly cut: Cut;
  /** The size of the next request if the source is resumed, and if the fork is. */
  readonly tokensBefore: number;
  readonly tokensAfter: number;
}

export interface TrimTarget {
  readonly home: string;
  /** A file or a folder; without it the fork goes beside the source. */
  readonly out?: string | undefined;
  readonly dryRun?: boolean | undefined;
  readonly branch?:
    | (Start & { readonly snapshot: Pick<Snapshot, "id" | "sourcePath" | "pointers"> })
    | undefined;
}

export interface Fork {
  readonly id: string;
  readonly path: string;
  /** The same fork was there already. */
  readonly existed: boolean;
}

export interface Trimmed {
  /** Undefined when there was nothing to cut and no file was asked for. */
  readonly fork: Fork | undefined;
  /** The pointer id of each of the plan's replacements. */
  readonly ids: readonly string[];
}

/** Leaving out an orphaned result or mending a broken link edits the history, like a cut does. */
function thinkingAfterRepairs({ branch, conversation, orphans }: Session): Block[] {
  if (!branch.firstBreak && orphans.size === 0) return [];
  const first = branch.rows.findIndex(
    (row) => row === branch.firstBreak || row.blocks.some((block) => orphans.has(block)),
  );
  const from = branch.rows.find(
    (row, i) => i >= first && first >= 0 && row.blocks.some((block) => !orphans.has(block)),
  );
  const next = from?.blocks.find((block) => !orphans.has(block));
  return thinkingAfter(conversation.blocks, next);
}

export function planTrim(session: Session, options: CutOptions, advice: RecallAdvice): TrimPlan {
  const { conversation, window, branch } = session;
  let cut = planCut(conversation, options, advice);
  const thinking = cut.replacements.length > 0 ? thinkingAfterRepairs(session) : [];
  if (thinking.length > cut.droppedThinking.length) {
    const freedTokens = cut.freedTokens + sumTokens(thinking) - sumTokens(cut.droppedThinking);
    cut = { replacements: cut.replacements, droppedThinking: thinking, freedTokens };
  }
  // History that is missing from the file is not sent on resume, and is not lagan's saving.
  const tokensBefore =
    nextRequestTokens(conversation, window) - (branch.partial ? window.unattributedTokens : 0);
  return { session, options, advice, cut, tokensBefore, tokensAfter: tokensBefore - cut.freedTokens };
}

function contentOf(json: JsonBytes, block: Block): Content | undefined {
  const span = json.find(isMedia(block) ? [...block.path, "source", "data"] : block.path);
  if (!span || json.raw[span.start] !== '"') return undefined;
  const bytes = stringBytes(json.raw.slice(span.start, span.end));
  // Only a document of plain text has lines.
  return isMedia(block) && block.lines === 0 ? contentOfMedia(bytes) : { kind: "text", bytes };
}

/** Hands each replaced block's content to `keep`, which returns its digest. */
function gather({ session, cut }: TrimPlan, source: RowBytes, keep: (content: Content) => string): string[] {
  let json: JsonBytes | undefined;
  let loaded: Row | undefined;
  return cut.replacements.map(({ block }) => {
    const row = session.transcript.rows[block.source]!;
    if (!json || row !== loaded) json = source.read(row, row.copy);
    loaded = row;
    const content = contentOf(json, block);
    if (!content) throw source.changed();
    return keep(content).slice(0, ID_CHARS);
  });
}

/**
 * A version 4 UUID in form, but a function of the source's state and the options. Two states that
 * agree in all of this are still told apart, by comparing the files.
 */
function forkId({ session, options, advice, tokensAfter }: TrimPlan, attempt: number): string {
  const last = session.transcript.rows.at(-1);
  const state = [session.id, session.branch.rows.at(-1)?.uuid, last?.offset, last?.length, tokensAfter];
  const seed = JSON.stringify([state, options, advice(""), attempt]);
  const hex = createHash("sha256").update(seed).digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}

/** A fork ends with lagan's own record until the client appends to it. */
function isUnused(file: string, { tokensAfter }: TrimPlan): boolean {
  return withFile(file, (fd, size) => {
    const lastLine = readAt(fd, Math.max(0, size - 2048), 2048)
      .toString()
      .trimEnd()
      .split("\n")
      .at(-1);
    return (
      lastLine?.startsWith(`{"type":"${FORK_RECORD}"`) === true &&
      lastLine.includes(`"tokens":${tokensAfter},`)
    );
  });
}

function outputFolder({ session }: TrimPlan, out: string | undefined): string | undefined {
  if (out === undefined) return path.dirname(session.transcript.file);
  if (isFolder(out)) return out;
  if (out.endsWith(".jsonl")) return undefined;
  throw new LaganError(
    `${out} is neither a folder nor a name ending in .jsonl, which Claude Code needs.`,
    "usage",
  );
}

/** The places to try, in order. A fork that has been continued is never touched. */
function* places(plan: TrimPlan, out: string | undefined): Generator<Fork, never> {
  const folder = outputFolder(plan, out);
  if (folder === undefined && out !== undefined) {
    // The client takes a session's id from its file name.
    const named = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(sessionId(out));
    const existed = fs.existsSync(out);
    if (!existed || isUnused(out, plan))
      yield { id: named ? sessionId(out) : forkId(plan, 0), path: out, existed };
    throw new LaganError(`${out} already exists, and lagan never overwrites a file.`, "refused");
  }
  for (let attempt = 0; ; attempt++) {
    const id = forkId(plan, attempt);
    const file = path.join(folder!, `${id}.jsonl`);
    const existed = fs.existsSync(file);
    if (!existed || isUnused(file, plan)) yield { id, path: file, existed };
  }
}

/** A fork that is being written. */
interface Writing {
  readonly plan: TrimPlan;
  readonly target: TrimTarget;
  readonly source: RowBytes;
  readonly ids: readonly string[];
}

/** Returns the ids of all the pointers in it. */
function writeDraft({ plan, target, source, ids }: Writing, fork: Fork, draft: Draft): Set<string> {
  const { session, cut, options, advice } = plan;
  // The fork is written in the order of the plan.
  let next = 0;
  const pointerOf = (block: Block): string | undefined => {
    const replacement = cut.replacements[next];
    return replacement?.block === block ? pointerFor(replacement, ids[next++]!, advice) : undefined;
  };
  const note = {
    sourceId: session.id,
    level: options.level,
    tokens: plan.tokensAfter,
    prefixTokens: session.window.prefixTokens,
  };
  const dropped = new Set([...cut.droppedThinking, ...session.orphans]);
  const named = new Set<string>();
  writeFork(session, source, { id: fork.id, pointerOf, dropped, note, start: target.branch }, (raw) => {
    draft.write(raw, "latin1");
    for (const id of pointerIdsIn(raw)) named.add(id);
  });
  if (next !== ids.length) throw source.changed();
  draft.finish();
  return named;
}

function record(
  { plan, target: { home, branch }, ids }: Writing,
  fork: Fork,
  named: ReadonlySet<string>,
): void {
  const { session, options, tokensBefore, tokensAfter } = plan;
  const own = new Set(ids);
  const packs = new PackReader(home);
  // So that the fork still recalls them once its source's cuts, or its snapshot, have been deleted.
  const inherited = (branch?.snapshot.pointers ?? [...named]).filter((id) => !own.has(id) && packs.find(id));
  appendToLedger(home, {
    kind: "fork",
    at: new Date().toISOString(),
    sourceId: session.id,
    sourcePath: branch ? (branch.snapshot.sourcePath ?? "") : session.transcript.file,
    forkId: fork.id,
    forkPath: fork.path,
    level: options.level,
    model: session.conversation.model.id,
    tokensBefore,
    tokensAfter,
    contentTokens: contentFreed(plan.cut, session.conversation.model),
    ids: [...own],
    inherited: inherited.length > 0 ? inherited : undefined,
    branch: branch && { name: branch.name, snapshot: branch.snapshot.id },
  });
}

function isOnRecord(home: string, { id }: Fork): boolean {
  return readLedger(home).entries.some((entry) => entry.kind === "fork" && entry.forkId === id);
}

/**
 * Content, then the ledger, then the fork: a crash at any point leaves spare content at worst,
 * never a pointer to nothing. A dry run finds the same ids and writes nothing.
 */
export function applyTrim(plan: TrimPlan, target: TrimTarget): Trimmed {
  const { home, out, dryRun } = target;
  const { transcript, branch } = plan.session;
  if (branch.sidechain) {
    throw new LaganError(
      `${transcript.file} is a subagent's transcript, which Claude Code cannot resume. Trim its parent session.`,
      "refused",
    );
  }
  if (branch.rows.length === 0 || (plan.cut.replacements.length === 0 && out === undefined))
    return { fork: undefined, ids: [] };

  return withFile(transcript.file, (fd) => {
    const source = new RowBytes(transcript.file, fd);
    const candidates = places(plan, out);
    let fork = candidates.next().value;
    if (dryRun) return { fork, ids: gather(plan, source, ({ bytes }) => digestOf(bytes)) };

    // Opened first, so that a folder that cannot be written fails before anything is stored.
    let draft = new Draft(path.dirname(fork.path));
    let release: (() => void) | undefined;
    let pack: PackWriter | undefined;
    try {
      release = takeLease(home, "write");
      const writer = (pack = new PackWriter(home));
      const ids = gather(plan, source, (content) => writer.put(content));
      const writing = { plan, target, source, ids };
      writer.commit();
      for (;;) {
        const named = writeDraft(writing, fork, draft);
        // The entry of a fork that is there already may have been deleted.
        if (!fork.existed || !isOnRecord(home, fork)) record(writing, fork, named);
        if (draft.publish(fork.path)) return { fork, ids };
        if (sameContent(draft.path, fork.path)) return { fork: { ...fork, existed: true }, ids };
        draft.discard();
        fork = candidates.next().value;
        draft = new Draft(path.dirname(fork.path));
      }
    } finally {
      pack?.discard();
      draft.discard();
      release?.();
    }
  });
}
