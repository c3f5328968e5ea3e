// The rules that say what may be cut. Guards that hold for every rule are in cut.ts.
import { isMedia, type Block } from "../conversation/conversation.ts";
import { fileCopyIn } from "../conversation/tools.ts";

export const LEVELS = ["safe", "standard", "max"] as const;
export type Level = (typeof LEVELS)[number];

/** What the rest of the conversation shows about earlier blocks. */
export interface Hindsight {
  readonly repeated: ReadonlySet<Block>;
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
    summary: "a later Read returned the same lines of the file",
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

export function rulesOf(level: Level): RuleName[] {
  return RULES.filter((rule) => LEVELS.indexOf(rule.level) <= LEVELS.indexOf(level)).map((rule) => rule.name);
}

export function firstMatch(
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

/** The client adds a few lines of reminders to a Read, so line counts are compared with some slack. */
const REMINDER_LINES = 6;
/** Only so many later ranges of one file are remembered, which keeps the search linear. */
const MAX_RANGES = 64;

/** Only real content stands in for an earlier copy: a stub, a pointer or an error never does. */
export function hindsightOf(blocks: readonly Block[]): Hindsight {
  const repeated = new Set<Block>();
  const reread = new Set<Block>();
  const seen = new Set<number>();
  const ranges = new Map<string, (readonly [number, number])[]>();
  for (let i = blocks.length - 1; i >= 0; i--) {
    const block = blocks[i]!;
    const real = block.form === "text" || isMedia(block);
    if (!real || block.outcome === "error" || (block.kind !== "result" && block.kind !== "injected"))
      continue;
    const key = (block.chars % 2 ** 22) * 2 ** 30 + block.fingerprint;
    if (seen.has(key)) repeated.add(block);
    seen.add(key);

    const asked = block.form === "text" ? block.call?.readLines : undefined;
    if (!asked || !block.call) continue;
    // A Read can be paged, so what counts is the lines it returned, not the lines it asked for.
    const [first, last] = [asked[0], Math.min(asked[1], asked[0] + block.lines - 1)];
    const later = ranges.get(block.call.target) ?? [];
    if (later.some(([from, to]) => from <= first && to >= last)) reread.add(block);
    else if (later.length < MAX_RANGES) later.push([first, last < asked[1] ? last + REMINDER_LINES : last]);
    ranges.set(block.call.target, later);
  }
  return { repeated, reread, inUse: inUse(blocks) };
}

/** For how many requests the latest copy of a file is likely to be edited from. */
const IN_USE_STEPS = 15;
/** Fifteen files read in a row are a survey, and not fifteen files in use. */
const FILES_IN_USE = 2;

/** Of all cuts, these are the ones most often needed again. */
function inUse(blocks: readonly Block[]): Set<Block> {
  const kept = new Set<Block>();
  const lastStep = blocks.at(-1)?.step ?? 0;
  const seen = new Set<string>();
  for (let i = blocks.length - 1; i >= 0 && seen.size < FILES_IN_USE; i--) {
    const block = blocks[i]!;
    if (lastStep - block.step >= IN_USE_STEPS) break;
    if (!block.call || !fileCopyIn(block) || seen.has(block.call.target)) continue;
    // These hold no copy. A pointer does count, so that a second cut agrees with the first.
    if (block.form === "stub" || block.outcome === "error") continue;
    seen.add(block.call.target);
    if (!isMedia(block)) kept.add(block);
  }
  return kept;
}
