// The files that a tool call shows or changes, and how its tokens are shared among them.
import { apportion } from "../../base/apportion.ts";
import { sumBy } from "../../base/lists.ts";
import type { Block, Facts } from "./conversation.ts";
import type { Printed } from "./shell-reads.ts";
import type { ToolCall } from "./tools.ts";

const COMPLAINT =
  /(?<=^|\\n|")(?:cat|sed|nl|head|tail|awk|bat|Get-Content) ?: .{0,400}?(?:No such file|Is a directory|Permission denied|does not exist)/gm;
/** How clients say that a result is not all that a command printed. */
const SHORTENED = /^<persisted-output>|^Process running with|\[Showing (?:lines|last) /m;
const EDGE_CHARS = 400;

/** Finds the signs that a shell command's result lacks some of what was asked for. Undefined if there are none. */
export function findGaps(text: string): Facts | undefined {
  const isShortened =
    text.includes("truncated") || SHORTENED.test(`${text.slice(0, EDGE_CHARS)}\n${text.slice(-EDGE_CHARS)}`);
  const mayComplain = text.length < EDGE_CHARS || text.includes("No such file");
  const complaints = (mayComplain && text.match(COMPLAINT)) || undefined;
  return isShortened || complaints ? { isShortened, complaints } : undefined;
}

/** A failed command's result that is no longer than this holds only the client's header and the error. */
const ERROR_LINES = 6;

/** What a result holds, less the files that turned out not to be there. */
function listPrinted({ call, facts, outcome, lines }: Block): readonly Printed[] {
  const printed = call?.printed ?? [];
  if (outcome === "error" && lines <= ERROR_LINES) return [];
  const isMissing = ({ name, isFile }: Printed): boolean =>
    isFile && (facts?.complaints ?? []).some((line) => line.includes(name.replace(/^.*[/\\]/, "")));
  const first = printed.findIndex(isMissing);
  // The failure of a whole script means that it stopped there.
  return outcome === "error" && first >= 0
    ? printed.slice(0, first)
    : printed.filter((each) => !isMissing(each));
}

/** The part of a block that is about one thing. */
interface BlockShare {
  /** A file, or else what the call is about. */
  readonly name: string;
  readonly isFile: boolean;
  readonly weight: number;
}

const USUAL_FILE_LINES = 150;
const USUAL_OUTPUT_LINES = 30;

/** Nothing marks where one command's output ends. Each gets the lines that it asked for, and the others share the rest. */
function shareByLines(printed: readonly Printed[], lines: number): BlockShare[] {
  const usual = ({ isFile }: Printed): number => (isFile ? USUAL_FILE_LINES : USUAL_OUTPUT_LINES);
  let asked = 0;
  let open = 0;
  for (const each of printed) {
    if (Number.isFinite(each.count)) asked += each.count!;
    else open += usual(each);
  }
  const scale = lines > asked ? (lines - asked) / open : 1;
  return printed.map((each) => ({
    name: each.name,
    isFile: each.isFile,
    weight: Number.isFinite(each.count) ? each.count! : usual(each) * scale,
  }));
}

function sharesOfCall({ kind }: Block, call: ToolCall, result: Block | undefined): readonly BlockShare[] {
  if (call.family === "Read" && call.printed[0])
    return [{ name: call.printed[0].name, isFile: true, weight: 1 }];
  const printed = result ? listPrinted(result) : [];
  const showsFile = printed.some(({ isFile }) => isFile);
  if (call.changed.length > 0 && (kind !== "result" || !showsFile))
    return call.changed.map(({ file, chars }) => ({ name: file, isFile: true, weight: chars }));
  // A script's own text belongs to the files only if it does nothing but print them.
  const isShared = showsFile && (kind === "result" || printed.every(({ isFile }) => isFile));
  return isShared ? shareByLines(printed, result!.lines) : [{ name: call.target, isFile: false, weight: 1 }];
}

/** Returns a function that says which files, or what else, one of these blocks is about. Its weights add up to 1. */
export function makeFileSharer(blocks: readonly Block[]): (block: Block) => BlockShare[] {
  // Where a result has several parts, the longest is the output and the others are the client's notes.
  const results = new Map<ToolCall | undefined, Block>();
  for (const block of blocks)
    if (block.kind === "result" && block.chars >= (results.get(block.call)?.chars ?? 0))
      results.set(block.call, block);
  return (block) => {
    if (!block.call) return [{ name: "", isFile: false, weight: 1 }];
    const shares = sharesOfCall(block, block.call, results.get(block.call));
    const sum = sumBy(shares, ({ weight }) => weight);
    return shares.map((share) => ({ ...share, weight: sum > 0 ? share.weight / sum : 1 / shares.length }));
  };
}

/** A block's tokens in whole numbers, one for each share. */
export const splitTokens = ({ tokens }: Block, shares: readonly BlockShare[]): number[] =>
  apportion(
    tokens,
    shares.map(({ weight }) => weight),
  );
