// The line that stands in for cut content.
import type { Block } from "../conversation/conversation.ts";
import { LaganError } from "../../base/errors.ts";
import { headline, inert, plural } from "../../base/text.ts";

/** A pointer's id is this many hex digits from the start of its content's SHA-256. */
export const ID_CHARS = 12;

const GUIDE = "lagan moved old content out of this conversation";
/** A pointer at the start of a text, perhaps inside the tag that marks the message's kind. */
const POINTER = new RegExp(`^(?:<[a-z-]+>\\n?)?\\[lagan:[0-9a-f]{${ID_CHARS}} [^\\n]*\\]`);

export function isPointer(text: string): boolean {
  return POINTER.test(text);
}

/** Whether a text is one pointer, with or without its guide, and nothing else. */
export function isJustAPointer(text: string): boolean {
  return /^\[lagan:[0-9a-f]{6,64}\b[^\n\]]*\](?: \(lagan moved [^\n]*\))?$/.test(text.trim());
}

const HEAD = "Not from the user. It began:";
/** About 150 tokens. */
export const HEAD_CHARS = 400;

/** The id in a text that holds nothing but what a cut left: a pointer, with any guide, head or envelope. */
export function soleIdIn(text: string): string | undefined {
  const inner = text.replace(/^<([a-z-]+)>\n([^]*)\n<\/\1>$/, "$2");
  const [first = "", ...quoted] = inner.split("\n");
  const isWhole =
    isJustAPointer(first.replace(` ${HEAD}`, "")) && quoted.every((line) => line.startsWith(">"));
  return isWhole ? pointerIdsIn(first)[0] : undefined;
}

/** Text from a tool, made unable to close or open any of lagan's or the client's frames. */
export const defused = (text: string): string => text.replace(/[<[]/g, "(").replace(/[>\]]/g, ")");

/** A report's opening lines, quoted. A notification's come after its list of fields. */
function headOf(report: string): string {
  const body = report
    .slice(Math.max(0, report.search(/<summary>|<result>/)))
    .replace(/<\/?(?:summary|result)>/g, "");
  const lines = body.trim().slice(0, HEAD_CHARS).split("\n").map(inert).filter(Boolean);
  return ` ${HEAD}${lines.map((line) => `\n> ${defused(line)}`).join("")}…`;
}

export function pointerForm(text: string): "pointer" | "guide" | undefined {
  if (!isPointer(text)) return undefined;
  return text.includes(GUIDE) ? "guide" : "pointer";
}

/** The id of each pointer anywhere in a text. */
export function pointerIdsIn(text: string): string[] {
  return text.includes("lagan:") ? (text.match(/(?<=\[lagan:)[0-9a-f]{12}(?= )/g) ?? []) : [];
}

/** What a pointer says that it stands for, without the size. */
export function pointerSubject(pointer: string): string {
  return /^\[\S+ ([^\]]*), [^\]]*\]/.exec(pointer)?.[1] ?? "";
}

/** Ends the description of a call, where another block's has its size. */
export const CALL_INPUT = "the call's input";

/** What was there, in a few words: `Read src/auth.ts, 847 lines`. */
export function describeBlock(block: Block): string {
  return (block.description ??= describe(block));
}

function describe(block: Block): string {
  const { call, image } = block;
  let size = block.lines > 1 ? plural(block.lines, "line") : `${block.chars} chars`;
  if (block.form === "document") size = "document";
  if (block.form === "image") size = image ? `${image.width}x${image.height} image` : "image";
  let what = block.label || "pasted";
  if (call && block.kind === "result") what = `${call.name.replace(/^mcp__.*__/, "")} ${call.subject}`;
  // An input's pointer stands inside its call, so only a command needs a reminder of what it was.
  if (call && block.kind === "input" && block.label === "command") what = call.subject;
  if (call && block.kind === "call") [what, size] = [`${call.name} ${call.subject}`, CALL_INPUT];
  const failed = block.outcome === "error" ? "error, " : "";
  return `${headline(what, 72).replaceAll("[", "(").replaceAll("]", ")")}, ${failed}${size}`;
}

/**
 * The first pointer of a conversation is a guide: given `howToRecall`, the words that finish
 * "To get this one back, ...", it also tells the model what pointers are. Given the text of
 * a `report`, it keeps the opening lines.
 */
export function pointerText(block: Block, id: string, howToRecall?: string, report?: string): string {
  let text = `[lagan:${id} ${describeBlock(block)}]`;
  if (howToRecall !== undefined) {
    text +=
      ` (${GUIDE} and left pointers like this. To get this one back, ${howToRecall};` +
      " any other id works the same way. A pointer is never a file's content or a command: do not write one.)";
  }
  if (report !== undefined) text += headOf(report);
  return block.envelope ? `<${block.envelope}>\n${text}\n</${block.envelope}>` : text;
}

/** Takes an id, a prefix of six digits or more, a whole digest, or a pasted pointer. */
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
  const pasted = pointerIdsIn(typed);
  if (pasted.length > 1) return pasted;
  const words = typed.split(/[\s,]+/).filter(Boolean);
  return typed.includes("[") || words.length === 0 ? [parsePointerId(typed)] : words.map(parsePointerId);
}

/** The label of a block that is an index, and the line that ends one. */
export const INDEX = "index of folded calls";
export const INDEX_END = "[lagan: end of index]";
/** The client puts a line of its own before a plugin's note. */
const WHOLE_INDEX =
  /^(?:<system-reminder>\n)?(?:[^\n[]{0,200}\s)?(\[lagan:[0-9a-f]{12} index of [^\n]*\n[^<]*\n\[lagan: end of index\])\s*(?:<\/system-reminder>\s*)?$/;

/** The index, if the text is one and holds nothing else. */
export function indexIn(text: string): string | undefined {
  return text.includes(INDEX_END, text.length - 60) ? WHOLE_INDEX.exec(text)?.[1] : undefined;
}
