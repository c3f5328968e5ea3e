// Follows one run of a probe on the wire, makes its edits, and turns each main request into a row of the
// report.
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
import { latestMessages, readRequest, stepOf, valueOf, type Request } from "../../wire/request.ts";
import { NO_EDITS } from "../../wire/message-edits.ts";
import { rewrite } from "../../wire/rewrite.ts";
import { effortOf } from "../../wire/sender.ts";
import type { PendingRequest, Edit, BilledRequest } from "../budget-tap.ts";
import { midTurnCut, staleThinking, type Trial } from "./wire-cuts.ts";

export interface ProbeArm {
  readonly name: string;
  /** The request whose effort the hook lowers. */
  readonly lower?: { readonly turn: number; readonly step: number };
  readonly cuts?: boolean;
  readonly refreshes?: boolean;
}

type Place = Pick<ProbeRequest, "turn" | "step">;

const UNBILLED = {
  inputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  outputTokens: 0,
  droppedThinking: 0,
  usd: 0,
};
const MID_TURN = 2;
const LAST_TURN = 3;

function effortMessageOf({ messages }: Request): string | undefined {
  return messages
    .filter(({ role }) => role === "system")
    .map(({ bytes }) => asString(asObject(parseMessage(bytes).output_config)?.effort))
    .findLast(Boolean);
}

const holds = (messages: Request["messages"], kind: BlockKind): boolean =>
  messages.some(({ blocks }) => blocks.some((block) => block.kind === kind));

export class Observer {
  readonly rows: ProbeRequest[] = [];
  readonly #arm: ProbeArm;
  readonly #prompts: readonly string[];
  readonly #onRow: (row: ProbeRequest) => void;
  readonly #cache = new PrefixCache(0);
  readonly #tried = new Set<Trial["change"]>();
  /** The last request that the API answered, as it was sent. */
  #last: (Place & { readonly sent: Request }) | undefined;
  #standing = NO_EDITS;
  #trial: Trial | undefined;

  constructor(arm: ProbeArm, prompts: readonly string[], onRow: (row: ProbeRequest) => void) {
    this.#arm = arm;
    this.#prompts = prompts;
    this.#onRow = onRow;
  }

  /** Only the script's next prompt begins a turn: a user's Stop hook also speaks as the user. */
  #placeOf({ messages }: Request): Place {
    const { turn = 0, step = 0 } = this.#last ?? {};
    const next = this.#prompts[turn];
    const said = next && JSON.stringify(next).slice(1, -1);
    return said && messages.some(({ role, bytes }) => role === "user" && bytes.includes(said))
      ? { turn: turn + 1, step: 0 }
      : { turn, step: step + 1 };
  }

  #body({ body }: PendingRequest, request: Request): Buffer[] | undefined {
    return rewrite(body, request, this.#trial?.edits ?? this.#standing);
  }

  #sent(pending: PendingRequest, request: Request): Request {
    const parts = this.#body(pending, request);
    return (parts && readRequest(Buffer.concat(parts), request.format)) ?? request;
  }

  #predict(sent: Request, { at, model }: PendingRequest): number {
    const before = this.#last?.sent;
    const found = before && divergence(before, sent);
    if (!found) return this.#cache.predictRead(at, model.id);
    if (!found.inMessages) return 0;
    const { step } = before.messages[sharedMessages(before, sent)]!;
    return this.#cache.surviving(
      sent.messages.flatMap(({ blocks }) => blocks),
      step,
      at,
    );
  }

  #add(
    pending: PendingRequest,
    sent: Request,
    outcome: Pick<ProbeRequest, "status" | "error"> & Partial<ProbeRequest>,
  ): void {
    const { turn, step } = this.#placeOf(sent);
    const { lower } = this.#arm;
    const switched = lower?.turn === turn && lower.step === step;
    const cut = holds(sent.messages, "log") && !holds(this.#last?.sent.messages ?? [], "log");
    this.#cache.fixedTokens ||= estimatedPrefix(sent, pending.model);
    const row: ProbeRequest = {
      turn,
      step,
      effortField: effortOf(sent) || undefined,
      effortMessage: effortMessageOf(sent),
      change: this.#trial?.change ?? (switched ? "switch" : cut ? "cut" : undefined),
      openRound: this.#trial?.openRound,
      followsCall: holds(latestMessages(sent), "result"),
      divergesAt: this.#last && divergence(this.#last.sent, sent)?.path,
      predictedReadTokens: this.#predict(sent, pending),
      prefixTokens: estimatedPrefix(sent, pending.model),
      ...UNBILLED,
      ...outcome,
      error: outcome.error && headline(outcome.error, 300),
    };
    this.rows.push(row);
    this.#onRow(row);
  }

  readonly edit = (pending: PendingRequest): Edit | undefined => {
    const { request, kind } = pending;
    if (!request || kind !== "main" || !this.#arm.cuts) return undefined;
    const { turn, step } = this.#placeOf(request);
    const midTurn = turn === MID_TURN ? midTurnCut(request, step, pending.model) : undefined;
    const edited = (): Request => editedRequest(pending.body, request, this.#standing, request);
    const trial = turn === LAST_TURN ? staleThinking(edited(), this.#standing) : midTurn;
    this.#trial = trial && !this.#tried.has(trial.change) ? trial : undefined;
    const edit = {
      body: this.#body(pending, request),
      // The client would answer a 400 by dropping all its thinking, which the later questions need.
      refused: (error: string): boolean => {
        if (!this.#trial) return false;
        this.#add(pending, this.#sent(pending, request), { status: 400, error });
        this.#tried.add(this.#trial.change);
        this.#trial = undefined;
        edit.body = this.#body(pending, request);
        return true;
      },
    };
    return edit;
  };

  readonly onBilled = (billed: BilledRequest): void => {
    const { request, kind, status, reply, usd, at, model } = billed;
    const isRefresh = this.#arm.refreshes && request && valueOf(request, "max_tokens") === REFRESH.maxTokens;
    if (!request || (kind !== "main" && !isRefresh)) return;
    const sent = this.#sent(billed, request);
    const usage = reply.usage?.passes[0];
    const broken = status === 200 && !reply.finished;
    const ending = {
      ...(broken
        ? { status: 0, error: reply.error ?? "The reply broke off." }
        : { status, error: reply.error }),
      ...(isRefresh && { change: "refresh" as const }),
    };
    if (!usage) return this.#add(billed, sent, ending);
    this.#add(billed, sent, {
      ...ending,
      inputTokens: usage.input,
      cacheReadTokens: usage.read,
      cacheWriteTokens: usage.write5m + usage.write1h,
      outputTokens: usage.output,
      droppedThinking: reply.droppedThinking.length,
      usd,
    });
    // The client sends a broken one again, and a refresh is no part of the conversation.
    if (broken || isRefresh) return;
    const before = this.#last?.sent;
    const changed = before?.messages[sharedMessages(before, sent)];
    if (changed) this.#cache.invalidate(changed.step);
    this.#cache.learn(usage);
    this.#cache.record(stepOf(sent) + 1, cachedTokens(usage), at, model.id);
    this.#last = { ...this.#placeOf(sent), sent };
    if (!this.#trial) return;
    // Later requests must repeat the edit, or they would change the history again.
    this.#standing = this.#trial.edits;
    this.#tried.add(this.#trial.change);
    this.#trial = undefined;
  };
}
