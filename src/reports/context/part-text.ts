// The text behind one part of a window.
import { unlessFault } from "../../base/errors.ts";
import { asObject, asString } from "../../base/json.ts";
import { showControls } from "../../base/text.ts";
import type { OpenWindow } from "../../clients/client.ts";
import { isMedia, sumTokens, type Block } from "../../core/conversation/conversation.ts";
import { sliceBlockText } from "../../core/cut/edits.ts";
import { COUNT, TEXT, withDefault } from "../../core/inputs.ts";
import { defineReport, SESSION_FILE } from "../report.ts";
import { MAX_SHOWN_CHARS, PASSAGES_PER_PAGE } from "../words.ts";
import { blocksUnder } from "./context.ts";

export interface ShownText {
  readonly text: string;
  /** How many characters are left out at the end. */
  readonly moreChars: number;
}

interface PartPassage extends ShownText {
  readonly kind: Block["kind"];
  readonly label: string;
  /** The response that it is part of or follows. */
  readonly step: number;
  readonly tokens: number;
}

export interface PartText {
  readonly passages: readonly PartPassage[];
  readonly total: number;
}

const MAX_INDENT = 24;

/** JSON with its strings as they read: a line break is one, and needs no escape. */
function outline(value: unknown, indent: string): string {
  if (typeof value === "string")
    return value.includes("\n") ? `\n${value}`.replaceAll("\n", `\n${indent}`) : ` ${value}`;
  const entries = typeof value === "object" && value !== null ? Object.entries(value) : [];
  if (entries.length === 0 || indent.length > MAX_INDENT) return ` ${JSON.stringify(value)}`;
  return entries.map(([key, each]) => `\n${indent}${key}:${outline(each, `${indent}  `)}`).join("");
}

export function shownText(value: unknown): ShownText {
  const text = asString(value) ?? outline(value ?? null, "").trimStart();
  return {
    text: showControls(text.slice(0, MAX_SHOWN_CHARS)),
    moreChars: Math.max(0, text.length - MAX_SHOWN_CHARS),
  };
}

function readContent(block: Block, window: OpenWindow): unknown {
  if (isMedia(block))
    return `(${block.image ? `an image of ${block.image.width} x ${block.image.height}` : `one ${block.form}`})`;
  const value = window.read(block);
  if (typeof value === "string") return sliceBlockText(block, value);
  const { thinking, input, attachment } = asObject(value) ?? {};
  if (block.kind === "thinking") return thinking || "(The API does not return this thinking as text.)";
  return (block.kind === "call" ? input : attachment) ?? value;
}

/** `names` lead from the top of the context report to the part. */
function readPart(window: OpenWindow, names: readonly string[], from: number): PartText {
  const all = blocksUnder(window, names);
  // A call's long strings are blocks of their own, but read best inside it.
  const blocks = all.filter(({ kind }) => kind !== "input");
  const passages = blocks.slice(from, from + PASSAGES_PER_PAGE).map((block): PartPassage => {
    const { kind, label, step, call } = block;
    const inputs = kind === "call" ? all.filter((each) => each.kind === "input" && each.call === call) : [];
    const tokens = sumTokens([block, ...inputs]);
    return { kind, label: call?.name ?? label, step, tokens, ...shownText(readContent(block, window)) };
  });
  return { passages, total: blocks.length };
}

export const partText = defineReport({
  query: { file: SESSION_FILE, from: withDefault(COUNT, 0), part0: TEXT, part1: TEXT, part2: TEXT },
  stamp: ({ file }, sessions) => sessions.windowStamp(file),
  run({ file, from, part0, part1, part2 }, sessions): PartText {
    const names = [part0, part1, part2].filter((name) => name !== undefined);
    const { own, window } = sessions.open(file);
    return readPart(own.outline ? (unlessFault(window) ?? own.outline()) : window(), names, from);
  },
});
