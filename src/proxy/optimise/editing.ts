// The edits of one request. Every earlier edit of its conversation is repeated, since the client resends the
// uncut history; new ones are stored before they are made.
import { randomBytes } from "node:crypto";
import { type Block, sumTokens } from "../../core/conversation/conversation.ts";
import type { Cut } from "../../core/cut/cut.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import type { Situation } from "../../core/cut/policy.ts";
import type { Summariser } from "../../core/cut/summary.ts";
import { takeLease } from "../../store/content/leases.ts";
import type { ProxyEntry } from "../../store/content/ledger.ts";
import { PackWriter } from "../../store/content/packs.ts";
import { keepCut } from "../../store/content/keeping.ts";
import { editedRequest } from "../../wire/edited-request.ts";
import { isRewindOf } from "../../wire/divergence.ts";
import { mayRepeat } from "../../core/replay/detours.ts";
import { digestOf, type Content } from "../../system/content.ts";
import { latestMessages, type Request, stepOf } from "../../wire/request.ts";
import { contentOf, type Edits, type Marking, NO_EDITS, NO_MARKING } from "../../wire/message-edits.ts";
import { rewrite } from "../../wire/rewrite.ts";
import type { Sender } from "../../wire/sender.ts";
import type { AgentState } from "../sessions.ts";
import type { Optimising } from "../settings.ts";
import type { Uncut } from "./afresh.ts";
import { locateEdits } from "./locating.ts";
import { recut } from "./recutting.ts";
import type { StoredContent } from "./stored-content.ts";
import { editsIn, isOwn, MAX_WAIT_MS, type StoredEdits } from "./stored-edits.ts";

interface EditState {
  readonly entry: ProxyEntry | undefined;
  readonly edits: Edits;
  /** The state to go back to if the API refuses these edits. Dropped once it has accepted them. */
  readonly earlier?: EditState | undefined;
}

export type Addition = Pick<ProxyEntry, "reason"> & Partial<ProxyEntry>;

const NOTHING: EditState = { entry: undefined, edits: NO_EDITS };
/** The edits in each agent's last request. */
const lastEdits = new WeakMap<AgentState, EditState>();

export interface Outgoing {
  readonly bytes: Buffer;
  readonly request: Request;
  readonly agent: AgentState;
  readonly sender: Sender;
  readonly at: number;
  /** False for a side request or a token count, which repeats edits and never stores one. */
  readonly advances: boolean;
}

/** The last anchor up to a step. */
function anchorIn({ messages }: Request, step = Infinity): string {
  const anchor = messages
    .findLast((message) => message.step <= step && message.anchors.length > 0)
    ?.anchors.at(-1);
  if (anchor === undefined) throw new Error("the request has no prompt or result to tie an edit to");
  return anchor;
}

export class RequestEdits {
  marking: Marking = NO_MARKING;
  readonly #out: Outgoing;
  readonly #stored: StoredEdits;
  readonly #content: StoredContent;
  readonly #home: string;
  #current = NOTHING;
  #edited: Request | undefined;

  constructor(out: Outgoing, stored: StoredEdits, content: StoredContent, home: string) {
    this.#content = content;
    this.#out = out;
    this.#stored = stored;
    this.#home = home;
  }

  get entry(): ProxyEntry | undefined {
    return this.#current.entry;
  }

  get edits(): Edits {
    return this.#current.edits;
  }

  get isNew(): boolean {
    return this.#current.earlier !== undefined && this.#out.advances;
  }

  #setState(state: EditState): void {
    this.#current = state;
    this.#edited = undefined;
    if (this.#out.advances) lastEdits.set(this.#out.agent, state);
  }

  /** Which entries of other conversations this one may adopt, as a fork of them. */
  #inherits(dropsTool: Optimising["dropsTool"]): (entry: ProxyEntry) => boolean {
    const { request, agent } = this.#out;
    const [first] = this.#stored.ownedBy(agent);
    // A conversation that has gone out without edits cannot adopt any: its thinking is bound to what was
    // sent.
    let until = !agent.last || lastEdits.get(agent)?.entry ? Infinity : -Infinity;
    if (first) until = first.reason === "inherited" ? Date.parse(first.at) : -Infinity;
    // Unrelated conversations can open with the same prompt.
    return ({ at, step, tools }) =>
      stepOf(request) > 0 &&
      Date.parse(at) <= until &&
      (step > 0 || tools.every((name) => dropsTool?.(name)));
  }

  /** Finds the earlier edits that apply. They are made even if storing throws: their content is already stored. */
  resume(dropsTool: Optimising["dropsTool"]): void {
    const { request, agent, advances } = this.#out;
    const stored = this.#stored;
    const known = lastEdits.get(agent);
    const previous = known ? known.entry : stored.ownedBy(agent).findLast((entry) => stored.isInForce(entry));
    let entry = stored.anchoredIn(request, agent, this.#inherits(dropsTool));
    const lost =
      previous !== undefined &&
      previous.key !== entry?.key &&
      stored.isInForce(previous) &&
      !request.messages.some(({ anchors }) => anchors.includes(previous.anchor));
    const before = lost ? agent.request : undefined;
    const rewound = before !== undefined && isRewindOf(before, request);
    // Some clients add a note to the newest message only, and take it away again.
    const follows =
      before !== undefined &&
      agent.last?.edit === previous?.key &&
      stepOf(request) === stepOf(before) + 1 &&
      isRewindOf(request, before);
    if (rewound || follows) entry = previous;
    const same = known !== undefined && known.entry?.key === entry?.key;
    let edits = same ? known.edits : editsIn(stored.lineage(entry));
    // A compaction removes every anchor, but the dropped tools must stay dropped.
    const tools = lost && !entry ? [...editsIn(stored.lineage(previous)).tools] : [];
    if (tools.length > 0) edits = editsIn([{ edits: [], tools }]);
    this.#setState({ entry, edits, earlier: same ? known.earlier : undefined });
    if (!advances) return;
    if (entry && !isOwn(entry, agent)) this.#inherit(entry);
    else if (follows) this.#store({ reason: "carried", anchor: anchorIn(request, stepOf(before)) });
    else if (rewound || tools.length > 0 || (entry?.step === 0 && stepOf(request) > 0))
      this.#store({ reason: "carried", tools });
  }

  /** Stores again the content of any pointer that the store has lost. Returns how many there were. */
  restoreContent(): number {
    const { entry } = this.#current;
    const { bytes, request } = this.#out;
    const line = this.#stored.lineage(entry);
    const ids = line.flatMap((each) => each.ids);
    return this.#content.restore(
      (put) => recut(bytes, request, line, put),
      ids,
      () => {
        this.#stored.refresh();
        return entry !== undefined && this.#stored.isInForce(entry);
      },
    );
  }

  /** Whether every result of the last round is content that an earlier cut took. */
  followsRepeat(): boolean {
    const results = latestMessages(this.#out.request).flatMap((message) =>
      message.blocks.filter(({ kind }) => kind === "result").map((block) => ({ message, block })),
    );
    const ids = new Set(this.#stored.lineage(this.entry).flatMap((entry) => entry.ids));
    if (ids.size === 0 || results.length === 0) return false;
    return results.every(
      ({ message, block }) =>
        mayRepeat(block.call, block) && ids.has(digestOf(contentOf(message, block).bytes).slice(0, ID_CHARS)),
    );
  }

  /** The API has taken these edits, so they can no longer be taken back. */
  settle(): void {
    const { agent } = this.#out;
    if (lastEdits.get(agent) === this.#current)
      lastEdits.set(agent, { ...this.#current, earlier: undefined });
  }

  /** A fork gets a copy, so that it does not depend on a session that may be deleted. */
  #inherit({ anchor, step }: ProxyEntry): void {
    const line = this.#stored.lineage(this.entry);
    const contentTokens = line.reduce((sum, entry) => sum + entry.tokensBefore - entry.tokensAfter, 0);
    this.#store({
      reason: "inherited",
      parent: undefined,
      anchor,
      step,
      edits: [...this.#current.edits.blocks],
      folded: [...this.#current.edits.folded],
      rounds: [...this.#current.edits.rounds],
      logs: [...this.#current.edits.logs],
      tools: [...this.#current.edits.tools],
      ids: [...new Set(line.flatMap(({ ids }) => ids))],
      tokensBefore: contentTokens,
      contentTokens,
    });
  }

  #store(addition: Addition, earlier = this.#current.earlier): void {
    const { request, agent, at, advances } = this.#out;
    const entry: ProxyEntry = {
      kind: "proxy",
      at: new Date(at).toISOString(),
      sessionId: agent.sessionId,
      agentId: agent.id,
      key: randomBytes(9).toString("base64url"),
      parent: this.entry?.key,
      anchor: anchorIn(request),
      step: stepOf(request),
      tokensBefore: 0,
      tokensAfter: 0,
      contentTokens: 0,
      ids: [],
      edits: [],
      tools: [],
      ...addition,
    };
    if (advances) this.#stored.add(entry);
    this.#setState({
      entry: advances ? entry : this.entry,
      edits: editsIn([entry], this.#current.edits),
      earlier,
    });
  }

  /** Stores an edit, and only then makes it. */
  add(addition: Addition): void {
    this.#store(addition, this.#current.earlier ?? this.#current);
  }

  /** `cut` was planned on `edited`, or else on `uncut`, and then takes the place of all earlier cuts. The content goes first, so that no pointer ever points at nothing. */
  addCut(
    cut: Cut,
    reason: string,
    { tokens, advice, conversation }: Situation,
    summariser?: Summariser,
    uncut?: Uncut,
  ): void {
    const { messages } = uncut ? this.#out.request : this.edited;
    const addedTokens = uncut ? uncut.tokens - tokens : 0;
    const release = takeLease(this.#home, "write", MAX_WAIT_MS);
    const pack = new PackWriter(this.#home, { reuse: false });
    try {
      const read = (block: Block): Content => contentOf(messages[block.source]!, block);
      const source = { blocks: (uncut?.conversation ?? conversation).blocks, advice, contentOf: read };
      const kept = keepCut(cut, source, (content) => pack.put(content));
      this.#content.note(pack.commit(this.#out.agent.sessionId), kept.held);
      this.add({
        reason,
        summariser: summariser && {
          thresholdTokens: summariser.thresholdTokens,
          idleTokens: summariser.idleTokens,
        },
        ids: kept.held,
        ...locateEdits(kept.edits, messages),
        tokensBefore: tokens,
        tokensAfter: tokens + addedTokens - cut.freedTokens,
        contentTokens: cut.contentTokens - addedTokens,
        ...(uncut && { afresh: true }),
      });
      // The edit of a request that does not advance the conversation gets no line in the ledger.
      if (this.#out.advances) pack.markRecorded();
    } finally {
      pack.discard();
      release();
    }
  }

  /** Leaves out all thinking before a step. False if there is none. */
  dropThinking(beforeStep: number, { tokens, conversation }: Situation): boolean {
    const found = this.edited.messages.flatMap(({ blocks, keys }) =>
      blocks.flatMap((block, i) => (block.kind === "thinking" && block.step < beforeStep ? keys[i]! : [])),
    );
    if (found.length === 0) return false;
    const tokensAfter =
      tokens -
      sumTokens(conversation.blocks.filter(({ kind, step }) => kind === "thinking" && step < beforeStep));
    this.add({
      reason: "repair",
      edits: found.map((key) => [key, null]),
      tokensBefore: tokens,
      tokensAfter,
    });
    return true;
  }

  /** Takes back what this request added. */
  withdraw(): void {
    const { earlier } = this.#current;
    if (!earlier) return;
    const line = this.#stored.lineage(this.entry);
    const added = line.slice(line.findIndex(({ key }) => key === earlier.entry?.key) + 1);
    this.#setState(earlier);
    this.#stored.withdraw(added);
  }

  /** The request with its edits made, and its markers as the client placed them. */
  get edited(): Request {
    const { bytes, request, agent } = this.#out;
    return (this.#edited ??= editedRequest(bytes, request, this.#current.edits, agent.sent ?? request));
  }

  get body(): Buffer[] | undefined {
    return rewrite(this.#out.bytes, this.#out.request, this.#current.edits, this.marking);
  }
}
