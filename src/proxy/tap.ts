// A tap is how other code sees and edits requests. The relay itself only moves bytes.
import type { IncomingHttpHeaders } from "node:http";
import type { ProviderReply } from "../wire/reply.ts";
import type { ModelRoute } from "../wire/route.ts";

export interface Incoming {
  readonly route: ModelRoute;
  /** Path and query, as received. */
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  /** When the request began, in epoch milliseconds. */
  readonly at: number;
  /** With any content encoding undone. */
  readonly body: Buffer;
}

export interface ExchangeOutcome {
  /** Zero if the upstream never answered. */
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly reply: ProviderReply;
  /** From the start of the request; null if there was no first byte. */
  readonly firstByteMs: number | null;
  readonly totalMs: number;
  readonly ending: "complete" | "client-left" | "upstream-failed" | "proxy-stopped";
}

/** A tap's handle on one request. None of its methods throws. */
export interface TappedRequest {
  /** What to send in place of the body, unencoded; undefined to send the bytes as they came. */
  readonly body: readonly Buffer[] | undefined;
  /** If set, by a tap that edits, the request is not sent and the client gets this message as a 400. */
  readonly refusal?: string | undefined;
  /** To add to the reply, where it lacks them. */
  readonly replyHeaders?: Readonly<Record<string, string>> | undefined;
  /** Asked after a 400 to an edited body. True means that `body` has changed, and is to be sent again. */
  refused(message: string): boolean;
  /** Called once, however the request ends. */
  close(outcome: ExchangeOutcome): void;
}

export const UNTOUCHED: TappedRequest = { body: undefined, refused: () => false, close: () => undefined };

export interface Tap {
  /** If not, bodies are streamed upstream as they arrive, and `open` is called only once the reply has ended. */
  readonly edits: boolean;
  /** Never throws. */
  open(incoming: Incoming): TappedRequest;
}
