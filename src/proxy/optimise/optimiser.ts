// Decides what to change in a request. On any fault the earlier edits stay and none is added.
import { followsTtl } from "../../core/billing/cache.ts";
import { planCut, type Cut } from "../../core/cut/cut.ts";
import { percent, shortCount } from "../../base/figures.ts";
import { FILTER } from "../../core/cut/filter.ts";
import { asObject } from "../../base/json.ts";
import { windowTokens } from "../../core/billing/usage.ts";
import { askedWindow, type Model } from "../../core/billing/models.ts";
import { decide, type Situation } from "../../core/cut/policy.ts";
import { CLIENTS } from "../../clients/registry.ts";
import { senderAmong } from "../../clients/sender.ts";
import { aboutOf } from "../observe/recording.ts";
import { summariserOf, type Summariser } from "../../core/cut/summary.ts";
import { API_METER, type Meter } from "../../core/billing/meter.ts";
import { isOnExtraUsage, meterInUse } from "../../store/journals/readings.ts";
import { isHeldOut } from "../../store/journals/holdout.ts";
import { plural } from "../../base/text.ts";
import { canRecall } from "../../core/conversation/tools.ts";
import { keepsPrefix } from "../../store/content/ledger.ts";
import { eraNameOf } from "../../recordings/conversation.ts";
import { isBindingRefusal } from "../../wire/reply.ts";
import { stepOf, toolName, valueOf, type Request } from "../../wire/request.ts";
import { NO_MARKING } from "../../wire/message-edits.ts";
import { droppableTools } from "../../wire/rewrite.ts";
import type { AgentState } from "../sessions.ts";
import type { Optimising, ProxySettings } from "../settings.ts";
import type { Notices } from "../notices.ts";
import { planAfresh } from "./afresh.ts";
import { RequestEdits, type Outgoing } from "./editing.ts";
import type { StoredContent } from "./stored-content.ts";
import { StoredEdits } from "./stored-edits.ts";
import { deferCaching, frontierOf, frontierHolds, withFrontier, type Frontier } from "./markers.ts";
import { situationOf, startsTurn } from "./situation.ts";

/** After the API has refused an edit, a conversation gets no new one for this many requests. */
const PAUSE_REQUESTS = 50;
const METER_LASTS_MS = 600_000;
const NEXT_STEP_TOKENS = 20_000;
const NO_NEW_CUTS = "Earlier cuts stay, and nothing new is cut";
const TOO_LONG = /prompt is too long|context.length|context window/i;

/** What is remembered of an agent from one request to the next. */
interface AgentMemory {
  frontier: Frontier | undefined;
  /** Where the last request had lagan's marker. */
  marked: Frontier | undefined;
  pausedFor: number;
  heldOut?: boolean;
  summariser?: Summariser;
}

const toolsOf = ({ fields }: Request): string[] => fields.get("tools")?.map(toolName) ?? [];

const memories = new WeakMap<AgentState, AgentMemory>();

/** What the requests of one proxy share. */
export interface OptimiserState {
  readonly settings: ProxySettings;
  readonly options: Optimising;
  readonly stored: StoredEdits;
  readonly content: StoredContent;
  readonly notices: Notices;
  /** The API has refused a cut inside a turn, so no other is tried. */
  refusedMidTurn?: boolean;
  meter?: { readonly at: number; readonly value: Meter };
}

export class OptimisedRequest {
  body: Buffer[] | undefined;
  /** Whether its newest results are to become pointers in the next request. */
  deferred = false;
  /** Whether the last round only fetched again what had been cut. */
  followsRepeat = false;
  readonly #out: Outgoing;
  readonly #model: Model;
  readonly #shared: OptimiserState;
  readonly #editing: RequestEdits;
  readonly #memory: AgentMemory;
  #retried = false;
  #cutMidTurn = false;

  constructor(out: Outgoing, model: Model, shared: OptimiserState) {
    this.#out = out;
    this.#model = model;
    this.#shared = shared;
    this.#editing = new RequestEdits(out, shared.stored, shared.content, shared.settings.home);
    this.#memory = memories.get(out.agent) ?? { frontier: undefined, marked: undefined, pausedFor: 0 };
    memories.set(out.agent, this.#memory);
    const { notices, stored } = shared;
    const readable = notices.attempt("The ledger cannot be read, so nothing new is cut", () =>
      stored.refresh(),
    );
    const resumed = notices.attempt(NO_NEW_CUTS, () => this.#editing.resume(shared.options.dropsTool));
    notices.attempt("Some pointers cannot be recalled", () => {
      const restored = this.#editing.restoreContent();
      if (restored > 0)
        this.#tell(`The store had lost the content of ${plural(restored, "pointer")}. It is stored again.`);
    });
    notices.attempt(
      "A repeated read may go uncounted",
      () => (this.followsRepeat = this.#editing.followsRepeat()),
    );
    // With the API's `thread` field the server keeps the history, so later requests could not repeat an edit.
    const serverKeepsHistory = asObject(valueOf(out.request, "thread")) !== undefined;
    if (readable && resumed && out.advances && !serverKeepsHistory && this.#memory.pausedFor-- <= 0)
      notices.attempt(NO_NEW_CUTS, () => this.#addEdits());
    this.body = this.#editing.body;
  }

  /** Whether this is the first request since a cut. */
  get cut(): boolean {
    const since = this.#out.agent.last?.at ?? -Infinity;
    const { entry } = this.#editing;
    if (!entry || Date.parse(entry.at) <= since) return false;
    return this.#shared.stored
      .lineage(entry)
      .some((each) => Date.parse(each.at) > since && !keepsPrefix(each));
  }

  #tell(text: string): void {
    this.#shared.notices.write("cut", this.#out.agent.sessionId, text);
  }

  #situation(): Situation {
    const { agent, request, at } = this.#out;
    const { settings, options, stored } = this.#shared;
    const cuts = stored
      .lineage(this.#editing.entry)
      .filter(
        ({ edits, folded, logs, reason }) => (edits.length > 0 || folded || logs) && reason !== "filter",
      );
    return situationOf(this.#editing.edited, {
      agent,
      era: eraNameOf(request),
      at,
      model: this.#model,
      models: settings.models,
      advice: options.adviceFor(toolsOf(this.#editing.edited)),
      marked: this.#memory.marked,
      lastCutStep: cuts.at(-1)?.step ?? -Infinity,
      lastAnsweredAt: options.lastAnsweredAt,
    });
  }

  #addEdits(): void {
    const { request } = this.#out;
    const { options, notices } = this.#shared;
    const memory = this.#memory;
    if (memory.frontier && !frontierHolds(memory.frontier, request))
      memory.frontier = memory.marked = undefined;
    if (request.messages.length === 0 || request.messages.at(-1)?.role === "assistant") return;
    if (options.dropsTool) {
      this.#dropTools(options.dropsTool);
      const shells = toolsOf(request).filter(canRecall);
      if (shells.length > 0 && shells.every(options.dropsTool))
        return notices.warn("Nothing is cut: --drop-tools leaves the model no shell to recall with.");
    }
    if (options.filter) this.#filter();
    if (options.policy.name === "off") return;
    const cut = this.#cut();
    if (request.format !== "messages" || !followsTtl(this.#model)) return;
    // A warm cut still needs the old marker, to read up to it.
    const old = cut === "warm" ? memory.marked : undefined;
    if (cut || !memory.frontier) {
      const { conversation, advice } = this.#situation();
      memory.frontier = frontierOf(request, this.#editing.edited, conversation, options.policy.cut, advice);
    }
    const target = old ?? memory.frontier;
    const before = this.#editing.marking;
    if (target) this.#editing.marking = withFrontier(request, before, target);
    memory.marked = this.#editing.marking === before || old ? undefined : target;
  }

  #dropTools(drops: (name: string) => boolean): void {
    const { request } = this.#out;
    // Only in the first request: later it would rewrite the whole prefix and invalidate all thinking.
    if (stepOf(request) > 0 || this.#editing.entry) return;
    const tools = droppableTools(request, drops);
    if (tools.length === 0) return;
    const tokens = Math.round(tools.reduce((sum, { units }) => sum + units, 0) * this.#model.tokenScale);
    this.#editing.add({
      reason: "tools",
      tools: tools.map(toolName),
      tokensBefore: tokens,
      contentTokens: tokens,
    });
    this.#tell(
      `Left out ${plural(tools.length, "tool")}, about ${shortCount(tokens)} tokens: ${tools.map(toolName).join(", ")}.`,
    );
  }

  #filter(): void {
    const { request, agent } = this.#out;
    if (this.#model.reasoning === "bound" || request.format === "responses") {
      const why =
        "its thinking can be bound to the results that it read, and replacing one would invalidate it";
      return this.#shared.notices.warn(`--filter stays off for ${this.#model.id}: ${why}.`);
    }
    const step = stepOf(request);
    const planFor = (wanted: number): readonly [Cut, Situation] => {
      const situation = this.#situation();
      const { conversation, advice } = situation;
      const blocks = conversation.blocks.filter(
        (block) =>
          block.form === "guide" ||
          block.kind === "log" ||
          (block.kind === "result" && block.step === wanted),
      );
      return [planCut({ ...conversation, blocks }, FILTER, advice), situation];
    };
    // Only what was kept out of the cache can be replaced for free.
    if (agent.last?.deferred && agent.last.step === step && agent.last.era === eraNameOf(request)) {
      const [cut, situation] = planFor(step - 1);
      if (cut.replacements.length > 0) this.#editing.addCut(cut, "filter", situation);
    }
    const first = planFor(step)[0].replacements[0]?.block;
    const marking = first && deferCaching(request, first.source);
    if (marking) {
      this.#editing.marking = marking;
      this.deferred = true;
    }
  }

  /** Only Claude's subscriptions have readings. They are looked at again every few minutes. */
  #meter(): Meter | undefined {
    const shared = this.#shared;
    const { at, request } = this.#out;
    if (request.format !== "messages") return undefined;
    if (isOnExtraUsage(shared.settings.home, at, this.#model.id)) return API_METER;
    if (!shared.meter || shared.meter.value.name === "api" || at - shared.meter.at > METER_LASTS_MS)
      shared.meter = { at, value: meterInUse(shared.settings.home, at) };
    return shared.meter.value;
  }

  #isHeldOut(): boolean {
    const { settings, options } = this.#shared;
    const session = { at: new Date(this.#out.at).toISOString(), sessionId: this.#out.agent.sessionId };
    return (
      options.holdout > 0 && (this.#memory.heldOut ??= isHeldOut(settings.home, session, options.holdout))
    );
  }

  /** Undefined for a client that lagan does not know. */
  #summariser(): Summariser | undefined {
    const { client } = this.#shared.options;
    const { request, agent, sender } = this.#out;
    const own = senderAmong(CLIENTS, sender.client);
    if (own) {
      const memory = this.#memory;
      // This reads files, so it is done once for each turn.
      if (!memory.summariser || startsTurn(request)) {
        const facts = own.factsOf?.(agent.sessionId);
        memory.summariser = own.summariser(this.#model, {
          ...facts,
          args: this.#shared.options.clientArgs,
          version: sender.version,
          project: aboutOf(request).project,
        });
      }
      return memory.summariser;
    }
    const windowTokens = askedWindow(this.#model.id, agent.last?.wide === true);
    return client && request.format === "messages"
      ? summariserOf(this.#model, client, { windowTokens })
      : undefined;
  }

  /** The client judges by this request's bill and the next step's results, so the proxy must cut a step early. */
  #lastChanceTokens(summariser: Summariser | undefined): number | undefined {
    const tokens = summariser?.thresholdTokens;
    if (tokens === Infinity) return undefined;
    const stepTokens = senderAmong(CLIENTS, this.#out.sender.client)?.largeStepTokens ?? NEXT_STEP_TOKENS;
    return tokens && tokens - Math.min(stepTokens, tokens / 6);
  }

  #cut(): "warm" | "cold" | undefined {
    const { policy: chosen, probed } = this.#shared.options;
    const { request, agent } = this.#out;
    const { refusedMidTurn } = this.#shared;
    const policy = {
      ...chosen,
      midTurn: (chosen.midTurn || probed.includes(this.#model.id)) && !refusedMidTurn,
    };
    const atPrompt = startsTurn(request);
    const summariser = this.#summariser();
    const thresholdTokens = atPrompt || !refusedMidTurn ? this.#lastChanceTokens(summariser) : undefined;
    const { passes = [], sizeBytes = 0 } = agent.last ?? {};
    // Two bytes a token is more than any text needs, and spares most steps the weighing.
    const atMost = windowTokens({ passes }) + (request.sizeBytes - sizeBytes) / 2;
    if (stepOf(request) === 0 || !(policy.midTurn || atPrompt || atMost > (thresholdTokens ?? Infinity)))
      return undefined;
    const situation = { ...this.#situation(), thresholdTokens, summaryStyle: summariser?.style };
    const { cut, reason, explain } = decide({ ...policy, meter: policy.meter ?? this.#meter() }, situation);
    this.#cutMidTurn = cut !== undefined && !atPrompt;
    if (!cut || this.#isHeldOut()) return undefined;
    const { tokens, cache } = situation;
    const afresh = planAfresh(
      request,
      this.#editing.edits,
      situation,
      policy.cut,
      this.#shared.settings.models,
    );
    this.#editing.addCut(afresh?.cut ?? cut, reason, situation, summariser, afresh);
    const whose = agent.id === undefined ? "" : " in a subagent";
    const size = afresh
      ? `from about ${shortCount(tokens)} to ${shortCount(afresh.tokens - afresh.cut.freedTokens)} tokens${whose}, redoing the cuts of lagan 0.1`
      : `about ${shortCount(cut.freedTokens)} of ${shortCount(tokens)} tokens (${percent(cut.freedTokens, tokens)})${whose}`;
    this.#tell(`Cut ${size}. ${explain()}`);
    return cache.warm && !afresh ? "warm" : "cold";
  }

  /** Drops thinking that was made while the session bypassed the proxy, and so does not fit the cuts. */
  #repair(): boolean {
    const { request } = this.#out;
    if (!this.#editing.entry) return false;
    const step = stepOf(request);
    const dropped = this.#editing.dropThinking(startsTurn(request) ? step + 1 : step, this.#situation());
    if (dropped)
      this.#tell(
        "The API refused thinking that does not fit the earlier cuts. It is now left out, and the request was sent again.",
      );
    return dropped;
  }

  /** Called after a 400. True if `body` has changed and is worth sending; it still has the earlier cuts. */
  refused(message: string): boolean {
    const editing = this.#editing;
    let changed = false;
    this.#shared.notices.attempt("The API refused a request", () => {
      if (TOO_LONG.test(message)) return;
      if (isBindingRefusal(message) && this.#repair()) changed = true;
      else if (editing.isNew || editing.marking.add.size > 0 || editing.marking.clearFrom < Infinity) {
        changed = true;
        this.#retried = true;
        this.deferred = false;
        editing.marking = NO_MARKING;
        this.#memory.frontier = this.#memory.marked = undefined;
        editing.withdraw();
      }
    });
    this.body = editing.body;
    return changed;
  }

  /** Also before the first cut, or the client would summarise before that is due. */
  get replyHeaders(): Readonly<Record<string, string>> | undefined {
    const cuts = this.#editing.entry || (this.#shared.options.policy.name !== "off" && !this.#memory.heldOut);
    return cuts ? senderAmong(CLIENTS, this.#out.sender.client)?.replyHeaders : undefined;
  }

  get entryKey(): string | undefined {
    return this.#editing.entry?.key;
  }

  close(status: number): void {
    if (status === 200) this.#editing.settle();
    if (!this.#retried || status !== 200) return;
    if (this.#cutMidTurn) {
      this.#shared.refusedMidTurn = true;
      return this.#tell(
        "The API refused a cut inside a turn, and took the request without it. lagan now cuts only at prompts.",
      );
    }
    this.#memory.pausedFor = PAUSE_REQUESTS;
    this.#tell(
      `The API refused lagan's new edit, and took the request without it. No new edit is made for ${PAUSE_REQUESTS} requests.`,
    );
  }
}
