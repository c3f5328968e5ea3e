// The edits of one request: finds those that its conversation already has, and stores new ones before they are made.
//
// An edit is a change to the request's body: a pointer in place of a block, or a tool or some thinking left out. The
// client knows nothing of edits and sends its whole history each time, so each must be made again on every request.
//
// Each set of edits is an entry in the ledger, lagan's file of cuts. An entry names its parent, and a request gets the
// edits of a whole such line of entries, its "lineage". An entry also has an "anchor": the id of the last prompt or
// result in the request that first carried it. A later request that holds this block continues that history, and so
// needs the same edits:
//
//   history   prompt A, result B, prompt C, result D, prompt E
//   entries                       1, anchored at C    2, anchored at E, with parent 1
//
// A request that reaches E gets the edits of 1 and 2. A fork that parted at D gets those of 1. That works after a
// restart too, since it needs nothing but the ledger and the request. Besides cuts, there are these entries:
//
//   inherited   a fork's own copy of its source's edits
//   carried     no new edits, only a new anchor, where the old one has gone from the history
//   repair      thinking that the API refused
//
// Only a request that moves its conversation on (`isStep`) stores entries. Any other, such as a token count, just
// repeats the edits. `agent` is what the proxy remembers of the conversation, which is a main one or a subagent's.
//
// Each request has its own `RequestEdits`. The proxy calls `resume`, may `add` new edits, and sends `body`. Then it
// calls `settle` if the API accepts the request, or `withdraw` if it refuses the edits.
import { randomBytes } from "node:crypto";
import { sumBy } from "../../base/lists.ts";
import { sumTokens, type Block } from "../../core/conversation/conversation.ts";
import type { Cut } from "../../core/cut/cut.ts";
import type { Situation } from "../../core/cut/policy.ts";
import type { Summariser } from "../../core/cut/summary.ts";
import { mayRepeat } from "../../core/replay/detours.ts";
import { isStep } from "../../recordings/recorded-call.ts";
import { keepCut } from "../../store/content/keeping.ts";
import type { ProxyEntry } from "../../store/content/ledger.ts";
import { idOfDigest } from "../../store/content/pack-index.ts";
import { sha256Hex, type Content } from "../../system/content.ts";
import { isRewind } from "../../wire/divergence.ts";
import { editedRequest } from "../../wire/edited-request.ts";
import { readBlockContent, NO_EDITS, NO_MARKING, type WireEdits } from "../../wire/message-edits.ts";
import { keyedBlocks, latestMessages, countResponses, type WireRequest } from "../../wire/request.ts";
import { rewrite } from "../../wire/rewrite.ts";
import type { Optimising } from "../settings.ts";
import type { Uncut } from "./afresh.ts";
import type { Outgoing } from "./job.ts";
import { locateEdits } from "./locating.ts";
import { recut } from "./recutting.ts";
import type { StoredContent } from "./stored-content.ts";
import { combineEdits, isOwn, type StoredEdits } from "./stored-edits.ts";

export interface EditState {
  /** The newest entry that applies, and the edits of its whole lineage. */
  readonly entry?: ProxyEntry;
  readonly edits: WireEdits;
  /** The state to go back to if the API refuses these edits. It is dropped once the API has accepted them. */
  readonly earlier?: EditState;
}

type NewEntry = Pick<ProxyEntry, "reason"> & Partial<ProxyEntry>;

function findLastAnchor({ messages }: WireRequest, upToStep = Infinity): string {
  const anchor = messages
    .findLast(({ step, anchors }) => step <= upToStep && anchors.length > 0)
    ?.anchors.at(-1);
  if (anchor === undefined) throw new Error("the request has no prompt or result to tie an edit to");
  return anchor;
}

export class RequestEdits {
  /** Changes to the markers that tell the API what to cache. They hold for this request only, and are not stored. */
  marking = NO_MARKING;
  readonly #out: Outgoing;
  readonly #stored: StoredEdits;
  readonly #content: StoredContent;
  #state: EditState = { edits: NO_EDITS };
  #edited: WireRequest | undefined;

  constructor(out: Outgoing, stored: StoredEdits, content: StoredContent) {
    this.#out = out;
    this.#stored = stored;
    this.#content = content;
  }

  get entry(): ProxyEntry | undefined {
    return this.#state.entry;
  }

  get lineage(): ProxyEntry[] {
    return this.#stored.lineage(this.entry);
  }

  get edits(): WireEdits {
    return this.#state.edits;
  }

  /** Whether there is anything for `withdraw` to take back. */
  get hasNewEdits(): boolean {
    const { add, clearFrom } = this.marking;
    return (this.#state.earlier !== undefined && isStep(this.#out)) || add.size > 0 || clearFrom < Infinity;
  }

  /** The request with its edits made, and its markers as the client placed them. */
  get edited(): WireRequest {
    const { body, request, agent } = this.#out;
    return (this.#edited ??= editedRequest(body, request, this.edits, agent.sent ?? request));
  }

  /** The bytes to send, in parts. Undefined if they are the client's own. */
  get body(): Buffer[] | undefined {
    return rewrite(this.#out.body, this.#out.request, this.edits, this.marking);
  }

  #setState(state: EditState): void {
    this.#state = state;
    this.#edited = undefined;
    if (isStep(this.#out)) this.#out.agent.editState = state;
  }

  /** Finds the entry with the latest anchor in the request: the conversation's own, or one that it inherits as a fork. */
  #findEntry(dropsTool: Optimising["dropsTool"]): ProxyEntry | undefined {
    const { request, agent } = this.#out;
    const [firstOwn] = this.#stored.ownedBy(agent);
    // The API refuses thinking if the history before it has changed. So a conversation that has been sent without edits,
    // or with its own, inherits none, and one that has inherited some takes none that its source made later.
    const wasSentUnedited = agent.last !== undefined && !agent.editState?.entry;
    let inheritsUntil = wasSentUnedited ? -Infinity : Infinity;
    if (firstOwn) inheritsUntil = firstOwn.reason === "inherited" ? Date.parse(firstOwn.at) : -Infinity;
    // Unrelated conversations can open with the same prompt. So an entry that is anchored there, at step 0, is inherited
    // only if the user's settings (`dropsTool`) would drop each of its tools here too.
    const mayInherit = ({ at, step, tools }: ProxyEntry): boolean =>
      countResponses(request) > 0 &&
      Date.parse(at) <= inheritsUntil &&
      (step > 0 || tools.every((name) => dropsTool?.(name)));
    return this.#stored.findAnchored(request, agent, mayInherit);
  }

  /**
   * Finds the earlier edits that apply, and stores an `inherited` or `carried` entry if one is needed. If storing
   * throws, the request still gets the edits.
   */
  resume(dropsTool: Optimising["dropsTool"]): void {
    const { request, agent } = this.#out;
    const stored = this.#stored;
    // The last request's entry. After a restart nothing is remembered, so it is the newest that was not withdrawn.
    const remembered = agent.editState;
    const previous = remembered
      ? remembered.entry
      : stored.ownedBy(agent).findLast((entry) => stored.isInForce(entry));
    const anchored = this.#findEntry(dropsTool);

    // That entry can lose its anchor in three ways.
    const hasLostAnchor =
      previous !== undefined &&
      previous.key !== anchored?.key &&
      stored.isInForce(previous) &&
      !request.messages.some(({ anchors }) => anchors.includes(previous.anchor));
    const lastRequest = hasLostAnchor ? agent.request : undefined;
    // 1. The user has rewound to before the anchor. The edits stay, since the cache has the history with them.
    const isRewound = lastRequest !== undefined && isRewind(lastRequest, request);
    // 2. The anchor was a note that the client adds to the newest message only. The edits stay. Here `isRewind` has its
    // arguments swapped, to ask whether this request still has every response of the last one.
    const hasLostNote =
      lastRequest !== undefined &&
      agent.last?.edit === previous?.key &&
      countResponses(request) === countResponses(lastRequest) + 1 &&
      isRewind(request, lastRequest);
    const entry = isRewound || hasLostNote ? previous : anchored;
    // 3. A compaction has replaced the whole history. The cuts no longer apply, but dropped tools must stay dropped.
    const tools = hasLostAnchor && !entry ? [...combineEdits(stored.lineage(previous)).tools] : [];

    const unchanged = remembered?.entry?.key === entry?.key ? remembered : undefined;
    const edits =
      tools.length > 0
        ? combineEdits([{ edits: [], tools }])
        : (unchanged?.edits ?? combineEdits(stored.lineage(entry)));
    this.#setState({ entry, edits, earlier: unchanged?.earlier });
    if (!isStep(this.#out)) return;
    // An anchor in the opening prompt may be another conversation's too, so it is replaced as soon as it can be.
    const hasWeakAnchor = entry?.step === 0 && countResponses(request) > 0;
    if (entry && !isOwn(entry, agent)) this.#inherit(entry);
    else if (hasLostNote)
      this.#store({ reason: "carried", anchor: findLastAnchor(request, countResponses(lastRequest)) });
    else if (isRewound || tools.length > 0 || hasWeakAnchor) this.#store({ reason: "carried", tools });
  }

  /** A fork gets a copy of the edits, so that it does not depend on a session that may be deleted. */
  #inherit({ anchor, step }: ProxyEntry): void {
    const { lineage, edits } = this;
    const contentTokens = sumBy(lineage, (entry) => entry.tokensBefore - entry.tokensAfter);
    this.#store({
      reason: "inherited",
      parent: undefined,
      anchor,
      step,
      edits: [...edits.blocks],
      folded: [...edits.folded],
      rounds: [...edits.rounds],
      logs: [...edits.logs],
      tools: [...edits.tools],
      ids: [...new Set(lineage.flatMap(({ ids }) => ids))],
      tokensBefore: contentTokens,
      contentTokens,
    });
  }

  #store(fields: NewEntry, earlier = this.#state.earlier): void {
    const { request, agent, at } = this.#out;
    const entry: ProxyEntry = {
      kind: "proxy",
      at: new Date(at).toISOString(),
      sessionId: agent.sessionId,
      agentId: agent.id,
      key: randomBytes(9).toString("base64url"),
      parent: this.entry?.key,
      anchor: findLastAnchor(request),
      step: countResponses(request),
      tokensBefore: 0,
      tokensAfter: 0,
      contentTokens: 0,
      ids: [],
      edits: [],
      tools: [],
      ...fields,
    };
    const isStored = isStep(this.#out);
    if (isStored) this.#stored.add(entry);
    this.#setState({
      entry: isStored ? entry : this.entry,
      edits: combineEdits([entry], this.edits),
      earlier,
    });
  }

  /** Stores new edits, and only then makes them. Until `settle`, they can be withdrawn. */
  add(fields: NewEntry): void {
    this.#store(fields, this.#state.earlier ?? this.#state);
  }

  /**
   * Adds a cut that was planned on `edited`. If it was planned on `uncut`, the request as the client sent it, it
   * replaces all earlier cuts (afresh.ts). What it takes out is written to a pack, a file of cut content, before the
   * entry is stored, so that no pointer ever points at nothing.
   */
  addCut(cut: Cut, reason: string, situation: Situation, summariser?: Summariser, uncut?: Uncut): void {
    const { messages } = uncut ? this.#out.request : this.edited;
    const { conversation, tokens } = uncut ?? situation;
    const read = (block: Block): Content => readBlockContent(messages[block.source]!, block);
    const source = { blocks: conversation.blocks, advice: situation.advice, blockContent: read };
    this.#content.withPack((pack) => {
      const kept = keepCut(cut, source, (content) => pack.put(content));
      this.#content.noteIntact(pack.commit(this.#out.agent.sessionId), kept.held);
      this.add({
        reason,
        summariser: summariser && {
          thresholdTokens: summariser.thresholdTokens,
          idleTokens: summariser.idleTokens,
        },
        ids: kept.held,
        ...locateEdits(kept.edits, messages),
        tokensBefore: situation.tokens,
        tokensAfter: tokens - cut.freedTokens,
        // A cut planned on `uncut` frees again what the earlier cuts had freed, which must not count twice.
        contentTokens: cut.contentTokens - (tokens - situation.tokens),
        afresh: uncut && true,
      });
      pack.markRecorded();
    });
  }

  /** Leaves out all thinking before a step. False if there is none. */
  dropThinking(beforeStep: number, { tokens, conversation }: Situation): boolean {
    const goes = ({ kind, step }: Block): boolean => kind === "thinking" && step < beforeStep;
    const edits = keyedBlocks(this.edited).flatMap(({ block, key }) =>
      goes(block) ? [[key, null] as const] : [],
    );
    if (edits.length === 0) return false;
    const tokensAfter = tokens - sumTokens(conversation.blocks.filter(goes));
    this.add({ reason: "repair", edits, tokensBefore: tokens, tokensAfter });
    return true;
  }

  /** The API has taken these edits, so they can no longer be withdrawn. */
  settle(): void {
    const { agent } = this.#out;
    if (agent.editState === this.#state) agent.editState = { ...this.#state, earlier: undefined };
  }

  /** Takes back the changes to the markers, and every entry that the API has not yet accepted. */
  withdraw(): void {
    const { lineage } = this;
    const { earlier } = this.#state;
    this.marking = NO_MARKING;
    if (!earlier) return;
    this.#setState(earlier);
    this.#stored.withdraw(lineage.slice(lineage.findIndex(({ key }) => key === earlier.entry?.key) + 1));
  }

  /** Stores again the content of any pointer that the store has lost. Returns how many there were. */
  restoreContent(): number {
    const { entry, lineage } = this;
    const { body, request } = this.#out;
    const isStillWanted = (): boolean => {
      this.#stored.refresh();
      return entry !== undefined && this.#stored.isInForce(entry);
    };
    const ids = lineage.flatMap((each) => each.ids);
    return this.#content.restore(ids, (put) => recut(body, request, lineage, put), isStillWanted);
  }

  /**
   * Whether the last response's tool calls only fetched again what an earlier cut took. `lagan savings` counts that as
   * a cost of the cut.
   */
  followsRepeat(): boolean {
    const results = latestMessages(this.#out.request).flatMap((message) =>
      message.blocks.filter(({ kind }) => kind === "result").map((block) => ({ message, block })),
    );
    const ids = new Set(this.lineage.flatMap((entry) => entry.ids));
    if (ids.size === 0 || results.length === 0) return false;
    return results.every(
      ({ message, block }) =>
        mayRepeat(block.call, block) &&
        ids.has(idOfDigest(sha256Hex(readBlockContent(message, block).bytes))),
    );
  }
}
