// The three ways in which a reply's bytes are divided: not at all, as server-sent events, as AWS frames.
import { StringDecoder } from "node:string_decoder";
import { EventStreamCodec } from "@smithy/eventstream-codec";
import { createParser } from "eventsource-parser";
import { asString } from "../base/json.ts";
import { errorMessage, parseObject } from "./reply-formats.ts";

/** The most that is held of one event, one JSON body or one compressed reply. */
export const MAX_HELD_BYTES = 64 * 1024 * 1024;

/** `push` throws when the rest of the reply cannot be read. */
export interface Framing {
  push(chunk: Buffer): void;
  end(): void;
}

export function wholeBody(take: (bytes: Buffer) => void): Framing {
  const chunks: Buffer[] = [];
  let sizeBytes = 0;
  return {
    push(chunk) {
      if ((sizeBytes += chunk.length) <= MAX_HELD_BYTES) chunks.push(chunk);
    },
    end: () => take(Buffer.concat(chunks)),
  };
}

export function serverSentEvents(take: (data: string, name: string | undefined) => void): Framing {
  // A chunk can end inside a character.
  const decoder = new StringDecoder("utf8");
  const parser = createParser({
    onEvent: ({ data, event }) => take(data, event),
    maxBufferSize: MAX_HELD_BYTES,
  });
  return {
    push: (chunk) => parser.feed(decoder.write(chunk)),
    // Some gateways leave out the blank line after the last event.
    end: () => parser.feed(`${decoder.end()}\n\n`),
  };
}

const LENGTH_BYTES = 4;

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

/** Bedrock's stream: each frame holds one Messages event in base64, or an exception. */
export function awsFrames(take: (data: string) => void, fail: (message: string) => void): Framing {
  let held: Buffer[] = [];
  let heldBytes = 0;
  let neededBytes = LENGTH_BYTES;

  function read(frame: Buffer): void {
    const { headers, body } = codec.decode(frame);
    const header = (name: string): string | undefined => asString(headers[name]?.value);
    const payload = parseObject(Buffer.from(body).toString());
    const bytes = asString(payload?.bytes);
    const kind = header(":message-type");
    if (kind === "exception" || kind === "error")
      fail(errorMessage(payload) ?? header(":error-message") ?? header(":exception-type") ?? kind);
    else if (bytes !== undefined) take(Buffer.from(bytes, "base64").toString());
  }

  return {
    push(chunk) {
      held.push(chunk);
      if ((heldBytes += chunk.length) < neededBytes) return;
      let rest = Buffer.concat(held);
      for (;;) {
        neededBytes = rest.length < LENGTH_BYTES ? LENGTH_BYTES : rest.readUInt32BE(0);
        if (neededBytes > MAX_HELD_BYTES) throw new RangeError("frame too large");
        if (rest.length < neededBytes) break;
        read(rest.subarray(0, neededBytes));
        rest = rest.subarray(neededBytes);
      }
      held = [rest];
      heldBytes = rest.length;
    },
    end: () => (held = []),
  };
}
