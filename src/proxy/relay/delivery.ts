// Sends one request upstream and waits for the reply's headers. It retries once if a pooled connection was
// stale.
import type { ClientRequest, IncomingMessage } from "node:http";
import type { Upstream } from "./upstream.ts";

export interface OutgoingRequest {
  readonly original: IncomingMessage;
  readonly headers: readonly string[];
  /** Writes the body from its start. */
  readonly write: (outgoing: ClientRequest) => void;
  /** Whether `write` can be called again. */
  readonly repeatable: () => boolean;
}

/** Exactly one of the two is called, unless the delivery is aborted first. */
export interface DeliveryHandlers {
  readonly replied: (reply: IncomingMessage) => void;
  readonly failed: (error: unknown) => void;
}

/** Returns a function that aborts the request. */
export function deliver(
  upstream: Upstream,
  toSend: OutgoingRequest,
  { replied, failed }: DeliveryHandlers,
): () => void {
  let current: ClientRequest | undefined;
  let reply: IncomingMessage | undefined;
  let aborted = false;

  function attempt(mayRetry: boolean): void {
    const outgoing = (current = upstream.request(toSend.original, toSend.headers));
    let bytesBefore = 0;
    let lost = false;
    outgoing.once("socket", (socket) => (bytesBefore = socket.bytesRead));
    outgoing.once("response", (head) => replied((reply = head)));
    // Without a listener, Node drops the connection and reports nothing.
    outgoing.once("upgrade", (_head, socket) => {
      socket.destroy();
      if (!aborted) failed(new Error("it switched protocols unasked"));
    });
    outgoing.on("error", (error: NodeJS.ErrnoException) => {
      if (aborted || reply || lost) return;
      lost = true;
      // The upstream may close an idle connection just as it is taken up again.
      const stale =
        outgoing.reusedSocket &&
        (error.code === "ECONNRESET" || error.code === "EPIPE") &&
        (outgoing.socket?.bytesRead ?? bytesBefore) === bytesBefore;
      if (!(stale && mayRetry && toSend.repeatable())) return failed(error);
      upstream.dropIdle();
      attempt(false);
    });
    toSend.write(outgoing);
  }

  try {
    attempt(true);
  } catch (error) {
    // Node accepts some paths and headers that it refuses to send.
    queueMicrotask(() => aborted || failed(error));
  }
  return () => {
    aborted = true;
    // Reading to the end gives the connection back to the pool.
    if (reply?.complete && current?.writableEnded) reply.resume();
    else current?.destroy();
  };
}
