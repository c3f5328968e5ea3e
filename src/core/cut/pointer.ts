// The line that stands in for cut content.
import type { Block } from "../conversation/conversation.ts";
import { LaganError } from "../../base/errors.ts";
import { headline, plural } from "../../base/text.ts";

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

/** A result that was shortened as it arrived. With nothing `kept`, it repeated an earlier one. */
export function shortenedText(kept: string, id: string): string {
  if (kept === "") return `[lagan:${id} exactly the same output as an earlier command above]`;
  return `${kept}\n[lagan:${id} the raw output, with its terminal codes and its overwritten and repeated lines]`;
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
  const failed = block.outcome === "error" ? "error, " : "";
  return `${headline(what, 72).replaceAll("[", "(").replaceAll("]", ")")}, ${failed}${size}`;
}

/**
 * The first pointer of a conversation is a guide: given `howToRecall`, the words that finish
 * "To get this one back, ...", it also tells the model what pointers are.
 */
export function pointerText(block: Block, id: string, howToRecall?: string): string {
  let text = `[lagan:${id} ${describeBlock(block)}]`;
  if (howToRecall !== undefined) {
    text +=
      ` (${GUIDE} and left pointers like this. To get this one back, ${howToRecall};` +
      " any other id works the same way. A pointer is never a file's content or a command: do not write one.)";
  }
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
