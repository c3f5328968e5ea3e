// Writes and reads pointers. A pointer is the line that stands in for one block that was cut:
//
//   [lagan:5e2a8ebe41c7 Bash npm test, error, 81 lines] Exit code 1. It ended:
//   > Tests  1 failed | 40 passed
//
// It has the id that recalls the block, a description and, for some results, the lines that say how the call came out
// (gist.ts). In a window with no log, the first pointer is a guide: it also tells the model what pointers are.
import { LaganError } from "../../base/errors.ts";
import { headline, plural } from "../../base/text.ts";
import { notificationFields } from "../conversation/background.ts";
import type { Block } from "../conversation/conversation.ts";
import type { ToolCall } from "../conversation/tools.ts";
import { pickGist, type Gist } from "./gist.ts";

/** A pointer's id is this many hex digits from the start of its content's SHA-256. */
export const ID_CHARS = 12;

const GUIDE = "lagan moved old content out of this conversation";
/** A pointer at the start of a text, perhaps inside the tag that marks the message's kind. */
const POINTER = new RegExp(`^(?:<[a-z-]+>\\n?)?\\[lagan:[0-9a-f]{${ID_CHARS}} [^\\n]*\\]`);

/** Whether a text begins with a pointer. Anything may follow it. */
export const isPointer = (text: string): boolean => POINTER.test(text);

/** Whether a text is one pointer, with or without its guide, and nothing else. */
export function isJustAPointer(text: string): boolean {
  return /^\[lagan:[0-9a-f]{6,64}\b[^\n\]]*\](?: \(lagan moved [^\n]*\))?$/.test(text.trim());
}

/** What follows a pointer on its line when it keeps some of the lines that it stands for. */
const QUOTING = /(?: Not from the user\.)?(?: Exit code (-?\d+)\.)? It (began|ended):$/;
/** A quoted line, or a field of a notification that the client reads again when it resumes. */
const KEPT_LINE = /^(?:>|<(?:task-id|tool-use-id|status)>)/;

/** The id in a text that holds nothing but what a cut left: a pointer, with any guide, quoted lines or envelope. */
export function readSolePointerId(text: string): string | undefined {
  const inner = text.replace(/^<([a-z-]+)>\n([^]*)\n<\/\1>$/, "$2");
  const [first = "", ...kept] = inner.split("\n");
  const isWhole = isJustAPointer(first.replace(QUOTING, "")) && kept.every((line) => KEPT_LINE.test(line));
  return isWhole ? findPointerIds(first)[0] : undefined;
}

/** The size and the gist of the result that a pointer stands for. */
export function readPointer(pointer: string): Gist & { readonly size: string } {
  const [first = "", ...kept] = pointer.split("\n");
  const [, exitCode, verb] = QUOTING.exec(first) ?? [];
  const lines = kept.flatMap((line) => (line.startsWith("> ") ? line.slice(2) : []));
  const quotedPart = verb === "began" ? "beginning" : "ending";
  const part = verb === undefined ? "nothing" : quotedPart;
  return { size: /, ([^\s\]]+(?: \w+)?)\]/.exec(first)?.[1] ?? "cut", exitCode, part, lines };
}

/** What follows a pointer to quote a gist. */
function formatQuotation({ kind }: Block, { exitCode, part, lines }: Gist): string {
  if (lines.length === 0) return "";
  const isNote = kind === "injected";
  const lead = `${isNote ? " Not from the user." : ""}${exitCode ? ` Exit code ${exitCode}.` : ""}`;
  // A notification stands in the user's role, so its words must not close its tag or open another.
  const quoted = lines.map((line) => `\n> ${isNote ? line.replace(/<(?=\/?[a-z])/gi, "‹") : line}`);
  return `${lead} It ${part === "ending" ? "ended" : "began"}:${quoted.join("")}`;
}

/** How a tool's output opens if it prints a log, or recalls one. That is content, and can be cut like any other. */
const PART_OF_LOG = /^\[lagan:[0-9a-f]{12} (?:call|log|log [0-9a-f]{6})\]/;

/** Whether a text is a plain pointer or a guide. Undefined if it is neither. */
export function pointerForm(text: string): "pointer" | "guide" | undefined {
  if (!isPointer(text) || PART_OF_LOG.test(text)) return undefined;
  return text.includes(GUIDE) ? "guide" : "pointer";
}

/** The id of each pointer anywhere in a text. */
export function findPointerIds(text: string): string[] {
  return (text.match(/\[lagan:[0-9a-f]{12} /g) ?? []).map((opening) => opening.slice(-ID_CHARS - 1, -1));
}

/** The description of a call ends with this, in the place where that of any other block has its size. */
export const CALL_INPUT = "the call's input";

/** What was there, in a few words: `Read src/auth.ts, 847 lines`. */
export function describeBlock(block: Block): string {
  return (block.description ??= describe(block));
}

/** A block's size in words: `847 lines`, `120 chars` or `800x600 image`. */
export function describeSize({ form, image, lines, chars }: Block): string {
  if (form === "image") return image ? `${image.width}x${image.height} image` : "image";
  if (form === "document") return form;
  return lines > 1 ? plural(lines, "line") : `${chars} chars`;
}

const asLabel = (what: string): string => headline(what, 72).replaceAll("[", "(").replaceAll("]", ")");

/** How the pointer for a call or its result begins. */
export const labelCall = ({ name, subject }: Pick<ToolCall, "name" | "subject">): string =>
  asLabel(`${name.replace(/^mcp__.*__/, "")} ${subject}`);

function describe(block: Block): string {
  const { call, kind } = block;
  const isRoundPart = call && (kind === "result" || kind === "call");
  const what = isRoundPart ? labelCall(call) : asLabel(block.label || "pasted");
  const failed = block.outcome === "error" ? "error, " : "";
  const size = kind === "call" ? CALL_INPUT : describeSize(block);
  return `${what}, ${failed}${size}`;
}

/**
 * The text that takes a block's place. Given `howToRecall`, the words that finish "To get this one back, ...", it is
 * a guide. Given the block's own text as `original`, it quotes the gist.
 */
export function formatPointer(block: Block, id: string, howToRecall?: string, original?: string): string {
  let text = `[lagan:${id} ${describeBlock(block)}]`;
  if (howToRecall !== undefined) {
    text +=
      ` (${GUIDE} and left pointers like this. To get this one back, ${howToRecall};` +
      " any other id works the same way. A pointer is never a file's content or a command: do not write one.)";
  }
  if (original !== undefined) {
    text += formatQuotation(
      block,
      pickGist(block, () => original),
    );
    if (block.kind === "injected") text = [text, ...notificationFields(original)].join("\n");
  }
  return block.envelope ? `<${block.envelope}>\n${text}\n</${block.envelope}>` : text;
}

/** Reads an id as a person gives it: whole, six digits or more of it, a digest, or a pasted pointer. Throws on all else. */
export function parsePointerId(typed: string): string {
  const id = /^\s*(?:\[?lagan:)?([0-9a-f]{6,64})(?:$|[\s\]])/i.exec(typed)?.[1];
  if (id) return id.toLowerCase();
  throw new LaganError(
    `"${headline(typed, 40)}" is not a pointer's id, which is the ${ID_CHARS} hex digits after "lagan:".`,
    "usage",
  );
}

/** Several ids with spaces or commas between them, or any text with pointers in it. */
export function parsePointerIds(typed: string): string[] {
  const pasted = findPointerIds(typed);
  if (pasted.length > 1) return pasted;
  const words = typed.split(/[\s,]+/).filter(Boolean);
  return typed.includes("[") || words.length === 0 ? [parsePointerId(typed)] : words.map(parsePointerId);
}
