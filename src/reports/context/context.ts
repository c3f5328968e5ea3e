// What fills a session's window, as a tree whose parts add up at every level.
import { getOrInsert, groupBy, sumBy } from "../../base/lists.ts";
import { openRecording } from "../../sessions/open.ts";
import { findSummaryThreshold } from "../../sessions/threshold.ts";
import type { Workspace } from "../../sessions/workspace.ts";
import { apportion } from "../../base/apportion.ts";
import type { OpenWindow } from "../../clients/client.ts";
import { type SessionSummary, summarise } from "../../clients/summary.ts";
import { type Block, type BlockKind, isMedia, sumTokens } from "../../core/conversation/conversation.ts";
import { makeFileSharer, splitTokens } from "../../core/conversation/call-files.ts";
import { nextRequestTokens } from "../../core/conversation/weights.ts";
import { CONTEXT_INPUTS } from "../inputs.ts";
import { defineReport, SESSION_FILE, windowStamp } from "../report.ts";

/** `residual` is a billed figure less the estimates that lie inside it. */
export type Basis = "billed" | "estimated" | "residual";

export interface Part {
  readonly name: string;
  readonly tokens: number;
  readonly basis: Basis;
  /** How many calls, messages or notices it holds. */
  readonly count?: number;
  /** Set if its name is the path of a file. */
  readonly isFile?: true;
  readonly parts?: readonly Part[];
}

export interface ContextReport {
  readonly session: SessionSummary;
  readonly totalTokens: number;
  readonly basis: "billed" | "estimated";
  /** The model's limit, where it is known. */
  readonly limitTokens: number | null;
  /** The size at which the client summarises. Null if it never does, or if that is not known. */
  readonly summaryAtTokens?: number | null;
  /** Estimated: the window plus the last reply and anything after it. */
  readonly nextRequestTokens: number;
  readonly parts: readonly Part[];
  readonly warnings: readonly string[];
}

/** Names a block's group. `subject` groups by file or command, and divides a call that shows several files among them. */
type GroupKey = ((block: Block) => string) | "subject";

/** Each section's kinds of block, and what they are grouped by, level by level. */
const SECTIONS = {
  conversation: [["prompt", "reply", "summary"], [conversationName]],
  "injected context": [["injected"], [(block) => block.label]],
  thinking: [["thinking"], []],
  "logs of folded calls": [["log"], []],
  "tool traffic": [
    ["call", "input", "result"],
    [({ call }) => call?.name ?? "", "subject"],
  ],
} satisfies Record<string, [BlockKind[], GroupKey[]]>;
const UNNAMED = "other";

/** The blocks of the part that `names` lead to. */
export function blocksUnder(
  { conversation, window }: OpenWindow,
  [section, ...names]: readonly string[],
): Block[] {
  const [kinds = [], keys = []]: readonly [BlockKind[]?, GroupKey[]?] =
    Object.entries(SECTIONS).find(([name]) => name === section)?.[1] ?? [];
  const findShares = makeFileSharer(names.length > 1 ? conversation.blocks : []);
  const groupNames = (block: Block, key: GroupKey | undefined): string[] =>
    key === "subject" ? findShares(block).map(({ name }) => name) : [key?.(block) ?? ""];
  return conversation.blocks.filter(
    (block) =>
      block.step < window.untilStep &&
      kinds.includes(block.kind) &&
      names.every((name, i) => groupNames(block, keys[i]).some((each) => (each || UNNAMED) === name)),
  );
}

const largestFirst = (parts: readonly Part[]): Part[] =>
  parts.filter((part) => part.tokens > 0).toSorted((a, b) => b.tokens - a.tokens);

function countItems(blocks: readonly Block[]): number {
  return new Set(blocks.map((block) => block.call?.id ?? block.source)).size;
}

function partsBySubject(blocks: readonly Block[]): Part[] | undefined {
  const findShares = makeFileSharer(blocks);
  const groups = new Map<string, { tokens: number; isFile: boolean; members: Block[] }>();
  for (const block of blocks) {
    const shares = findShares(block);
    const tokens = splitTokens(block, shares);
    for (const [i, { name, isFile }] of shares.entries()) {
      const group = getOrInsert(groups, name, () => ({ tokens: 0, isFile, members: [] }));
      group.tokens += tokens[i]!;
      group.members.push(block);
    }
  }
  if (groups.size === 1 && groups.has("")) return undefined;
  return largestFirst(
    Array.from(groups, ([name, { tokens, isFile, members }]) => ({
      name: name || UNNAMED,
      tokens,
      basis: "estimated",
      count: countItems(members),
      ...(isFile && { isFile }),
    })),
  );
}

/** Groups blocks by each of `keys` in turn. */
function groupParts(blocks: readonly Block[], [key, ...deeper]: readonly GroupKey[]): Part[] | undefined {
  if (!key) return undefined;
  if (key === "subject") return partsBySubject(blocks);
  const groups = groupBy(blocks, key);
  if (groups.size === 1 && groups.has("")) return undefined;
  return largestFirst(
    [...groups].map(([name, members]) => ({
      name: name || UNNAMED,
      tokens: sumTokens(members),
      basis: "estimated",
      count: countItems(members),
      parts: groupParts(members, deeper),
    })),
  );
}

function conversationName(block: Block): string {
  if (block.kind === "summary") return "compaction summary";
  if (block.kind === "reply") return "assistant replies";
  return isMedia(block) ? "pasted media" : "your prompts";
}

function prefixPart({ window, prefix, conversation, prefixIsWhole }: OpenWindow): Part {
  const tokens = window.prefixTokens;
  const part: Part = { name: "fixed prefix", tokens, basis: window.prefixBasis };
  if (!prefix) return part;
  const estimates = [prefix.systemUnits, ...prefix.tools.map((tool) => tool.units)].map(
    (units) => units * conversation.model.tokenScale,
  );
  const recorded =
    prefixIsWhole && estimates.some(Boolean)
      ? tokens
      : Math.min(tokens, Math.round(estimates.reduce((a, b) => a + b)));
  const [system = 0, ...shares] = apportion(recorded, estimates);
  const tools = prefix.tools.map(({ name }, i): Part => ({ name, tokens: shares[i]!, basis: "estimated" }));
  return {
    ...part,
    parts: largestFirst([
      { name: "system prompt", tokens: system, basis: "estimated" },
      {
        name: "tool definitions",
        tokens: recorded - system,
        basis: "estimated",
        count: tools.length,
        parts: largestFirst(tools),
      },
      { name: "unrecorded", tokens: tokens - recorded, basis: "residual" },
    ]),
  };
}

/** Thinking is billed only if the API reported every bit of it. */
function thinkingPart({ conversation }: OpenWindow, blocks: readonly Block[]): Part {
  const tokens = sumTokens(blocks);
  const steps = new Set(blocks.filter((block) => block.tokens > 0).map((block) => block.step));
  const reported = sumBy(steps, (step) => conversation.calls[step - 1]?.thinkingTokens ?? NaN);
  return { name: "thinking", tokens, basis: reported === tokens && tokens > 0 ? "billed" : "estimated" };
}

function limitDepth(parts: readonly Part[], depth: number): Part[] {
  return parts.map(({ parts: children, ...part }) =>
    children && children.length > 0 && depth > 1 ? { ...part, parts: limitDepth(children, depth - 1) } : part,
  );
}

export function windowReport(subject: OpenWindow, now: number, depth = Infinity): ContextReport {
  const { window, conversation } = subject;
  const sections = Object.entries(SECTIONS).map(([name, [, keys]]): Part => {
    const blocks = blocksUnder(subject, [name]);
    if (name === "thinking") return thinkingPart(subject, blocks);
    return { name, tokens: sumTokens(blocks), basis: "estimated", parts: groupParts(blocks, keys) };
  });
  // Only a session that lagan has cut has logs.
  const shown = sections.filter(({ name, tokens }) => name !== "logs of folded calls" || tokens > 0);
  const parts = [prefixPart(subject), ...shown];
  if (window.unattributedTokens > 0) {
    const name = subject.partial ? "history not in this file" : "unattributed";
    parts.push({ name, tokens: window.unattributedTokens, basis: "residual" });
  }
  const limit = conversation.model.windowTokens;
  return {
    session: summarise(subject, now),
    totalTokens: window.totalTokens,
    basis: window.basis,
    // Some models offered a larger window for a time; a session that outgrew the table had one.
    limitTokens: limit !== undefined && limit >= window.totalTokens ? limit : null,
    nextRequestTokens: nextRequestTokens(conversation, window),
    parts: limitDepth(parts, depth),
    warnings: subject.warnings,
  };
}

export function contextReport(workspace: Workspace, subject: OpenWindow, depth = Infinity): ContextReport {
  return {
    ...windowReport(subject, workspace.now, depth),
    summaryAtTokens: findSummaryThreshold(workspace, subject),
  };
}

export const context = defineReport({
  query: { ...CONTEXT_INPUTS, file: SESSION_FILE },
  stamp: windowStamp,
  run({ file, depth = Infinity, request }, sessions): ContextReport {
    const { models, now } = sessions.workspace;
    if (request === undefined) return contextReport(sessions.workspace, sessions.open(file).window(), depth);
    const recording = sessions.recordings.of(file);
    return windowReport(openRecording(recording, models).request(request), now, depth);
  },
});
