// Relays one request and its reply, and shows them to the tap (../tap.ts) if the request is one to a model.
//
// If the tap only observes, the body goes upstream as it arrives, and the tap sees the request after the reply has
// ended, so that it delays nothing. If the tap edits, the whole body is collected first, and the tap's `TappedRequest` says
// what to send. A 400 to an edited body is held back, so that the tap can take its edit back and have it sent again.
// Any other reply is passed on chunk by chunk, and a copy of each chunk is parsed only after it has been written.
//
// An exchange can end in many ways, even in several at once: the reply ends, the client leaves, the upstream fails, or
// the proxy stops. All lead to `#end`, where the first one counts, and then to `#report`, which tells the tap once.
import type { IncomingMessage, ServerResponse } from "node:http";
import { sumBy } from "../../base/lists.ts";
import { parseCodings, decode } from "../../wire/encodings.ts";
import { createReplyReader, type ReplyReader } from "../../wire/reply-reader.ts";
import { finishReply } from "../../wire/reply-formats.ts";
import type { ModelRoute } from "../../wire/route.ts";
import type { ExchangeOutcome, TappedRequest, Tap } from "../tap.ts";
import { deliver, type OutgoingRequest } from "./delivery.ts";
import { MAX_BODY_BYTES, type Refusal, sendRefusal, TOO_LARGE } from "./guards.ts";
import { endToEnd, withHeader, without } from "./headers.ts";
import { Upload } from "./upload.ts";
import type { Upstream } from "./upstream.ts";

const MAX_RESENDS = 3;
/** A longer 400 cannot be the API refusing an edit, and is relayed without asking the tap. */
const MAX_REFUSAL_BYTES = 64 * 1024;
/** For a request that is not to a model, how much of the body is kept for a retry. */
const MAX_REPEATED_BYTES = 1024 * 1024;

const NOTHING = Buffer.alloc(0);

/** What the exchanges of one relay share. */
export interface RelayState {
  readonly upstream: Upstream;
  readonly tap: Tap;
  readonly warn: (message: string) => void;
  /** The exchanges whose client has had the stream's last event, while the upstream has yet to end the reply. */
  readonly closing: Set<HttpExchange>;
  /** Set once the relay closes its clients' sockets itself. */
  stopping: boolean;
}

export class HttpExchange {
  readonly #state: RelayState;
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  /** Undefined unless the request is one to a model. */
  readonly #route: ModelRoute | undefined;
  readonly #upload: Upload;
  readonly #at = Date.now();
  readonly #startedAt = performance.now();
  #passage: TappedRequest | undefined;
  /** Aborts the upstream request. */
  #abort: (() => void) | undefined;
  #reply: IncomingMessage | undefined;
  #reader: ReplyReader | undefined;
  /** The chunks that the client has been sent, and the reader has not yet parsed. */
  #unread: Buffer[] = [];
  #firstByteMs: number | null = null;
  #resends = 0;
  #ended = false;
  #reported = false;

  constructor(state: RelayState, request: IncomingMessage, response: ServerResponse, route?: ModelRoute) {
    this.#state = state;
    this.#request = request;
    this.#response = response;
    this.#route = route;
    this.#upload = new Upload(request, route ? MAX_BODY_BYTES : MAX_REPEATED_BYTES, () => {
      if (route) this.#fail(TOO_LARGE);
    });
  }

  start(): void {
    const { socket } = this.#request;
    const left = (): void => this.#end(this.#state.stopping ? "proxy-stopped" : "client-left");
    // The response to a pipelined request has no socket yet, and would not hear of it closing.
    socket.on("close", left);
    this.#response.on("close", () => {
      socket.off("close", left);
      left();
    });
    if (!this.#route || !this.#state.tap.edits) return this.#send();
    this.#request.on("end", () => {
      if (this.#ended) return;
      this.#passage = this.#open();
      const message = this.#passage?.refusal;
      if (message === undefined) this.#send();
      else this.#fail({ status: 400, message });
    });
  }

  /** Shows the request to the tap. Undefined if it is not to a model, or its body is incomplete or too large. */
  #open(): TappedRequest | undefined {
    const route = this.#route;
    const bytes = route && this.#upload.bytes();
    if (!route || !bytes) return undefined;
    // A client can send its next request before the last reply has closed, and the tap must see them in order.
    for (const earlier of this.#state.closing) earlier.#report("complete");
    const { url = "", headers } = this.#request;
    const bounds = { maxBytes: MAX_BODY_BYTES, partial: false };
    const body = decode(bytes, parseCodings(headers["content-encoding"]), bounds) ?? bytes;
    return this.#state.tap.open({ route, url, headers, at: this.#at, body });
  }

  #prepareRequest(edited: readonly Buffer[] | undefined): OutgoingRequest {
    const original = this.#request;
    const headers = endToEnd(original);
    if (!edited) {
      // Node would not frame the body of a GET or DELETE by itself.
      if (original.headers["transfer-encoding"]) headers.push("Transfer-Encoding", "chunked");
      const upload = this.#upload;
      return {
        original,
        headers,
        write: (outgoing) => upload.sendTo(outgoing),
        repeatable: () => upload.kept,
      };
    }
    const sizeBytes = sumBy(edited, (part) => part.length);
    const unencoded = without(headers, (name) => name === "content-encoding");
    return {
      original,
      headers: withHeader(unencoded, "Content-Length", String(sizeBytes)),
      write(outgoing) {
        for (const part of edited) outgoing.write(part);
        outgoing.end();
      },
      repeatable: () => true,
    };
  }

  #send(): void {
    const { upstream } = this.#state;
    const edited = this.#passage?.body;
    this.#abort = deliver(upstream, this.#prepareRequest(edited), {
      failed: (error) => this.#fail(upstream.failure(error)),
      replied: (reply) => {
        reply.on("error", (error) => this.#fail(upstream.failure(error)));
        if (edited && reply.statusCode === 400 && this.#resends < MAX_RESENDS) this.#holdRefusal(reply);
        else this.#relay(reply, []);
      },
    });
  }

  /** If the client saw a 400 that an edit has caused, it would react by switching features off. */
  #holdRefusal(reply: IncomingMessage): void {
    const chunks: Buffer[] = [];
    let sizeBytes = 0;
    const hold = (chunk: Buffer): void => {
      chunks.push(chunk);
      sizeBytes += chunk.length;
      if (sizeBytes <= MAX_REFUSAL_BYTES) return;
      reply.off("data", hold).off("end", ask);
      this.#relay(reply, chunks);
    };
    const ask = (): void => {
      if (this.#ended) return;
      const reader = this.#createReader(reply);
      for (const chunk of chunks) reader?.push(chunk);
      if (!this.#passage?.refused(reader?.end().error ?? "")) return this.#relay(reply, chunks);
      this.#resends++;
      this.#send();
    };
    reply.on("data", hold).on("end", ask);
  }

  #createReader({ statusCode = 0, headers }: IncomingMessage): ReplyReader | undefined {
    return this.#route && createReplyReader(this.#route, statusCode, headers);
  }

  /** Passes the reply on, starting with the chunks that were held back. */
  #relay(reply: IncomingMessage, held: readonly Buffer[]): void {
    const response = this.#response;
    const wanted = Object.entries(this.#passage?.replyHeaders ?? {});
    const added = wanted.filter(([name]) => !(name in reply.headers));
    try {
      response.sendDate = false;
      response.writeHead(reply.statusCode ?? 0, reply.statusMessage, [...endToEnd(reply), ...added.flat()]);
    } catch (error) {
      return this.#fail(this.#state.upstream.failure(error));
    }
    this.#reply = reply;
    this.#reader = this.#createReader(reply);
    const pass = (chunk: Buffer): void => {
      if (this.#ended) return;
      if (!response.write(chunk) && !reply.complete) reply.pause();
      this.#firstByteMs ??= performance.now() - this.#startedAt;
      if (!this.#reader) return;
      // Node sends what was written on the next tick, so parsing is queued behind that.
      if (this.#unread.length === 0) process.nextTick(() => this.#read());
      this.#unread.push(chunk);
    };
    const finish = (): void => {
      if (this.#ended) return;
      response.end();
      this.#end("complete");
    };
    reply.on("data", pass).on("end", finish);
    response.on("drain", () => reply.resume());
    // Sends the head now, along with any body that came with it. `flushHeaders` would re-encode it as UTF-8.
    response.write(NOTHING);
    held.forEach(pass);
    if (reply.readableEnded) finish();
  }

  #read(): void {
    for (const chunk of this.#unread.splice(0)) this.#reader?.push(chunk);
    if (!this.#reported && this.#reader?.over() && this.#request.readableEnded) this.#state.closing.add(this);
  }

  /** Answers with an error of lagan's own, or breaks off the reply if that has begun. */
  #fail(refusal: Refusal): void {
    if (this.#ended) return;
    this.#state.warn(refusal.message);
    // A clean end would pass half a reply off as a whole one.
    if (this.#response.headersSent) this.#response.destroy();
    else sendRefusal(this.#response, refusal);
    this.#end("upstream-failed", refusal.message);
  }

  #end(ending: ExchangeOutcome["ending"], error?: string): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#upload.detach();
    this.#abort?.();
    // The upstream can answer, or fail, before the body is all here.
    this.#upload.whenOver(() => this.#report(ending, error));
  }

  #report(ending: ExchangeOutcome["ending"], error?: string): void {
    const route = this.#route;
    if (this.#reported) return;
    this.#reported = true;
    this.#state.closing.delete(this);
    const totalMs = performance.now() - this.#startedAt;
    const passage = this.#state.tap.edits ? this.#passage : this.#open();
    this.#read();
    const reader = this.#reader;
    // An idle connection keeps its last exchange alive, so this lets go of all that is large.
    this.#passage = this.#reader = undefined;
    this.#upload.release();
    if (!route || !passage) return;
    passage.close({
      status: this.#reply?.statusCode ?? 0,
      headers: this.#reply?.headers ?? {},
      reply: reader?.end() ?? finishReply({ error }, route),
      firstByteMs: this.#firstByteMs,
      totalMs,
      // Some clients hang up at the last event, having missed nothing.
      ending: ending !== "upstream-failed" && reader?.over() ? "complete" : ending,
    });
  }
}
