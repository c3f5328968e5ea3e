// What the detectors are given about one request.
import type { Model } from "../../core/billing/models.ts";
import type { Call, Ttl } from "../../core/billing/usage.ts";
import type { RecordedCall } from "../../recordings/recorded-call.ts";
import type { Request } from "../../wire/request.ts";
import type { Sender, RequestKind } from "../../wire/sender.ts";
import type { AgentState, ProxiedSession } from "../sessions.ts";
import type { Incoming, Outcome } from "../tap.ts";

/** A request whose session, agent and model are known. */
export interface Opened {
  readonly incoming: Incoming;
  readonly sender: Sender;
  readonly session: ProxiedSession;
  readonly agent: AgentState;
  readonly kind: RequestKind;
  readonly model: Model;
  /** Undefined if the body cannot be parsed. */
  readonly parsed: Request | undefined;
  /** The same, unless the server holds most of the conversation. */
  readonly request: Request | undefined;
}

/** A request that has ended. `agent` is still in the state that the request before left it in. */
export interface Observed extends Opened {
  readonly outcome: Outcome;
  readonly askedTtl: Ttl | undefined;
  /** `request` with the proxy's edits. */
  readonly sent: Request | undefined;
  readonly recorded: RecordedCall;
  readonly call: Call | undefined;
  /** False under `--no-bodies`: findings then quote nothing. */
  readonly quotes: boolean;
}
