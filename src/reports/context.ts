// What fills a session's window, as a tree whose parts add up at every level.
import type { Session } from "../claude-code/session.ts";
import { apportion } from "../core/apportion.ts";
import { isMedia, sumTokens, type Block } from "../core/conversation.ts";
import { nextRequestTokens } from "../core/weights.ts";
import type { ModelTable } from "../core/models.ts";
import type { RecordedCall } from "../store/recorded-call.ts";
import type { Recording } from "../store/recordings.ts";
import type { Weighed } from "../wire/conversation.ts";
import { windowAt } from "../wire/recorded-session.ts";
import { loadedTools, systemOf, toolName } from "../wire/request.ts";
import { summarise, summariseRecorded, type SessionSummary } from "./summary.ts";

/** `residual` is a billed figure less the estimates that lie inside it. */
export type Basis = "billed" | "estimated" | "residual";

export interface Part {
  readonly name: string;
  readonly tokens: number;
  readonly basis: Basis;
  /** How many calls, messages or notices it holds. */
  readonly count?: number;
  readonly parts?: readonly Part[];
}

export interface ContextReport {
  readonly session: SessionSummary;
  readonly totalTokens: number;
  readonly basis: "billed" | "estimated";
  /** The model's limit, where it is known. */
  readonly limitTokens: number | null;
  /** Estimated: the window plus the last reply and anything after it. */
  readonly nextRequestTokens: number;
  readonly parts: readonly Part[];
  readonly warnings: readonly string[];
}

/** A window, from a transcript or from the wire. */
interface Subject extends Weighed {
  readonly prefix: Session["transcript"]["prefix"];
  /** Whether earlier history is missing from the source. */
  readonly partial: boolean;
  /** A request has all of its prefix; a transcript may not. */
  readonly onWire?: true;
}

const largestFirst = (parts: readonly Part[]): Part[] =>
  parts.filter((part) => part.tokens > 0).toSorted((a, b) => b.tokens - a.tokens);

function countOf(blocks: readonly Block[]): number {
  return new Set(blocks.map((block) => block.call?.id ?? block.source)).size;
}

/** Groups blocks by each of `keys` in turn. */
function grouped(
  blocks: readonly Block[],
  [key, ...deeper]: readonly ((block: Block) => string)[],
): Part[] | undefined {
  if (!key) return undefined;
  const groups = new Map<string, Block[]>();
  for (const block of blocks) {
    const name = key(block);
    if (!groups.get(name)?.push(block)) groups.set(name, [block]);
  }
  if (groups.size === 1 && groups.has("")) return undefined;
  return largestFirst(
    [...groups].map(([name, members]) => ({
      name: name || "other",
      tokens: sumTokens(members),
      basis: "estimated",
      count: countOf(members),
      parts: grouped(members, deeper),
    })),
  );
}

function conversationName(block: Block): string {
  if (block.kind === "summary") return "compaction summary";
  if (block.kind === "reply") return "assistant replies";
  return isMedia(block) ? "pasted media" : "your prompts";
}

function prefixPart({ window, prefix, conversation, onWire }: Subject): Part {
  const tokens = window.prefixTokens;
  const part: Part = { name: "fixed prefix", tokens, basis: window.prefixBasis };
  if (!prefix) return part;
  const estimates = [prefix.systemUnits, ...prefix.tools.map((tool) => tool.units)].map(
    (units) => units * conversation.model.tokenScale,
  );
  const recorded =
    onWire && estimates.some(Boolean)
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
function thinkingPart({ conversation }: Subject, blocks: readonly Block[]): Part {
  const tokens = sumTokens(blocks);
  const steps = new Set(blocks.filter((block) => block.tokens > 0).map((block) => block.step));
  const reported = [...steps].reduce(
    (sum, step) => sum + (conversation.calls[step - 1]?.thinkingTokens ?? NaN),
    0,
  );
  return { name: "thinking", tokens, basis: reported === tokens && tokens > 0 ? "billed" : "estimated" };
}

function pruned(parts: readonly Part[], depth: number): Part[] {
  return parts.map(({ parts: children, ...part }) =>
    children && children.length > 0 && depth > 1 ? { ...part, parts: pruned(children, depth - 1) } : part,
  );
}

function figuresOf(subject: Subject, depth: number): Omit<ContextReport, "session" | "warnings"> {
  const { window, conversation } = subject;
  const carried = conversation.blocks.filter((block) => block.step < window.untilStep);
  const ofKinds = (...kinds: Block["kind"][]): Block[] =>
    carried.filter((block) => kinds.includes(block.kind));
  const section = (name: string, blocks: Block[], ...keys: ((block: Block) => string)[]): Part => ({
    name,
    tokens: sumTokens(blocks),
    basis: "estimated",
    parts: grouped(blocks, keys),
  });
  const parts: Part[] = [
    prefixPart(subject),
    section("conversation", ofKinds("prompt", "reply", "summary"), conversationName),
    section("injected context", ofKinds("injected"), (block) => block.label),
    thinkingPart(subject, ofKinds("thinking")),
    section(
      "tool traffic",
      ofKinds("call", "input", "result"),
      ({ call }) => call?.name ?? "",
      ({ call }) => call?.target ?? "",
    ),
  ];
  if (window.unattributedTokens > 0) {
    const name = subject.partial ? "history not in this file" : "unattributed";
    parts.push({ name, tokens: window.unattributedTokens, basis: "residual" });
  }
  const limit = conversation.model.windowTokens;
  return {
    totalTokens: window.totalTokens,
    basis: window.basis,
    // Some models offered a larger window for a time; a session that outgrew the table had one.
    limitTokens: limit !== undefined && limit >= window.totalTokens ? limit : null,
    nextRequestTokens: nextRequestTokens(conversation, window),
    parts: pruned(parts, depth),
  };
}

export function contextReport(session: Session, now: number, depth = Infinity): ContextReport {
  const { prefix, warnings } = session.transcript;
  const figures = figuresOf({ ...session, prefix, partial: session.branch.partial }, depth);
  return { session: summarise(session, now), ...figures, warnings: warnings.list() };
}

/** One request that the proxy recorded, as the model got it. */
export function recordedContext(
  recording: Recording,
  call: RecordedCall,
  { models, now, depth }: { models: ModelTable; now: number; depth: number },
): ContextReport {
  const { request, ...weighed } = windowAt(recording, call, models);
  const prefix = {
    systemUnits: systemOf(request).reduce((sum, { units }) => sum + units, 0),
    tools: loadedTools(request).map((tool) => ({ name: toolName(tool), units: tool.units })),
  };
  const figures = figuresOf({ ...weighed, prefix, partial: false, onWire: true }, depth);
  return { session: summariseRecorded(recording, call, now), ...figures, warnings: recording.warnings };
}
