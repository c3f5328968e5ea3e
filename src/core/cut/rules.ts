// The rules that say what may be cut. What protects a block from every rule is in judge.ts.
import { isMedia, type Block } from "../conversation/conversation.ts";
import { findCopiesInUse, LaterReads } from "./copies.ts";

export const LEVELS = ["safe", "standard", "max"] as const;
export type Level = (typeof LEVELS)[number];

/** What the rest of the conversation shows about earlier blocks. */
export interface Hindsight {
  /** Results and notes whose content appears again later. */
  readonly repeated: ReadonlySet<Block>;
  /** Results whose lines later reads have returned again. */
  readonly reread: ReadonlySet<Block>;
  /** The latest copies of the files that the model is working on. */
  readonly inUse: ReadonlySet<Block>;
}

interface Rule {
  readonly name: string;
  /** The lowest level that uses it. */
  readonly level: Level;
  readonly summary: string;
  /** Whether it also takes what the lower levels value: reports, pasted media, recent errors. */
  readonly takesValued?: true;
  readonly matches: (block: Block, hindsight: Hindsight) => boolean;
}

const succeeded = (block: Block, purpose: string): boolean =>
  block.kind === "result" && block.call?.purpose === purpose && block.outcome !== "error";

/** First match wins, so a cut carries the most specific reason. */
export const RULES = [
  {
    name: "duplicate",
    level: "safe",
    summary: "the same content appears again later",
    matches: (block, { repeated }) => repeated.has(block),
  },
  {
    name: "superseded-read",
    level: "safe",
    summary: "a later read returned the same lines of the file",
    matches: (block, { reread }) => reread.has(block),
  },
  {
    name: "passing-check",
    level: "safe",
    summary: "a test, build or lint run that passed",
    matches: (block) => succeeded(block, "check") && block.outcome === "ok",
  },
  {
    name: "listing",
    level: "safe",
    summary: "a list of files or matches (Glob, ls, find)",
    matches: (block) => succeeded(block, "listing"),
  },
  {
    name: "inspection",
    level: "safe",
    summary: "a command that only looked (cat, grep, git diff)",
    matches: (block) => succeeded(block, "inspection"),
  },
  {
    name: "result-image",
    level: "standard",
    summary: "an image or document in a tool result",
    matches: (block) => block.kind === "result" && isMedia(block),
  },
  {
    name: "old-result",
    level: "standard",
    summary: "any other large tool result",
    matches: (block) => block.kind === "result",
  },
  {
    name: "old-input",
    level: "standard",
    summary: "a tool call, which goes only when its round is folded",
    matches: (block) => block.kind === "call" || block.kind === "input",
  },
  {
    name: "stale-context",
    level: "standard",
    summary: "hook output, reminders and file-change notices",
    matches: (block) => block.kind === "injected",
  },
  {
    name: "pasted-media",
    level: "max",
    summary: "an image or document that the user pasted",
    takesValued: true,
    matches: (block) => block.kind === "prompt" && isMedia(block),
  },
  {
    name: "valued",
    level: "max",
    summary: "reports, attached files, files in use and recent errors",
    takesValued: true,
    matches: (block, { inUse: working }) =>
      block.kind !== "prompt" && (block.hold === "valued" || block.outcome === "error" || working.has(block)),
  },
] as const satisfies readonly Rule[];

export type RuleName = (typeof RULES)[number]["name"];

export const RULE_NAMES: readonly RuleName[] = RULES.map((rule) => rule.name);

/** The rules of a level, which include those of the levels below it. */
export function listLevelRules(level: Level): RuleName[] {
  return RULES.filter((rule) => LEVELS.indexOf(rule.level) <= LEVELS.indexOf(level)).map((rule) => rule.name);
}

/** The first `enabled` rule that matches a block. A `valued` block is matched only by the rules that take such blocks. */
export function findFirstRule(
  block: Block,
  valued: boolean,
  enabled: ReadonlySet<RuleName>,
  hindsight: Hindsight,
): RuleName | undefined {
  for (const rule of RULES) {
    const applies = enabled.has(rule.name) && (!valued || "takesValued" in rule);
    if (applies && rule.matches(block, hindsight)) return rule.name;
  }
  return undefined;
}

/** Reads a conversation backwards for what makes earlier blocks needless. A stub, a pointer or an error never does. */
export function gatherHindsight(blocks: readonly Block[]): Hindsight {
  const repeated = new Set<Block>();
  const reread = new Set<Block>();
  const seen = new Set<number>();
  const later = new LaterReads();
  for (let i = blocks.length - 1; i >= 0; i--) {
    const block = blocks[i]!;
    const isContent = (block.form === "text" || isMedia(block)) && block.outcome !== "error";
    if (!isContent || (block.kind !== "result" && block.kind !== "injected")) continue;
    // 22 bits of the length and the fingerprint's 30 fit one number exactly.
    const key = (block.chars % 2 ** 22) * 2 ** 30 + block.fingerprint;
    if (seen.has(key)) repeated.add(block);
    seen.add(key);
    if (block.form === "text" && later.supersede(block)) reread.add(block);
  }
  return { repeated, reread, inUse: findCopiesInUse(blocks) };
}
