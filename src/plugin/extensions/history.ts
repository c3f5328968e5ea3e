// A request's messages while its earlier cuts are made again, oldest first. Each cut was planned on what the one
// before it left, and is found again in the same way. It is looked for only among the messages that it saw, so all
// the cuts together read one window each, however long the uncut history has grown.
import { asString } from "../../base/json.ts";
import { writeEdits } from "../../clients/translated/edits.ts";
import type { Native } from "../../clients/translated/session.ts";
import type { Edit } from "../../core/cut/edits.ts";
import type { RepeatableCut } from "../../store/content/ledger.ts";
import { readView, type ViewReader, type RequestView } from "./view.ts";

export class SentHistory {
  readonly #reader: ViewReader;
  /** Those that no cut has removed. */
  messages: readonly Native[];
  /** The model's messages, each with the ids of its calls. */
  readonly #responses = new Map<Native, string[]>();
  readonly #callIds = new Set<string>();

  constructor(messages: readonly Native[], reader: ViewReader) {
    this.messages = messages;
    this.#reader = reader;
    for (const message of messages) {
      const pieces = reader.client.translate(message, 0) ?? [];
      const calls = pieces.flatMap(({ part }) => (part.type === "tool_use" && asString(part.id)) || []);
      if (pieces.some(({ response }) => response)) this.#responses.set(message, calls);
      for (const id of calls) this.#callIds.add(id);
    }
  }

  /** Whether the client sent this call, even if a cut has folded it since. */
  has(callId: string): boolean {
    return this.#callIds.has(callId);
  }

  /** The responses after the one that made a call. Undefined if that one is not here. */
  responsesAfter(callId: string): Native[] | undefined {
    const at = this.messages.findLastIndex((message) => this.#responses.get(message)?.includes(callId));
    return at < 0 ? undefined : this.messages.slice(at + 1).filter((each) => this.#responses.has(each));
  }

  view(): RequestView {
    return readView(this.messages, this.#reader);
  }

  /** The messages up to the request for which a cut was made. */
  viewAsCutSaw({ lastCall, replies }: RepeatableCut): RequestView {
    const next = this.responsesAfter(lastCall)?.[replies];
    return readView(this.messages.slice(0, next && this.messages.indexOf(next)), this.#reader);
  }

  write({ pieces }: RequestView, edits: readonly Edit[]): void {
    const gone = writeEdits(pieces, edits);
    this.messages = this.messages.filter((message) => !gone.has(message));
  }
}
