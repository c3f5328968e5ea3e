// Tells from a line's raw bytes that it has no passage good enough for a search, so that it need not be decoded.
// Nearly all of a transcript is results and the model's replies, and both say what they are near their start.
import { parseEpochMs } from "../../base/time.ts";
import { PASSAGE_KINDS } from "../passage-kinds.ts";
import type { LeastRank, PassageKind } from "../passages.ts";

const HEAD_BYTES = 640;
const OPENING = /"role":"assistant",[^[{]*"content":\[|("type":"tool_result")/;
const TIMESTAMP = /"timestamp":"([^"]*)"/g;
// A search is quickest for bytes that begin with a rare one, so these are the ends of "text": and "parentUuid":.
const TEXT_KEY = Buffer.from('xt":');
const PARENT_KEY = Buffer.from('Uuid":');
const PAST_OWN_PARENT_KEY = '{"parentUuid":'.length;
const LOG = Buffer.from("[lagan:");

/**
 * The best kind of passage that the line can hold, or undefined if it could hold anything. `isReplyShort` says that even
 * a reply would not be good enough, so that there is no need to tell a reply from the lesser kinds.
 */
function findBestKind(bytes: Buffer, isReplyShort: boolean): PassageKind | undefined {
  const opening = OPENING.exec(bytes.toString("latin1", 0, HEAD_BYTES));
  if (!opening) return undefined;
  // Beside a result there can be the user's words, and in it a log with the model's.
  if (opening[1]) {
    if (bytes.includes(TEXT_KEY)) return undefined;
    return isReplyShort || bytes.includes(LOG) ? "reply" : "result";
  }
  // Two writers at once can glue a prompt to a reply.
  if (bytes.includes(PARENT_KEY, PAST_OWN_PARENT_KEY)) return undefined;
  return isReplyShort || bytes.includes(TEXT_KEY) ? "reply" : "input";
}

function isOlder(bytes: Buffer, time: number): boolean {
  const times = Array.from(bytes.toString("latin1").matchAll(TIMESTAMP), (match) => parseEpochMs(match[1]));
  return times.length > 0 && times.every((each) => each < time);
}

const isLesser = (kind: PassageKind, than: PassageKind): boolean =>
  PASSAGE_KINDS.indexOf(kind) > PASSAGE_KINDS.indexOf(than);

/** Whether all of the line's passages are sure to rank below `least`. In doubt it is false. */
export function fallsShort(bytes: Buffer, least: LeastRank): boolean {
  const kind = findBestKind(bytes, isLesser("reply", least.kind));
  if (kind === least.kind) return least.time > 0 && isOlder(bytes, least.time);
  return kind !== undefined && isLesser(kind, least.kind);
}
