// Sends one request upstream and waits for the reply's headers. It retries once if a pooled connection was stale.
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

/** Calls exactly one of `replied` and `failed`, unless it is aborted first by the function that it returns. */
export function deliver(
  upstream: Upstream,
  toSend: OutgoingRequest,
  { replied, failed }: { replied: (reply: IncomingMessage) => void; failed: (error: unknown) => void },
): () => void {
  let current: ClientRequest | undefined;
  let reply: IncomingMessage | undefined;
  let aborted = false;

  function attempt(mayRetry: boolean): void {
    const outgoing = (current = upstream.request(toSend.original, toSend.headers));
    let bytesBefore = 0;
    let hasFailed = false;
    outgoing.once("socket", (socket) => (bytesBefore = socket.bytesRead));
    outgoing.once("response", (head) => replied((reply = head)));
    // Without a listener, Node drops the connection and reports nothing.
    outgoing.once("upgrade", (_head, socket) => {
      socket.destroy();
      if (!aborted) failed(new Error("it switched protocols unasked"));
    });
    outgoing.on("error", (error: NodeJS.ErrnoException) => {
      if (aborted || reply || hasFailed) return;
      hasFailed = true;
      // The upstream may close an idle connection just as it is taken up again.
      const isStale =
        outgoing.reusedSocket &&
        (error.code === "ECONNRESET" || error.code === "EPIPE") &&
        (outgoing.socket?.bytesRead ?? bytesBefore) === bytesBefore;
      if (!isStale || !mayRetry || !toSend.repeatable()) return failed(error);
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
