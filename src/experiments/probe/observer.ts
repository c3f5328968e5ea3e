// Follows one run of a probe on the wire, and turns each request of its conversation into a row of the report.
//
// A probe sends a scripted conversation through Claude Code several times. Each run is an "arm": a control, or one
// with a change. The requests pass through a relay, which calls `edit` before it sends each one and `onBilled` once
// the reply has ended. A row has what the API billed, beside what lagan's model of the cache predicted that it
// would read.
//
// Most changes are made by a plugin in the client, and are only noticed here. But in the arm that cuts, this also edits
// two requests itself (wire-cuts.ts). Each such edit is a "trial", and is tried once:
//
//   turn 2   "mid-turn cut"     folds rounds inside the turn. Does the API accept that?
//   turn 3   "stale thinking"   changes a result, but keeps the thinking after it. Does the API refuse that?
//
// The client knows nothing of these edits. So one that the API accepts becomes "standing", and is repeated on every
// later request. One that it refuses gets a row of its own, and the relay sends the request again without it.
import { asObject, asString } from "../../base/json.ts";
import { PrefixCache } from "../../core/billing/prefix-cache.ts";
import { headline } from "../../base/text.ts";
import type { BlockKind } from "../../core/conversation/conversation.ts";
import { cachedTokens } from "../../core/billing/usage.ts";
import { REFRESH } from "../../core/upkeep/refresh.ts";
import type { ProbeRequest } from "../../store/journals/probes.ts";
import { estimatedPrefix } from "../../recordings/conversation.ts";
import { divergence, sharedMessages } from "../../wire/divergence.ts";
import { editedRequest } from "../../wire/edited-request.ts";
import { parseMessage } from "../../wire/message.ts";
import {
  latestMessages,
  readRequest,
  countResponses,
  readFieldValue,
  type WireRequest,
} from "../../wire/request.ts";
import { NO_EDITS } from "../../wire/message-edits.ts";
import { rewrite } from "../../wire/rewrite.ts";
import { requestedEffort } from "../../wire/sender.ts";
import type { PendingRequest, BodyEdit, BilledRequest } from "../budget-tap.ts";
import { midTurnCut, staleThinking, type Trial } from "./wire-cuts.ts";

export interface ProbeArm {
  readonly name: string;
  /** The request whose effort the hook lowers. */
  readonly lower?: { readonly turn: number; readonly step: number };
  readonly cuts?: boolean;
  readonly refreshes?: boolean;
}

/** A request's place in the script: the number of its prompt, from 1, and its own within that turn, from 0. */
type TurnStep = Pick<ProbeRequest, "turn" | "step">;
type RowEnding = Pick<ProbeRequest, "status" | "error"> & Partial<ProbeRequest>;

const NO_USAGE = { input: 0, read: 0, write5m: 0, write1h: 0, output: 0 };
const MID_TURN_CUT_TURN = 2;
const STALE_THINKING_TURN = 3;

/** The effort in the latest system message that sets one. */
function findEffortMessage({ messages }: WireRequest): string | undefined {
  return messages
    .filter(({ role }) => role === "system")
    .map(({ bytes }) => asString(asObject(parseMessage(bytes).output_config)?.effort))
    .findLast(Boolean);
}

const holds = (messages: WireRequest["messages"], kind: BlockKind): boolean =>
  messages.some(({ blocks }) => blocks.some((block) => block.kind === kind));

export class ProbeObserver {
  readonly rows: ProbeRequest[] = [];
  readonly #arm: ProbeArm;
  readonly #prompts: readonly string[];
  readonly #onRow: (row: ProbeRequest) => void;
  readonly #cache = new PrefixCache(0);
  readonly #tried = new Set<Trial["change"]>();
  /** The last request that the API answered, as it was sent. */
  #last: (TurnStep & { readonly sent: WireRequest }) | undefined;
  #standing = NO_EDITS;
  /** The trial in the request that is under way. */
  #trial: Trial | undefined;

  constructor(arm: ProbeArm, prompts: readonly string[], onRow: (row: ProbeRequest) => void) {
    this.#arm = arm;
    this.#prompts = prompts;
    this.#onRow = onRow;
  }

  /** Only the script's next prompt begins a turn: a user's Stop hook also speaks as the user. */
  #locate({ messages }: WireRequest): TurnStep {
    const { turn = 0, step = 0 } = this.#last ?? {};
    const next = this.#prompts[turn];
    // The prompt as it is spelled inside a JSON string.
    const said = next && JSON.stringify(next).slice(1, -1);
    return said && messages.some(({ role, bytes }) => role === "user" && bytes.includes(said))
      ? { turn: turn + 1, step: 0 }
      : { turn, step: step + 1 };
  }

  /** The body with the edits in force, in parts. Undefined if they change nothing. */
  #editBody({ body }: PendingRequest, request: WireRequest): Buffer[] | undefined {
    return rewrite(body, request, this.#trial?.edits ?? this.#standing);
  }

  /** The request as the API got it. */
  #readAsSent(pending: PendingRequest, request: WireRequest): WireRequest {
    const parts = this.#editBody(pending, request);
    return (parts && readRequest(Buffer.concat(parts), request.format)) ?? request;
  }

  /** The cache is a prefix, so a request can read only what lies before its first difference from the last one. */
  #predictReadTokens(sent: WireRequest, { at, model }: PendingRequest): number {
    const before = this.#last?.sent;
    const difference = before && divergence(before, sent);
    if (!difference) return this.#cache.predictRead(at, model.id);
    // A change of the tools or the system prompt leaves nothing.
    if (!difference.inMessages) return 0;
    const firstChanged = before.messages[sharedMessages(before, sent)]!;
    const blocks = sent.messages.flatMap((message) => message.blocks);
    return this.#cache.surviving(blocks, firstChanged.step, at);
  }

  /** What was done to this request that was not done to the one before. */
  #findChange(sent: WireRequest, { turn, step }: TurnStep): ProbeRequest["change"] {
    const { lower } = this.#arm;
    if (this.#trial) return this.#trial.change;
    if (lower?.turn === turn && lower.step === step) return "switch";
    // The first log to appear shows that the plugin has cut.
    return holds(sent.messages, "log") && !holds(this.#last?.sent.messages ?? [], "log") ? "cut" : undefined;
  }

  #addRow(pending: PendingRequest, sent: WireRequest, ending: RowEnding, usage = NO_USAGE): void {
    const place = this.#locate(sent);
    const prefixTokens = estimatedPrefix(sent, pending.model);
    this.#cache.fixedTokens ||= prefixTokens;
    const row: ProbeRequest = {
      ...place,
      effortField: requestedEffort(sent) || undefined,
      effortMessage: findEffortMessage(sent),
      change: this.#findChange(sent, place),
      openRound: this.#trial?.openRound,
      followsCall: holds(latestMessages(sent), "result"),
      divergesAt: this.#last && divergence(this.#last.sent, sent)?.path,
      predictedReadTokens: this.#predictReadTokens(sent, pending),
      prefixTokens,
      inputTokens: usage.input,
      cacheReadTokens: usage.read,
      cacheWriteTokens: usage.write5m + usage.write1h,
      outputTokens: usage.output,
      droppedThinking: 0,
      usd: 0,
      ...ending,
      error: ending.error && headline(ending.error, 300),
    };
    this.rows.push(row);
    this.#onRow(row);
  }

  /** The trial that is due at this point of the script, whether or not it has been tried. */
  #proposeTrial({ body, model }: PendingRequest, request: WireRequest): Trial | undefined {
    const { turn, step } = this.#locate(request);
    if (turn === MID_TURN_CUT_TURN) return midTurnCut(request, step, model);
    if (turn !== STALE_THINKING_TURN) return undefined;
    return staleThinking(editedRequest(body, request, this.#standing, request), this.#standing);
  }

  #endTrial({ change }: Trial): void {
    this.#tried.add(change);
    this.#trial = undefined;
  }

  /** If the API answers 400, the relay calls the result's `refused`. If that returns true, it sends `body` again. */
  readonly edit = (pending: PendingRequest): BodyEdit | undefined => {
    const { request, kind } = pending;
    if (!request || kind !== "main" || !this.#arm.cuts) return undefined;
    const trial = this.#proposeTrial(pending, request);
    this.#trial = trial && !this.#tried.has(trial.change) ? trial : undefined;
    const edit = {
      body: this.#editBody(pending, request),
      // The client must not see the refusal, or it would drop all its thinking, which the later questions need.
      refused: (error: string): boolean => {
        if (!this.#trial) return false;
        this.#addRow(pending, this.#readAsSent(pending, request), { status: 400, error });
        this.#endTrial(this.#trial);
        edit.body = this.#editBody(pending, request);
        return true;
      },
    };
    return edit;
  };

  /** Adds a row for a request of the conversation, or for a refresh of its cache. The client's side calls get none. */
  readonly onBilled = (billed: BilledRequest): void => {
    const { request, kind, status, reply, usd, at, model } = billed;
    const isRefresh =
      this.#arm.refreshes && request && readFieldValue(request, "max_tokens") === REFRESH.maxTokens;
    if (!request || (kind !== "main" && !isRefresh)) return;
    const sent = this.#readAsSent(billed, request);
    const usage = reply.usage?.passes[0];
    const broken = status === 200 && !reply.finished;
    const ending = {
      ...(usage && { droppedThinking: reply.droppedThinking.length, usd }),
      ...(broken
        ? { status: 0, error: reply.error ?? "The reply broke off." }
        : { status, error: reply.error }),
      ...(isRefresh && { change: "refresh" as const }),
    };
    this.#addRow(billed, sent, ending, usage);
    // The client sends a broken request again, and a refresh is no part of the conversation.
    if (!usage || broken || isRefresh) return;
    // The model of the cache forgets what this request changed, and learns what it left there.
    const before = this.#last?.sent;
    const changed = before?.messages[sharedMessages(before, sent)];
    if (changed) this.#cache.invalidate(changed.step);
    this.#cache.learn(usage);
    this.#cache.record(countResponses(sent) + 1, cachedTokens(usage), at, model.id);
    this.#last = { ...this.#locate(sent), sent };
    if (!this.#trial) return;
    this.#standing = this.#trial.edits;
    this.#endTrial(this.#trial);
  };
}
