// Shortens a result before it is first sent, which costs neither cache nor thinking.
import { withoutEscapes } from "../../base/text.ts";
import { measure } from "../conversation/tokens.ts";

/** Less would not pay for the pointer and the process that stores the original. */
export const MIN_TIDY_TOKENS = 150;
const PROGRESS = /\d ?%[^\r]*\r[^]*\d ?%|[█▓⠋⠙]|[=#]{8}|\bETA\b/;
const MIN_RUN = 4;

/** What a terminal would be left showing: each carriage return starts over at the left edge. */
function lastDrawn(line: string): string {
  const body = line.replace(/\r+$/, "");
  // A file with old Mac line ends has carriage returns too, and every line of it counts.
  return body.includes("\r") && PROGRESS.test(body)
    ? body.split("\r").reduce((shown, next) => next + shown.slice(next.length))
    : line;
}

/** Terminal output without its escapes, redraws and runs of one line; undefined if that gains too little. */
export function tidied(output: string): string | undefined {
  const lines = withoutEscapes(output).split("\n").map(lastDrawn);
  const kept: string[] = [];
  for (let start = 0, end = 0; start < lines.length; start = end) {
    while (lines[end] === lines[start]) end++;
    if (end - start >= MIN_RUN && lines[start]!.trim() !== "")
      kept.push(lines[start]!, `(the line above, ${end - start} times in all)`);
    else for (let i = start; i < end; i++) kept.push(lines[i]!);
  }
  const text = kept.join("\n");
  const mayGain = output.length - text.length >= MIN_TIDY_TOKENS;
  return mayGain && measure(output).units - measure(text).units >= MIN_TIDY_TOKENS ? text : undefined;
}
