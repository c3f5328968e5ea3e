// What a model's recall tool answers, whichever client or server carries it.
import { LaganError } from "../../base/errors.ts";
import { headline } from "../../base/text.ts";
import { readLedger } from "../../store/content/ledger.ts";
import type { StoredPiece } from "./call-text.ts";
import { findLatestCopy } from "./file-copies.ts";
import type { SessionRef } from "./inherited.ts";
import { formatMatches, searchCut } from "./matches.ts";
import { listCutPieces } from "./pieces.ts";
import {
  joinRecalled,
  withPatternTimeLimit,
  applyFilter,
  recallParts,
  type Recalled,
  type RecallFilter,
} from "./recall.ts";

/** As the model gave them. An empty one counts as absent. */
interface RecallRequest {
  /** One or several. */
  readonly id?: string | undefined;
  readonly path?: string | undefined;
  readonly lines?: string | undefined;
  readonly pattern?: string | undefined;
}

export interface RecallAnswer {
  readonly text: string;
  /** An image or a document: the whole answer, or the result of the call in `text`. */
  readonly media?: StoredPiece | undefined;
}

function toAnswer(parts: readonly Recalled[]): RecallAnswer {
  const only = parts.length === 1 ? parts[0] : undefined;
  if (!only) return { text: joinRecalled(parts).toString() };
  if (only.kind === "binary") return { text: "", media: only };
  return { text: only.bytes.toString(), media: only.media?.[0] };
}

export const toRecallFilter = ({ lines, pattern }: RecallRequest): RecallFilter => ({
  lines: lines || undefined,
  grep: pattern || undefined,
  forModel: true,
});

/** `session` is needed only for a path or a search. `byId` lets a caller look ids up in more places than the store. */
export function answerRecall(
  home: string,
  session: SessionRef,
  request: RecallRequest,
  byId = (typed: string, filter: RecallFilter): Recalled[] => recallParts(home, typed, filter),
): RecallAnswer {
  const filter = toRecallFilter(request);
  if (request.id) return toAnswer(byId(request.id, filter));
  const lacking = readLedger(home).faults;
  const warning = lacking.map((fault) => `[lagan: ${fault}]\n`).join("");
  if (!request.path) {
    if (filter.grep === undefined) throw new LaganError("Give an id, a path or a pattern.", "usage");
    return { text: warning + formatMatches(searchCut(home, session, filter.grep)) };
  }
  const copy = findLatestCopy(home, listCutPieces(home, session), request.path);
  const missing = `No copy of ${headline(request.path, 200)} was cut from this session. Read the file, or search with a pattern.`;
  if (!copy) throw new LaganError(lacking[0] ?? missing);
  const answer = toAnswer([withPatternTimeLimit(filter, () => applyFilter(copy, filter))]);
  return { ...answer, text: warning + (copy.note ? `[lagan: ${copy.note}]\n` : "") + answer.text };
}
