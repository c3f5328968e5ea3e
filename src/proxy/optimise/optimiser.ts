// Decides what to change in a request. On any fault the earlier edits stay and none is added.
import { planCut } from "../../core/cut/cut.ts";
import { percent, shortCount } from "../../base/figures.ts";
import { FILTER } from "../../core/cut/filter.ts";
import { asObject } from "../../base/json.ts";
import type { Model } from "../../core/billing/models.ts";
import { decide, type Situation } from "../../core/cut/policy.ts";
import { plural } from "../../base/text.ts";
import { canRecall } from "../../core/conversation/tools.ts";
import { keepsPrefix } from "../../store/content/ledger.ts";
import { eraNameOf } from "../../clients/recorded/conversation.ts";
import { isBindingRefusal } from "../../wire/reply.ts";
import { stepOf, toolName, valueOf, type Request } from "../../wire/request.ts";
import { droppableTools, NO_MARKING } from "../../wire/rewrite.ts";
import type { Thread } from "../sessions.ts";
import type { Optimising, ProxySettings } from "../settings.ts";
import type { Voice } from "../log.ts";
import { Editing, type Outgoing } from "./editing.ts";
import { Frozen } from "./stored-edits.ts";
import { deferring, frontierOf, holdsIn, withFrontier, type Frontier } from "./markers.ts";
import { situationOf, startsTurn } from "./situation.ts";

/** After the API has refused an edit, a conversation gets no new one for this many requests. */
const PAUSE_REQUESTS = 50;
const TOO_LONG = /prompt is too long|context.length|context window/i;

interface Habits {
  frontier: Frontier | undefined;
  /** Where the last request had lagan's marker. */
  marked: Frontier | undefined;
  pausedFor: number;
}

const toolsOf = ({ fields }: Request): string[] => fields.get("tools")?.map(toolName) ?? [];

const habits = new WeakMap<Thread, Habits>();

export interface Shared {
  readonly settings: ProxySettings;
  readonly options: Optimising;
  readonly frozen: Frozen;
  readonly voice: Voice;
}

export function sharedFor(settings: ProxySettings, options: Optimising, voice: Voice): Shared {
  return { settings, options, voice, frozen: new Frozen(settings.home) };
}

export class Optimised {
  body: Buffer[] | undefined;
  /** Whether its newest results are to become pointers in the next request. */
  deferred = false;
  readonly #out: Outgoing;
  readonly #model: Model;
  readonly #shared: Shared;
  readonly #editing: Editing;
  readonly #habits: Habits;
  #retried = false;

  constructor(out: Outgoing, model: Model, shared: Shared) {
    this.#out = out;
    this.#model = model;
    this.#shared = shared;
    this.#editing = new Editing(out, shared.frozen, shared.settings.home);
    this.#habits = habits.get(out.thread) ?? { frontier: undefined, marked: undefined, pausedFor: 0 };
    habits.set(out.thread, this.#habits);
    const { voice, frozen } = shared;
    const readable = voice.tries("The ledger cannot be read, so nothing new is cut", () => frozen.refresh());
    const resumed = voice.tries("Earlier cuts stay, and nothing new is cut", () =>
      this.#editing.resume(shared.options.dropsTool),
    );
    // The server keeps a thread's history, and the requests that continue it cannot be edited.
    const opensThread = asObject(valueOf(out.request, "thread")) !== undefined;
    if (readable && resumed && out.advances && !opensThread && this.#habits.pausedFor-- <= 0)
      voice.tries("Earlier cuts stay, and nothing new is cut", () => this.#improve());
    this.body = this.#editing.body;
  }

  /** Whether its prefix is being sent in a new form. */
  get cut(): boolean {
    const since = this.#out.thread.last?.at ?? -Infinity;
    const { entry } = this.#editing;
    if (!entry || Date.parse(entry.at) <= since) return false;
    return this.#shared.frozen
      .lineage(entry)
      .some((each) => Date.parse(each.at) > since && !keepsPrefix(each));
  }

  #tell(text: string): void {
    this.#shared.voice.say("cut", this.#out.thread.session, text);
  }

  #situation(): Situation {
    const { thread, request, at } = this.#out;
    const { settings, options, frozen } = this.#shared;
    const cuts = frozen
      .lineage(this.#editing.entry)
      .filter(({ edits, reason }) => edits.length > 0 && reason !== "filter");
    return situationOf(this.#editing.edited, {
      thread,
      era: eraNameOf(request),
      at,
      model: this.#model,
      models: settings.models,
      advice: options.adviceFor(toolsOf(this.#editing.edited)),
      marked: this.#habits.marked,
      lastCutStep: cuts.at(-1)?.step ?? -Infinity,
      lastAnsweredAt: options.lastAnsweredAt,
    });
  }

  #improve(): void {
    const { request } = this.#out;
    const { options } = this.#shared;
    const own = this.#habits;
    if (own.frontier && !holdsIn(own.frontier, request)) own.frontier = own.marked = undefined;
    if (request.messages.length === 0 || request.messages.at(-1)?.role === "assistant") return;
    if (options.dropsTool) this.#dropTools(options.dropsTool);
    if (
      options.dropsTool &&
      toolsOf(request).some(canRecall) &&
      !toolsOf(request).some((name) => canRecall(name) && !options.dropsTool?.(name))
    )
      return this.#shared.voice.warn(
        "Nothing is cut: --drop-tools leaves the model no shell to recall with.",
      );
    if (options.filter) this.#filter();
    if (options.policy.name === "off") return;
    const cut = this.#cut();
    if (request.format !== "messages" || this.#model.automaticCacheMs !== undefined) return;
    // A warm cut still needs the old marker, to read up to it.
    const old = cut === "warm" ? own.marked : undefined;
    if (cut || !own.frontier) {
      const { conversation, advice } = this.#situation();
      own.frontier = frontierOf(request, conversation, options.policy.cut, advice);
    }
    const target = old ?? own.frontier;
    const before = this.#editing.marking;
    if (target) this.#editing.marking = withFrontier(request, before, target);
    own.marked = this.#editing.marking === before || old ? undefined : target;
  }

  #dropTools(drops: (name: string) => boolean): void {
    const { request } = this.#out;
    // Any later, it would rewrite the whole prefix and unbind all thinking.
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
    const { request, thread } = this.#out;
    if (this.#model.bindsThinking && request.format !== "chat") {
      const why =
        "its thinking can be bound to the results that it read, and replacing one would invalidate it";
      return this.#shared.voice.warn(`--filter stays off for ${this.#model.id}: ${why}.`);
    }
    const step = stepOf(request);
    const planFor = (wanted: number): readonly [ReturnType<typeof planCut>, Situation] => {
      const situation = this.#situation();
      const { conversation, advice } = situation;
      const blocks = conversation.blocks.filter(
        (block) => block.form === "guide" || (block.kind === "result" && block.step === wanted),
      );
      return [planCut({ ...conversation, blocks }, FILTER, advice), situation];
    };
    // Only what was kept out of the cache can be replaced for free.
    if (thread.last?.deferred && thread.last.step === step && thread.last.era === eraNameOf(request)) {
      const [cut, situation] = planFor(step - 1);
      if (cut.replacements.length > 0) this.#editing.addCut(cut, "filter", situation);
    }
    const first = planFor(step)[0].replacements[0]?.block;
    const marking = first && deferring(request, first.source);
    if (marking) [this.#editing.marking, this.deferred] = [marking, true];
  }

  #cut(): "warm" | "cold" | undefined {
    const { policy } = this.#shared.options;
    const { request, thread } = this.#out;
    if (stepOf(request) === 0 || !(policy.midTurn || startsTurn(request))) return undefined;
    const situation = this.#situation();
    const { cut, reason, explain } = decide(policy, situation);
    if (!cut) return undefined;
    const { tokens, cache } = situation;
    this.#editing.addCut(cut, reason, situation);
    const whose = thread.agent === undefined ? "" : " in a subagent";
    this.#tell(
      `Cut about ${shortCount(cut.freedTokens)} of ${shortCount(tokens)} tokens (${percent(cut.freedTokens, tokens)})${whose}. ${explain()}`,
    );
    return cache.warm ? "warm" : "cold";
  }

  /** Thinking that was made while the session bypassed the proxy does not fit the cuts. */
  #repair(): boolean {
    const { request } = this.#out;
    if (!this.#editing.entry) return false;
    const step = stepOf(request);
    const dropped = this.#editing.dropThinking(
      startsTurn(request) ? step + 1 : step,
      this.#situation().tokens,
    );
    if (dropped)
      this.#tell(
        "The API refused thinking that does not fit the earlier cuts. It is now left out, and the request was sent again.",
      );
    return dropped;
  }

  /** Whether there is another body to try. The earlier cuts are in every one. */
  refused(message: string): boolean {
    const editing = this.#editing;
    let changed = false;
    this.#shared.voice.tries("The API refused a request", () => {
      if (TOO_LONG.test(message)) return;
      if (isBindingRefusal(message) && this.#repair()) changed = true;
      else if (editing.isNew || editing.marking.add.size > 0 || editing.marking.clearFrom < Infinity) {
        [changed, this.#retried, this.deferred, editing.marking] = [true, true, false, NO_MARKING];
        this.#habits.frontier = this.#habits.marked = undefined;
        editing.withdraw();
      }
    });
    this.body = editing.body;
    return changed;
  }

  get entryKey(): string | undefined {
    return this.#editing.entry?.key;
  }

  close(status: number): void {
    if (status === 200) this.#editing.settle();
    if (!this.#retried || status !== 200) return;
    this.#habits.pausedFor = PAUSE_REQUESTS;
    this.#tell(
      `The API refused lagan's new edit, and took the request without it. No new edit is made for ${PAUSE_REQUESTS} requests.`,
    );
  }
}
