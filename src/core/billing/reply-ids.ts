// Tells replies apart where a gateway gives them all one id. Any other id is left as it is, since records,
// forks and the proxy all know a request by it.
import { outputTokens, windowTokens, type BilledUsage } from "./usage.ts";

/** A word such as "relay", which cannot be meant for one reply alone. */
export const isGenericId = (id: string): boolean => !/\d|^msg_.|^..?$/.test(id);

/** An id for one of several replies that came with the id `given`, from its time and the size of its prompt. */
export const distinctId = (given: string, at: number, tokens: number): string =>
  `${given}_${at || 0}_${tokens}`;

/** A reply as far as it has been seen. It is plain data, so that reading can go on from it. */
export interface SeenReply {
  /** The id that it came with, and the one that it goes by. */
  readonly given: string;
  readonly id: string;
  readonly tokens: number;
  readonly output: number;
  readonly finished: boolean;
}

/** One row of a transcript, of the several that a reply can span. */
interface ReplyRow {
  readonly given: string;
  readonly at: number;
  readonly usage: BilledUsage;
  readonly finished: boolean;
}

/**
 * Whether a row has the last reply's id, and yet is of another reply. The rows of one reply have one size of prompt,
 * unless a server tool ran: then the prompt grows with the output, until the reply is finished.
 */
export function startsAnotherReply(last: SeenReply | undefined, { given, usage }: ReplyRow): boolean {
  if (last?.given !== given || last.tokens === 0 || last.tokens === windowTokens(usage)) return false;
  return last.finished || last.id !== given || outputTokens(usage) <= last.output;
}

/** The reply that a row belongs to. `reused` says whether its id is known to name several. */
export function identifyReply(last: SeenReply | undefined, row: ReplyRow, reused: boolean): SeenReply {
  const { given, at, usage, finished } = row;
  const tokens = windowTokens(usage);
  const goesOn = last?.given === given && !startsAnotherReply(last, row);
  let id = given;
  if (goesOn) id = last.id;
  else if (reused || isGenericId(given)) id = distinctId(given, at, tokens);
  return { given, id, tokens, output: outputTokens(usage), finished };
}

/** Whether an id came from `distinctId`. */
export const isMadeDistinct = (id: string): boolean => /_\d+_\d+$/.test(id);
