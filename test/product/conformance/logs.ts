// Reads logs out of what is sent, as the model has to: by their text alone. It shares no code with lagan's reader.
import type { Block } from "../../support/simulated-api/index.ts";
import { blocksOf } from "../../support/simulated-api/request.ts";

export type Line = { said: string } | { callId: string } | { callsIn: string };

export interface FoundLog {
  readonly id: string;
  readonly text: string;
  readonly lines: Line[];
}

export const textOf = (result: Block) =>
  blocksOf(result.type === "tool_result" ? result.content : [])
    .flatMap(({ text }) => text ?? [])
    .join("\n");

/** The entries of a log's body, or of its stored copy. Throws at a line that could be taken for something else. */
export function linesOf(body: string): Line[] {
  const lines: Line[] = [];
  const rest = body.split("\n").toReversed();
  for (let line = rest.pop(); line !== undefined; line = rest.pop()) {
    const [lead, count = 1] = /^said(?: \((\d+) lines\))?: /.exec(line) ?? [];
    if (lead) {
      const more = Array.from({ length: Number(count) - 1 }, () => rest.pop());
      lines.push({ said: [line.slice(lead.length), ...more].join("\n") });
      continue;
    }
    const callId = /^(?:[0-9a-f]{8}(?= )|\[lagan:([0-9a-f]{12}) call\])/.exec(line);
    const callsIn = /^\[lagan:([0-9a-f]{12}) the lines of /.exec(line)?.[1];
    const isOther = /^(?: |$|Where the work stood|\[lagan:[0-9a-f]{12} log\]$)/.test(line);
    if (/[\r\v\f\x85\u2028\u2029]/.test(line) || !(callId || callsIn || isOther))
      throw new Error(`A log has the line ${JSON.stringify(line)}.`);
    if (callId) lines.push({ callId: callId[1] ?? callId[0] });
    else if (callsIn) lines.push({ callsIn });
  }
  return lines;
}

/** The log that was added to a result. Frames that the tool itself printed are in `original`, and do not count. */
export function logIn(text: string, original: string): FoundLog | undefined {
  const openings = text.matchAll(/(?<=^|\n)\[lagan:([0-9a-f]{12}) log [^\n]*\n/g);
  const opening = Array.from(openings).find(([, id]) => !original.includes(id!));
  if (!opening) return undefined;
  const closing = `\n[lagan:${opening[1]} end]`;
  const end = text.indexOf(closing, opening.index);
  if (end < 0) throw new Error(`The log ${opening[1]} has no end.`);
  const lines = linesOf(text.slice(opening.index + opening[0].length, end));
  return { id: opening[1]!, text: text.slice(opening.index, end + closing.length), lines };
}
