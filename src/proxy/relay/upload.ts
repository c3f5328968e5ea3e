// A request's body as it arrives: kept for the tap and for a second attempt, and passed on meanwhile.
import type { ClientRequest, IncomingMessage } from "node:http";

export class Upload {
  readonly #request: IncomingMessage;
  /** Undefined once the body has outgrown what may be kept. */
  #chunks: Buffer[] | undefined = [];
  #target: ClientRequest | undefined;

  constructor(request: IncomingMessage, keptBytes: number, outgrown: () => void) {
    this.#request = request;
    let sizeBytes = 0;
    request.on("data", (chunk: Buffer) => {
      sizeBytes += chunk.length;
      if (this.#chunks && sizeBytes > keptBytes) {
        this.#chunks = undefined;
        outgrown();
      }
      this.#chunks?.push(chunk);
      // While the chunks are kept anyway, holding the client back would save no memory.
      if (this.#target?.write(chunk) === false && !this.#chunks) request.pause();
    });
    request.on("end", () => this.#target?.end());
  }

  get kept(): boolean {
    return this.#chunks !== undefined;
  }

  /** Undefined unless all of the body has arrived and was kept. */
  bytes(): Buffer | undefined {
    if (!this.#chunks || !this.#request.readableEnded) return undefined;
    const bytes = this.#chunks.length === 1 ? this.#chunks[0]! : Buffer.concat(this.#chunks);
    this.#chunks = [bytes];
    return bytes;
  }

  /** Sends what has arrived, and the rest as it comes. */
  sendTo(outgoing: ClientRequest): void {
    for (const chunk of this.#chunks ?? []) outgoing.write(chunk);
    if (this.#request.readableEnded) outgoing.end();
    else this.#target = outgoing.on("drain", () => this.#request.resume());
  }

  /** Reads on without sending: closing on unread bytes would reset the connection and lose the answer. */
  detach(): void {
    this.#target = undefined;
    this.#request.resume();
  }

  /** Calls `then` when no more of the body will come. */
  whenOver(then: () => void): void {
    const request = this.#request;
    const { socket } = request;
    if (request.readableEnded || socket.destroyed) return then();
    const over = (): void => {
      request.off("end", over);
      socket.off("close", over);
      then();
    };
    request.on("end", over);
    // Once a request has been answered, it gets no event when its socket closes.
    socket.on("close", over);
  }

  /** An idle connection still refers to its last request, and through it to these bytes. */
  release(): void {
    this.#chunks = undefined;
  }
}
