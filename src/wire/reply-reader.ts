// Reads a copy of a reply as it passes. Whatever the bytes are, it never throws and holds a bounded amount.
import type { IncomingHttpHeaders } from "node:http";
import { parseCodings, decode } from "./encodings.ts";
import { awsFrames, type Framing, MAX_HELD_BYTES, serverSentEvents, wholeBody } from "./framings.ts";
import type { ProviderReply } from "./reply.ts";
import { REPLY_FORMATS, type ReplyDraft, errorMessage, parseObject, finishReply } from "./reply-formats.ts";
import type { ModelRoute } from "./route.ts";

export interface ReplyReader {
  /** The chunk may be kept, so it must not be changed afterwards. */
  push(chunk: Buffer): void;
  /** Whether a stream's last event has been read. A compressed copy is read only at `end`. */
  over(): boolean;
  /** What was learnt, however far the reply got. */
  end(): ProviderReply;
}

const MAX_ERROR_CHARACTERS = 1000;
const WHITESPACE = new Set(Buffer.from(" \t\r\n"));
const JSON_OPENERS = new Set(Buffer.from("{["));
const TAG_OPENER = 0x3c;
/** Only the Responses format gives a body a status. */
const UNFINISHED: unknown[] = ["queued", "in_progress", "cancelled", "failed"];

function readErrorBody(draft: ReplyDraft): Framing {
  return wholeBody((bytes) => {
    const text = bytes.toString();
    // A gateway's error can be plain text or a page.
    draft.error =
      errorMessage(parseObject(text)) ?? (text.trim().slice(0, MAX_ERROR_CHARACTERS) || undefined);
  });
}

/** The first byte decides, because ChatGPT's backend and some gateways omit or mistake `content-type`. */
function chooseFraming(firstByte: number, route: ModelRoute, draft: ReplyDraft): Framing {
  const format = REPLY_FORMATS[route.format];
  const event = (data: string, name?: string): void => format.event(draft, data, name);
  // An AWS frame opens with its length, in four bytes.
  if (firstByte === 0) return awsFrames(event, (message) => (draft.error = message));
  if (!JSON_OPENERS.has(firstByte)) return serverSentEvents(event);
  return wholeBody((bytes) => {
    const body = parseObject(bytes.toString());
    if (!body) return;
    format.body(draft, body);
    draft.finished = !UNFINISHED.includes(body.status);
    if (body.error) draft.error = errorMessage(body) ?? "error";
  });
}

function readSuccessBody(route: ModelRoute, draft: ReplyDraft): Framing {
  let framing: Framing | undefined;
  let isPage = false;
  let sizeBytes = 0;
  return {
    push(chunk) {
      sizeBytes += chunk.length;
      if (framing) return framing.push(chunk);
      // DeepSeek keeps a slow request alive with blank lines.
      const start = chunk.findIndex((byte) => !WHITESPACE.has(byte));
      if (start < 0) return;
      isPage = chunk[start] === TAG_OPENER;
      framing = chooseFraming(chunk.readUInt8(start), route, draft);
      framing.push(chunk.subarray(start));
    },
    end() {
      framing?.end();
      const isBlank = (draft.id ?? draft.usage ?? draft.error ?? draft.finished) === undefined;
      // A body too large to hold was not read, so nothing is known of it.
      if (isBlank && sizeBytes <= MAX_HELD_BYTES) draft.blank = isPage ? "page" : "nothing";
    },
  };
}

/** Decompressing in one go at the end keeps the reader synchronous, so replies are reported in order. */
function decompressing(codings: readonly string[], inner: Framing): Framing {
  return wholeBody((bytes) => {
    const plain = decode(bytes, codings, { maxBytes: MAX_HELD_BYTES, partial: true });
    if (!plain) return;
    inner.push(plain);
    inner.end();
  });
}

export function createReplyReader(
  route: ModelRoute,
  status: number,
  headers: IncomingHttpHeaders,
): ReplyReader {
  const draft: ReplyDraft = {};
  const codings = parseCodings(headers["content-encoding"]);
  const plain = status >= 400 ? readErrorBody(draft) : readSuccessBody(route, draft);
  let framing: Framing | undefined = codings.length > 0 ? decompressing(codings, plain) : plain;

  function attempt(step: () => void): void {
    try {
      step();
    } catch {
      // The draft keeps what came before the damage, and stays unfinished.
      framing = undefined;
    }
  }

  return {
    push: (chunk) => attempt(() => framing?.push(chunk)),
    over: () => draft.over === true,
    end() {
      attempt(() => framing?.end());
      framing = undefined;
      return finishReply(draft, route);
    },
  };
}
