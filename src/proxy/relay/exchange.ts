// Relays one request and its reply. The reply is forwarded before it is parsed, so parsing adds no delay.
import type { IncomingMessage, ServerResponse } from "node:http";
import { codingsOf, decode } from "../../wire/encodings.ts";
import { createReplyReader, noReply, type ReplyReader } from "../../wire/reply-reader.ts";
import type { Route } from "../../wire/route.ts";
import type { Outcome, Passage, Tap } from "../tap.ts";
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
  /** Exchanges whose client has the stream's last event, while the upstream has yet to end the reply. */
  readonly closing: Set<Exchange>;
  /** Set once the relay closes its clients' sockets itself. */
  stopping: boolean;
}

export class Exchange {
  readonly #state: RelayState;
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #route: Route | undefined;
  readonly #upload: Upload;
  readonly #at = Date.now();
  readonly #startedAt = performance.now();
  #passage: Passage | undefined;
  #abort: (() => void) | undefined;
  #reply: IncomingMessage | undefined;
  #reader: ReplyReader | undefined;
  #unread: Buffer[] = [];
  #firstByteMs: number | null = null;
  #resends = 0;
  #ended = false;
  #reported = false;

  constructor(state: RelayState, request: IncomingMessage, response: ServerResponse, route?: Route) {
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

  #open(): Passage | undefined {
    const route = this.#route;
    const bytes = route && this.#upload.bytes();
    if (!route || !bytes) return undefined;
    // A client can send its next request before the last reply has closed, and the tap must see them in
    // order.
    for (const earlier of this.#state.closing) earlier.#report("complete");
    const { url = "", headers } = this.#request;
    const bounds = { maxBytes: MAX_BODY_BYTES, partial: false };
    const body = decode(bytes, codingsOf(headers["content-encoding"]), bounds) ?? bytes;
    return this.#state.tap.open({ route, url, headers, at: this.#at, body });
  }

  #toSend(edited: readonly Buffer[] | undefined): OutgoingRequest {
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
    const sizeBytes = edited.reduce((sum, part) => sum + part.length, 0);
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
    this.#abort = deliver(upstream, this.#toSend(edited), {
      failed: (error) => this.#fail(upstream.failure(error)),
      replied: (reply) => {
        reply.on("error", (error) => this.#fail(upstream.failure(error)));
        if (edited && reply.statusCode === 400 && this.#resends < MAX_RESENDS) this.#holdRefusal(reply);
        else this.#relay(reply, []);
      },
    });
  }

  /**
   * Holds back a 400 so that the tap can undo its edit and retry. The client would react by switching
   * features off.
   */
  #holdRefusal(reply: IncomingMessage): void {
    const chunks: Buffer[] = [];
    let sizeBytes = 0;
    const hold = (chunk: Buffer): void => {
      chunks.push(chunk);
      if ((sizeBytes += chunk.length) <= MAX_REFUSAL_BYTES) return;
      reply.off("data", hold).off("end", ask);
      this.#relay(reply, chunks);
    };
    const ask = (): void => {
      if (this.#ended) return;
      const reader = this.#readerOf(reply);
      for (const chunk of chunks) reader?.push(chunk);
      if (!this.#passage?.refused(reader?.end().error ?? "")) return this.#relay(reply, chunks);
      this.#resends++;
      this.#send();
    };
    reply.on("data", hold).on("end", ask);
  }

  #readerOf({ statusCode = 0, headers }: IncomingMessage): ReplyReader | undefined {
    return this.#route && createReplyReader(this.#route, statusCode, headers);
  }

  #relay(reply: IncomingMessage, held: readonly Buffer[]): void {
    const response = this.#response;
    const added = Object.entries(this.#passage?.replyHeaders ?? {}).filter(
      ([name]) => !(name in reply.headers),
    );
    try {
      response.sendDate = false;
      response.writeHead(reply.statusCode ?? 0, reply.statusMessage, [...endToEnd(reply), ...added.flat()]);
    } catch (error) {
      return this.#fail(this.#state.upstream.failure(error));
    }
    this.#reply = reply;
    this.#reader = this.#readerOf(reply);
    const pass = (chunk: Buffer): void => {
      if (this.#ended) return;
      if (!response.write(chunk) && !reply.complete) reply.pause();
      this.#firstByteMs ??= performance.now() - this.#startedAt;
      // Node sends what was written on the next tick, so parsing is queued behind that.
      if (this.#reader && this.#unread.push(chunk) === 1) process.nextTick(() => this.#read());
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

  #fail(refusal: Refusal): void {
    if (this.#ended) return;
    this.#state.warn(refusal.message);
    // A clean end would pass half a reply off as a whole one.
    if (this.#response.headersSent) this.#response.destroy();
    else sendRefusal(this.#response, refusal);
    this.#end("upstream-failed", refusal.message);
  }

  #end(ending: Outcome["ending"], error?: string): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#upload.detach();
    this.#abort?.();
    // The upstream can answer, or fail, before the body is all here.
    this.#upload.whenOver(() => this.#report(ending, error));
  }

  #report(ending: Outcome["ending"], error?: string): void {
    const route = this.#route;
    if (this.#reported) return;
    this.#reported = true;
    this.#state.closing.delete(this);
    const totalMs = performance.now() - this.#startedAt;
    const passage = this.#state.tap.edits ? this.#passage : this.#open();
    this.#read();
    const reader = this.#reader;
    this.#passage = this.#reader = undefined;
    this.#upload.release();
    if (!route || !passage) return;
    const reply = reader?.end() ?? noReply(route, error);
    passage.close({
      status: this.#reply?.statusCode ?? 0,
      headers: this.#reply?.headers ?? {},
      reply,
      firstByteMs: this.#firstByteMs,
      totalMs,
      // Some clients hang up at the last event, having missed nothing.
      ending: ending !== "upstream-failed" && reader?.over() ? "complete" : ending,
    });
  }
}
