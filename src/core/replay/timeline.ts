// Turns a recorded session into a timeline, which the simulator plays: one list of its billed requests, each a `Moment`
// that says all that happened since the one before it.
//
// Every client describes its record in the same terms (`SessionRecord`), as a list of windows. A window is the whole
// conversation as it stood when a summary, a cut or a rewind ended it. It is made of steps: a response, with the results
// and prompts that follow it. Windows can overlap, so requests are told apart by their ids, and each is taken once:
//
//   window 1:  A B C          A, B and C become moments. A has a `restart`, since the window begins there.
//   window 2:  A B D          The user went back to B. Only D is new, and its `rewoundTo` is B.
//   window 3:  summary E F    No request is known, so E has a `restart`, with that summary.
//
// Each window numbers its steps from zero. They are shifted here, so that they rise through the whole timeline.
//
// A `Call` is one billed request. A block is one text, image, tool call or result, and its weight is its share of the
// billed tokens (weights.ts). The prefix is the system prompt and tools. A detour is work that the model did only
// because of a cut, such as recalling what was cut (detours.ts).
import type { Model, ModelTable } from "../billing/models.ts";
import { promptTokens, type Call, type Ttl } from "../billing/usage.ts";
import {
  assembleConversation,
  originalBlock,
  sumTokens,
  type Block,
  type Unweighed,
} from "../conversation/conversation.ts";
import { correctByGrowth, billedPrefix, groupByStep, weighStep } from "../conversation/weights.ts";
import type { PastSummary } from "../cut/summary.ts";
import { Detours, type Detour, type DetourKind } from "./detours.ts";
import { usesByStep, type BlockText, type ContentUse } from "./needs.ts";

/** A cut that lagan really made, and that first took effect in some request. */
export interface RecordedCut {
  /** Its entry in the ledger. The replay never looks inside: reports use it to tell which cut this is. */
  readonly entry: object;
  /** The ids of the content that it stored. */
  readonly ids: readonly string[];
  /** The size of that request without the cut. Undefined for a cut that left the cache as it was. */
  readonly tokensBefore: number | undefined;
  /** What it took out, not counting thinking. */
  readonly contentTokens: number;
  /** The last request before the cut, where the record does not have it, as in a fork. */
  readonly after?: Pick<Call, "at" | "model"> | undefined;
}

/** What a record shows around one request, beyond the conversation itself. */
export interface Happenings {
  readonly cuts?: readonly RecordedCut[];
  /** Only this share of what had been cut is still left out. It is 0 once a session goes on without lagan. */
  readonly stillCutShare?: number | undefined;
  /** lagan's recall tool was added or removed, so it is lagan that made this request miss the cache. */
  readonly changesTools?: boolean | undefined;
  /** The client's own requests since the one before that only kept the cache warm. */
  readonly refreshes?: readonly Call[];
  /** Its response's detours, for a record that notes them but lacks the text to find them in. */
  readonly detours?: readonly DetourKind[];
  /** lagan kept its newest results out of the cache, so that the next request could cut them for free. */
  readonly deferred?: boolean | undefined;
}

/** One window as it stood at its end: at a summary, a cut that rewrote it, a rewind, or the end of the record. */
export interface RecordedWindow {
  readonly conversation: Unweighed;
  readonly prefixTokens?: number | undefined;
  /** The summary that it begins with. */
  readonly summary?: PastSummary | undefined;
  /** The id of the request that it goes on from, if the user went back and the window does not show to where. */
  readonly rewoundTo?: string | undefined;
}

interface SessionRecord {
  /** Oldest first. */
  readonly windows: readonly RecordedWindow[];
  readonly models: ModelTable;
  /** What is known of each block's text, which the block does not keep. */
  readonly texts: ReadonlyMap<Block, BlockText | undefined>;
  /** By the id of the request. */
  readonly happenings?: ReadonlyMap<string, Happenings>;
  /** Asked once about each request. It is false for one that another session has counted. */
  readonly counts: (call: Call) => boolean;
}

/** The recorded window begins anew. */
export interface Restart {
  /** All that its first request carries. */
  readonly blocks: readonly Block[];
  /** The step before its first response. */
  readonly firstStep: number;
  readonly prefixTokens: number;
  readonly summary: PastSummary | undefined;
}

/** One billed request. */
export interface Moment extends Omit<Happenings, "detours"> {
  /** Rises through the whole timeline. The request carries the blocks of lower steps. */
  readonly step: number;
  readonly call: Call;
  readonly model: Model;
  /** False for a request that is played but adds nothing to the account, such as one that a fork shares. */
  readonly counted: boolean;
  /** What is new in the window, at its billed weights. After a summary that is only a new prompt. */
  readonly added: readonly Block[];
  /** What each added block seemed to weigh before the bill came. */
  readonly foreseen: readonly number[];
  /** It starts a turn. */
  readonly atPrompt: boolean;
  /** Below 1 if the client has shrunk the window by itself: the share of its blocks' weight that was billed. */
  readonly presentShare: number;
  readonly restart: Restart | undefined;
  /** The request whose response it goes on from, if that is not the one before. */
  readonly rewoundTo: Moment | undefined;
  /** Set if some of its response's work was done only because of a cut. */
  readonly detour: Detour | undefined;
  /** The refreshes that lagan made in the pause after it. */
  readonly keptWarm?: readonly Call[] | undefined;
  /** The lifetime that the client alone would have asked for, if lagan chose another. */
  readonly clientTtl?: Ttl | undefined;
  /** What its response uses of earlier blocks. */
  uses: readonly ContentUse[];
}

export type Timeline = readonly Moment[];

interface WeighedWindow {
  /** `steps[0]` came before the first response. `calls[i]` sent the steps up to `i`, and was answered by the next. */
  readonly steps: readonly Block[][];
  readonly calls: readonly (Call | undefined)[];
  readonly foreseen: ReadonlyMap<Block, number>;
  readonly prefixTokens: number;
}

/** Weighs each block twice: by estimate, as it could be foreseen, and then so that its step adds up to the bill. */
function weighWindow(window: RecordedWindow, models: ModelTable): WeighedWindow {
  const { conversation } = assembleConversation(window.conversation);
  const { calls } = conversation;
  const steps = groupByStep(conversation);
  const foreseen = new Map<Block, number>();
  const droppedThinking: Block[] = [];
  let model = models(calls.find(Boolean)?.model ?? "");
  for (const [i, step] of steps.entries()) {
    const before = calls[i - 1];
    const call = calls[i];
    weighStep(step, before, model);
    for (const block of step) foreseen.set(block, block.tokens);
    // Thinking that the model drops at each prompt is not lagan's to save.
    if (!model.keepsThinking) droppedThinking.push(...step.filter(({ kind }) => kind === "thinking"));
    if (before && call) correctByGrowth(step, before, call);
    if (call) model = models(call.model);
  }
  const prefixTokens = window.prefixTokens ?? billedPrefix(conversation) ?? 0;
  for (const block of droppedThinking) {
    block.tokens = 0;
    foreseen.set(block, 0);
  }
  return { steps, calls, foreseen, prefixTokens };
}

/** A prompt or a background task's report starts a turn, unless it comes with tool results: then it came mid-turn. */
const startsTurn = (added: readonly Block[]): boolean =>
  added.some(({ kind, label }) => kind === "prompt" || label === "task notification") &&
  !added.some(({ kind }) => kind === "result");

/**
 * The steps that the model has seen in a row, in which a response's uses of earlier blocks are looked for (needs.ts).
 * A summary starts a new thread, and a rewind starts one from a copy of the earlier steps. A cut of lagan's does not.
 */
interface Thread {
  readonly steps: (readonly Block[])[];
  /** Each of its own requests, with the index of the step that holds the response. */
  readonly responses: Map<Moment, number>;
}

class TimelineBuilder {
  readonly moments: Moment[] = [];
  readonly #record: SessionRecord;
  readonly #byId = new Map<string, Moment>();
  readonly #threads: Thread[] = [];
  /** The summaries that a window has begun with. */
  readonly #seenSummaries = new Set<PastSummary | undefined>();
  readonly #detours: Detours;
  readonly #hasCuts: boolean;
  /** The request that the last window went on from, if a cut replaced that window before it was ever sent. */
  #unsentFrom: Moment | undefined;

  constructor(record: SessionRecord) {
    this.#record = record;
    this.#detours = new Detours((block) => record.texts.get(originalBlock(block)));
    this.#hasCuts = [...(record.happenings?.values() ?? [])].some(({ cuts }) => cuts?.length);
    for (const window of record.windows) this.#addWindow(window);
    for (const { steps, responses } of this.#threads) {
      const uses = usesByStep(steps, (block) => record.texts.get(originalBlock(block))?.marks);
      for (const [moment, at] of responses) moment.uses = uses[at] ?? [];
    }
  }

  /** The thread for a window that goes on from the request `from`, or else from nothing. */
  #openThread(from: Moment | undefined): Thread {
    const earlier = this.#threads.find(({ responses }) => from && responses.has(from));
    if (earlier && earlier === this.#threads.at(-1) && from === this.moments.at(-1)) {
      // The step with that request's response comes again, as the next request has it.
      earlier.steps.pop();
      return earlier;
    }
    const steps = earlier?.steps.slice(0, earlier.responses.get(from!)) ?? [];
    this.#threads.push({ steps, responses: new Map() });
    return this.#threads.at(-1)!;
  }

  /**
   * The client can keep the last response after a summary. Its request belongs to the window before, and would make
   * this window look like a rewind, so it is left out.
   */
  #withOwnCalls(window: RecordedWindow): RecordedWindow {
    const { summary, conversation } = window;
    if (!summary || this.#seenSummaries.has(summary)) return window;
    const calls = conversation.calls.map((call) => (call && this.#byId.has(call.id) ? undefined : call));
    return { ...window, conversation: { ...conversation, calls } };
  }

  #addWindow(window: RecordedWindow): void {
    const { models, happenings, counts } = this.#record;
    const { summary } = window;
    const { steps, calls, foreseen, prefixTokens } = weighWindow(this.#withOwnCalls(window), models);

    // Find the last request that is in the timeline already, and the first that is new. Each is -1 if there is none.
    const lastKnown = calls.findLastIndex((call) => call && this.#byId.has(call.id));
    const firstNew = calls.findIndex((call, i) => call && i > lastKnown);
    const lastShared = this.#byId.get(calls[lastKnown]?.id ?? window.rewoundTo ?? "");
    const unsentFrom = this.#unsentFrom;
    this.#unsentFrom = firstNew < 0 ? (lastShared ?? unsentFrom) : undefined;
    if (firstNew < 0) return;
    const previous = this.moments.at(-1);
    const shift = previous ? previous.step - firstNew : 0;
    for (const block of steps.flat()) block.step += shift;

    // Say how the first new request follows from the timeline so far.
    const blocks = steps.slice(0, firstNew + 1).flat();
    const restart = lastKnown < 0 ? { blocks, firstStep: shift, prefixTokens, summary } : undefined;
    if (restart) this.#seenSummaries.add(summary);
    const beginsWithCut =
      previous !== undefined && !summary && happenings?.get(calls[firstNew]!.id)?.cuts !== undefined;
    // A window that a cut rewrote has a `restart` too, but it goes on with the same history.
    const startsAfresh = restart !== undefined && !beginsWithCut;
    const goesOnFrom = lastShared ?? (beginsWithCut ? unsentFrom : undefined);
    let added = steps.slice(restart ? firstNew : lastKnown + 1, firstNew + 1).flat();
    // The other blocks of a fresh window, such as its summary, reach the simulator in `restart.blocks`.
    if (startsAfresh) added = added.filter(({ kind }) => kind === "prompt");
    const thread = this.#openThread(startsAfresh ? undefined : (goesOnFrom ?? previous));
    thread.steps.push(startsAfresh ? blocks : added);

    // Make a moment of each new request. A response with no bill only adds its blocks to the next moment.
    let contentTokens = sumTokens(blocks);
    for (let i = firstNew; i < calls.length; i++) {
      const call = calls[i];
      let response = steps[i + 1]!;
      if (call) {
        const { detours, ...happened } = happenings?.get(call.id) ?? {};
        for (const cut of happened.cuts ?? []) this.#detours.noteCut(cut.ids);
        const tokens = promptTokens(call.passes[0]!);
        const growth = calls[i + 1] && promptTokens(calls[i + 1]!.passes[0]!) - tokens;
        const detour = this.#detours.find(response, growth, detours);
        const billedShare = Math.max(0, tokens - prefixTokens) / Math.max(1, contentTokens);
        const moment: Moment = {
          ...happened,
          step: shift + i + 1,
          call,
          model: models(call.model),
          counted: counts(call),
          added,
          foreseen: added.map((block) => foreseen.get(block)!),
          atPrompt: startsTurn(i === firstNew ? steps[i]! : added) && added.length > 0,
          // If lagan has cut this session, a small bill is no sign that the client shrank the window.
          presentShare: this.#hasCuts ? 1 : Math.min(1, billedShare),
          restart: i === firstNew ? restart : undefined,
          rewoundTo: i === firstNew && goesOnFrom !== previous ? goesOnFrom : undefined,
          detour,
          uses: [],
        };
        this.moments.push(moment);
        this.#byId.set(call.id, moment);
        thread.responses.set(moment, thread.steps.length);
        added = [];
        if (detour) response = response.filter((block) => !detour.blocks.has(block));
      }
      added = added.concat(response);
      contentTokens += sumTokens(response);
      thread.steps.push(response);
    }
  }
}

/**
 * The record's billed requests, each once and in order. The first has a `restart`. No block of the record is
 * changed.
 */
export const buildTimeline = (record: SessionRecord): Timeline => new TimelineBuilder(record).moments;

/**
 * The timeline of a session that went on without the proxy: what the proxy `recorded`, and then the rest of the
 * client's `own` record, in which the cut content is back. It renumbers the steps of `own`'s blocks.
 */
export function withSequel(recorded: Timeline, own: Timeline): Timeline {
  const ids = new Set(recorded.map(({ call }) => call.id));
  const from = own.findLastIndex(({ call }) => ids.has(call.id)) + 1;
  const rest = from > 0 ? own.slice(from) : [];
  if (!rest[0]) return recorded;
  const shift = recorded.at(-1)!.step + 1 - rest[0].step;
  for (const block of new Set(rest.flatMap(({ added, restart }) => [...added, ...(restart?.blocks ?? [])])))
    block.step += shift;
  const sequel = rest.map((moment, i): Moment => ({
    ...moment,
    step: moment.step + shift,
    restart: moment.restart && { ...moment.restart, firstStep: moment.restart.firstStep + shift },
    rewoundTo: undefined,
    stillCutShare: i === 0 ? 0 : undefined,
    presentShare: 1,
  }));
  return [...recorded, ...sequel];
}
