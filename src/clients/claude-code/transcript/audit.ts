// What happened to one transcript's context: removals on record, and those that only its bills show.
import { isCut } from "../../../core/conversation/conversation.ts";
import { INDEX } from "../../../core/cut/old-cuts.ts";
import { MOVED } from "../../../core/move/frame.ts";
import { shortCount } from "../../../base/figures.ts";
import { headline } from "../../../base/text.ts";
import { Warnings } from "../../../base/warnings.ts";
import { chargeKey } from "../../../core/billing/charge.ts";
import { SMALL_WINDOW, type ModelTable } from "../../../core/billing/models.ts";
import { promptTokens, windowTokens } from "../../../core/billing/usage.ts";
import { sumTokens, type Block, type Conversation } from "../../../core/conversation/conversation.ts";
import { byStep } from "../../../core/conversation/weights.ts";
import { reread, type ContextAudit, type ContextEvent, type ContextEventKind } from "../../context-events.ts";
import { eras } from "./chain.ts";
import { RemovalList, type FoundRemoval } from "./removals.ts";
import { conversationOn, sessionOf } from "./session.ts";
import { readTranscript, type Transcript } from "./transcript.ts";

/** Smaller falls are reminders that came and went. */
const MIN_SHRINK_TOKENS = 2000;
/** The client compacts about 33k below its limit. */
const SMALL_WINDOW_COMPACTS_FROM = 150_000;

/** `explained` has the rows at which a removal is on record. */
function shrinks(conversation: Conversation, explained: readonly number[]): ContextEvent[] {
  const { calls } = conversation;
  const steps = byStep(conversation);
  return calls.flatMap((call, i): ContextEvent[] => {
    const before = calls[i - 1];
    if (!call || before?.model !== call.model) return [];
    const tokens = windowTokens(before) - promptTokens(call.passes[0]!);
    const from = steps[i]?.[0]?.source ?? 0;
    const to = steps[i + 1]?.[0]?.source ?? 0;
    if (tokens < MIN_SHRINK_TOKENS || explained.some((row) => row > from && row < to)) return [];
    const dropsThinking =
      !conversation.model.keepsThinking && steps[i]?.some((block) => block.kind === "prompt");
    const detail = `${shortCount(windowTokens(before))} to ${shortCount(windowTokens(before) - tokens)}${dropsThinking ? "; this model drops thinking at each prompt" : " with no compaction"}`;
    return [
      {
        key: `shrank ${chargeKey(call.id)}`,
        kind: "window-shrank",
        at: call.at,
        tokens,
        worth: reread(tokens, conversation.model.id),
        basis: "modelled",
        detail,
      },
    ];
  });
}

class Describer {
  readonly #transcript: Transcript;
  readonly #models: ModelTable;
  readonly #weighed: (block: Block) => Block;
  /** The fullest form of each result. */
  readonly #results = new Map<string, { tokens: number; call: Block["call"] }>();

  constructor(transcript: Transcript, models: ModelTable, weighed: ReadonlyMap<Block | undefined, Block>) {
    this.#weighed = (block) => weighed.get(block) ?? { ...block, tokens: 0 };
    this.#transcript = transcript;
    this.#models = models;
    for (const { blocks } of transcript.rows) {
      for (const { toolUseId } of blocks) {
        if (toolUseId === undefined) continue;
        const parts = blocks.filter((block) => block.toolUseId === toolUseId).map(this.#weighed);
        const tokens = parts[0]?.form === "stub" ? 0 : sumTokens(parts);
        const known = this.#results.get(toolUseId);
        this.#results.set(toolUseId, {
          tokens: Math.max(tokens, known?.tokens ?? 0),
          call: known?.call ?? parts[0]?.call,
        });
      }
    }
  }

  describe({ removal, key, row, at }: FoundRemoval, era: readonly Block[]): ContextEvent[] {
    const responses = this.#transcript.rows.filter(
      ({ response, sidechain }) => response && sidechain === row.sidechain,
    );
    const earlier = responses.filter(({ index }) => index < row.index);
    // A transcript can begin with its compaction.
    const model = this.#models((earlier.at(-1) ?? responses[0])?.response?.model ?? "");
    const peak = earlier.reduce(
      (most, { response }) =>
        response?.usage && this.#models(response.model).id === model.id
          ? Math.max(most, windowTokens(response.usage))
          : most,
      0,
    );
    const event = (
      kind: ContextEventKind,
      tokens: number,
      detail: string,
      rest?: Partial<ContextEvent>,
    ): ContextEvent => ({
      key: kind === removal.kind ? key : `${kind} ${key}`,
      kind,
      at,
      tokens,
      worth: reread(tokens, model.id),
      basis: "estimated",
      detail,
      ...rest,
    });
    const fell = (why: string): ContextEvent =>
      event("window-limit-fell", 0, `${why}, after a window of ${shortCount(peak)}`, { worth: null });

    switch (removal.kind) {
      case "result-cleared":
      case "result-capped":
      case "result-moved": {
        const { call, tokens = 0 } = this.#results.get(removal.toolUseId) ?? {};
        const lost = removal.units === undefined ? tokens : Math.round(removal.units * model.tokenScale);
        return [
          event(
            removal.kind,
            lost,
            headline(`${call?.name ?? "a result"} ${call?.subject ?? ""}`, 60) +
              (lost === 0 ? " (size not on record)" : ""),
          ),
        ];
      }
      case "thinking-stripped":
        return [
          event(
            removal.kind,
            sumTokens(era.filter((block) => block.kind === "thinking")),
            "all earlier thinking, after an API error",
          ),
        ];
      case "made-up-rate-limit":
        return [event(removal.kind, 0, `no request was sent: ${headline(removal.text, 50)}`, { worth: 0 })];
      case "window-limit":
        return removal.limitTokens <= SMALL_WINDOW && peak > SMALL_WINDOW
          ? [fell(`refused above ${shortCount(removal.limitTokens)}`)]
          : [];
      case "compaction": {
        const { trigger, preTokens } = removal;
        const summary = this.#transcript.rows
          .slice(row.index, row.index + 20)
          .flatMap(({ blocks }) => blocks.map(this.#weighed))
          .find(({ kind }) => kind === "summary");
        if (summary?.label === MOVED) return [];
        // The plugin's cut is no summary, and shows as the miss that it causes.
        const copies = this.#transcript.rows.slice(row.index + 1);
        const end = copies.findIndex(({ response }) => response?.usage);
        if (
          !summary &&
          copies
            .slice(0, end < 0 ? undefined : end)
            .some(({ blocks }) =>
              blocks.some((block) => isCut(block) || block.kind === "log" || block.label === INDEX),
            )
        )
          return [];
        const worth = {
          model: model.id,
          promptTokens: preTokens,
          at,
          ...(summary && { read: preTokens, output: summary.tokens }),
        };
        const detail = `${trigger}${summary ? `, to a summary of ${shortCount(summary.tokens)}` : ", with no summary"}`;
        const early =
          trigger === "auto" &&
          summary &&
          peak > SMALL_WINDOW &&
          preTokens > SMALL_WINDOW_COMPACTS_FROM &&
          preTokens <= SMALL_WINDOW;
        const compaction = event("compaction", preTokens, detail, { worth, basis: "modelled" });
        return early ? [compaction, fell(`compacted at ${shortCount(preTokens)}`)] : [compaction];
      }
    }
  }
}

function peakOf({ rows }: Transcript): { tokens: number; row: number } {
  let peak = { tokens: 0, row: Infinity };
  for (const { response, sidechain, index } of rows) {
    const tokens = response?.usage && !sidechain ? windowTokens(response.usage) : 0;
    if (tokens > peak.tokens) peak = { tokens, row: index };
  }
  return peak;
}

/** A transcript with the removals that are on record in it. */
export interface Audited {
  readonly transcript: Transcript;
  readonly removals: readonly FoundRemoval[];
}

export function readForAudit(file: string): Audited {
  const log = new RemovalList();
  const transcript = readTranscript(file, log.see);
  return { transcript, removals: log.list() };
}

export function auditContext({ transcript, removals }: Audited, models: ModelTable): ContextAudit {
  const explained = removals.flatMap(({ removal: { kind }, row }) =>
    kind === "result-cleared" || kind === "thinking-stripped" ? row.index : [],
  );
  const events: ContextEvent[] = [];
  // Each block that was read, at its weight in the last era that held it.
  const everRead = new Map<Block | undefined, Block>();
  for (const branch of eras(transcript)) {
    const { conversation } = conversationOn(branch, transcript, models);
    events.push(...shrinks(conversation, explained));
    for (const block of conversation.blocks) everRead.set(block.origin, block);
  }
  const describer = new Describer(transcript, models, everRead);
  let since = 0;
  for (const each of removals) {
    const { kind } = each.removal;
    const era =
      kind === "thinking-stripped"
        ? [...everRead.values()].filter(({ source }) => source >= since && source < each.row.index)
        : [];
    if (kind === "thinking-stripped" || kind === "compaction") since = each.row.index;
    events.push(...describer.describe(each, era));
  }
  const readTokens = sumTokens(everRead.values());
  const { window, conversation } = sessionOf(
    { ...transcript, warnings: new Warnings(transcript.file) },
    models,
  );
  for (const block of conversation.blocks) everRead.set(block.origin, block);
  // The prefix can differ between eras, so the largest window and all that came after it can be more.
  const peak = peakOf(transcript);
  const everReadTokens = Math.max(
    peak.tokens + sumTokens([...everRead.values()].filter(({ source }) => source >= peak.row)),
    window.totalTokens,
    window.prefixTokens + window.unattributedTokens + readTokens,
  );
  return {
    events,
    size: { liveTokens: window.totalTokens, everReadTokens },
    warnings: transcript.warnings.list(),
  };
}
