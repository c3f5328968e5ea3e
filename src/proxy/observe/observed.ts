import type { Model } from "../../core/billing/models.ts";
import type { Call, Ttl } from "../../core/billing/usage.ts";
import type { RecordedCall } from "../../clients/recorded/recorded-call.ts";
import type { Request } from "../../wire/request.ts";
import type { Sender } from "../../wire/sender.ts";
import type { Thread } from "../sessions.ts";
import type { Incoming, Outcome } from "../tap.ts";

/** A request that has ended, before its thread has moved on to it. */
export interface Observed {
  readonly incoming: Incoming;
  readonly outcome: Outcome;
  readonly sender: Sender;
  readonly thread: Thread;
  readonly model: Model;
  readonly askedTtl: Ttl | undefined;
  /** Undefined unless the body is a whole conversation. */
  readonly request: Request | undefined;
  readonly sent: Request | undefined;
  readonly recorded: RecordedCall;
  readonly call: Call | undefined;
  /** False under `--no-bodies`: findings then quote nothing. */
  readonly quotes: boolean;
}
