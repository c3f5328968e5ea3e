// A request's messages while its earlier cuts are made again, oldest first. Each cut was planned on what the one
// before it left, and is found again in the same way. It is looked for only among the messages that it saw, so all
// the cuts together read one window each, however long the uncut history has grown.
import { asString } from "../../base/json.ts";
import { writeEdits } from "../../clients/translated/edits.ts";
import type { Native } from "../../clients/translated/session.ts";
import type { Edit } from "../../core/cut/edits.ts";
import type { RepeatableCut } from "../../store/content/ledger.ts";
import { viewOf, type Reader, type View } from "./view.ts";

export class History {
  readonly #reader: Reader;
  #messages: readonly Native[];
  /** The model's messages, each with the ids of its calls. */
  readonly #responses = new Map<Native, string[]>();
  /** The latest message that has each call. */
  readonly #callers = new Map<string, Native>();

  constructor(messages: readonly Native[], reader: Reader) {
    this.#messages = messages;
    this.#reader = reader;
    for (const message of messages) {
      const pieces = reader.client.piecesOf(message, 0) ?? [];
      const calls = pieces.flatMap(({ part }) => (part.type === "tool_use" && asString(part.id)) || []);
      if (pieces.some(({ response }) => response)) this.#responses.set(message, calls);
      for (const id of calls) this.#callers.set(id, message);
    }
  }

  /** Those that no cut has removed. */
  get messages(): readonly Native[] {
    return this.#messages;
  }

  /** Whether the client sent this call, even if a cut has folded it since. */
  has(callId: string): boolean {
    return this.#callers.has(callId);
  }

  /** The responses after the one that made a call. Undefined if that one is not here. */
  responsesAfter(callId: string): Native[] | undefined {
    const at = this.#messages.findLastIndex((message) => this.#responses.get(message)?.includes(callId));
    return at < 0 ? undefined : this.#messages.slice(at + 1).filter((each) => this.#responses.has(each));
  }

  view(): View {
    return viewOf(this.#messages, this.#reader);
  }

  /** The messages up to the request for which a cut was made. */
  viewAt({ lastCall, replies }: RepeatableCut): View {
    const next = this.responsesAfter(lastCall)?.[replies];
    return viewOf(this.#messages.slice(0, next && this.#messages.indexOf(next)), this.#reader);
  }

  write({ pieces }: View, edits: readonly Edit[]): void {
    const gone = writeEdits(pieces, edits);
    this.#messages = this.#messages.filter((message) => !gone.has(message));
  }
}
