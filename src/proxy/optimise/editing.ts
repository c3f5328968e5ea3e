// The edits of one request: those that stand from before, and at most one new one.
import { randomBytes } from "node:crypto";
import { sumTokens } from "../../core/conversation.ts";
import { contentFreed, pointerFor, type Cut } from "../../core/cut.ts";
import type { Situation } from "../../core/policy.ts";
import { ID_CHARS } from "../../core/pointer.ts";
import type { ProxyEntry } from "../../store/ledger.ts";
import { PackWriter } from "../../store/packs.ts";
import { isRewindOf } from "../../wire/divergence.ts";
import { readRequest, stepOf, type Request } from "../../wire/request.ts";
import { contentOf, NO_EDITS, NO_MARKING, rewrite, type Edits, type Marking } from "../../wire/rewrite.ts";
import { editsIn, isOwn, type Frozen } from "./frozen.ts";
import type { Thread } from "../sessions.ts";

interface Standing {
  readonly entry: ProxyEntry | undefined;
  readonly edits: Edits;
}

export type Addition = Pick<ProxyEntry, "reason"> & Partial<ProxyEntry>;

const NOTHING: Standing = { entry: undefined, edits: NO_EDITS };
/** What each thread's last request carried. */
const carried = new WeakMap<Thread, Standing>();

export interface Outgoing {
  readonly bytes: Buffer;
  readonly request: Request;
  readonly thread: Thread;
  readonly at: number;
  /** False for a side call or a token count, which repeats edits and never stores one. */
  readonly advances: boolean;
}

export class Editing {
  marking: Marking = NO_MARKING;
  readonly #out: Outgoing;
  readonly #frozen: Frozen;
  readonly #home: string;
  #now = NOTHING;
  /** What stood before this request added to it. */
  #earlier: Standing | undefined;
  #edited: Request | undefined;

  constructor(out: Outgoing, frozen: Frozen, home: string) {
    this.#out = out;
    this.#frozen = frozen;
    this.#home = home;
  }

  get entry(): ProxyEntry | undefined {
    return this.#now.entry;
  }

  get isNew(): boolean {
    return this.#earlier !== undefined;
  }

  #stand(standing: Standing): void {
    [this.#now, this.#edited] = [standing, undefined];
    if (this.#out.advances) carried.set(this.#out.thread, standing);
  }

  /** Finds what stands. If storing that fails, the edits are still made: their content is on record already. */
  resume(): void {
    const { request, thread, advances } = this.#out;
    const frozen = this.#frozen;
    const own = frozen.of(thread);
    const known = carried.get(thread);
    const previous = known ? known.entry : own.findLast((entry) => frozen.stands(entry));
    // A conversation that has been sent uncut has thinking that is bound to that form.
    const inherits = own[0] ? own[0].reason === "inherited" : !thread.last || previous !== undefined;
    let entry = frozen.anchoredIn(request, thread, inherits && stepOf(request) > 0);
    const lost =
      previous !== undefined &&
      previous.key !== entry?.key &&
      frozen.stands(previous) &&
      !request.messages.some(({ anchors }) => anchors.includes(previous.anchor));
    const rewound = lost && thread.request !== undefined && isRewindOf(thread.request, request);
    if (rewound) entry = previous;
    let edits = known && known.entry?.key === entry?.key ? known.edits : editsIn(frozen.lineage(entry));
    // A compaction leaves no anchor, but the tools stay as they were.
    const tools = lost && !entry ? [...editsIn(frozen.lineage(previous)).tools] : [];
    if (tools.length > 0) edits = editsIn([{ edits: [], tools }]);
    this.#stand({ entry, edits });
    if (!advances) return;
    if (entry && !isOwn(entry, thread)) this.#inherit(entry);
    else if (rewound || tools.length > 0) this.#store({ reason: "carried", tools });
  }

  /** A fork gets a copy, so that it does not depend on a session that may be deleted. */
  #inherit({ anchor, step }: ProxyEntry): void {
    const line = this.#frozen.lineage(this.entry);
    const contentTokens = line.reduce((sum, entry) => sum + entry.tokensBefore - entry.tokensAfter, 0);
    this.#store({
      reason: "inherited",
      parent: undefined,
      anchor,
      step,
      edits: [...this.#now.edits.blocks],
      tools: [...this.#now.edits.tools],
      ids: [...new Set(line.flatMap(({ ids }) => ids))],
      tokensBefore: contentTokens,
      contentTokens,
    });
  }

  #store(addition: Addition): void {
    const { request, thread, at } = this.#out;
    const anchor = request.messages.findLast(({ anchors }) => anchors.length > 0)?.anchors.at(-1);
    if (anchor === undefined) throw new Error("the request has no prompt or result to tie an edit to");
    const entry: ProxyEntry = {
      kind: "proxy",
      at: new Date(at).toISOString(),
      sessionId: thread.session,
      agentId: thread.agent,
      key: randomBytes(9).toString("base64url"),
      parent: this.entry?.key,
      anchor,
      step: stepOf(request),
      tokensBefore: 0,
      tokensAfter: 0,
      contentTokens: 0,
      ids: [],
      edits: [],
      tools: [],
      ...addition,
    };
    this.#frozen.add(entry);
    this.#stand({ entry, edits: editsIn([entry], this.#now.edits) });
  }

  /** Stores an edit, and only then makes it. */
  add(addition: Addition): void {
    const before = this.#now;
    this.#store(addition);
    this.#earlier ??= before;
  }

  /** `cut` was planned on `edited`. The content goes first, so that no pointer ever points at nothing. */
  addCut(cut: Cut, reason: string, { tokens, advice, conversation }: Situation): void {
    const { messages } = this.edited;
    const keyOf = (block: Cut["droppedThinking"][number]): string =>
      messages[block.source]!.keys[messages[block.source]!.blocks.indexOf(block)]!;
    const pack = new PackWriter(this.#home, { reuse: false });
    try {
      const ids = cut.replacements.map(({ block }) =>
        pack.put(contentOf(messages[block.source]!, block)).slice(0, ID_CHARS),
      );
      pack.commit();
      this.add({
        reason,
        ids: [...new Set(ids)],
        edits: [
          ...cut.replacements.map(
            (each, i) => [keyOf(each.block), pointerFor(each, ids[i]!, advice)] as const,
          ),
          ...cut.droppedThinking.map((block) => [keyOf(block), null] as const),
        ],
        tokensBefore: tokens,
        tokensAfter: tokens - cut.freedTokens,
        contentTokens: contentFreed(cut, conversation.model),
      });
    } finally {
      pack.discard();
    }
  }

  /** Leaves out all thinking before a step. False if there is none. */
  dropThinking(beforeStep: number, tokens: number): boolean {
    const found = this.edited.messages.flatMap(({ blocks, keys }) =>
      blocks.flatMap((block, i) =>
        block.kind === "thinking" && block.step < beforeStep ? { block, key: keys[i]! } : [],
      ),
    );
    if (found.length === 0) return false;
    const tokensAfter = tokens - sumTokens(found.map(({ block }) => block));
    this.add({
      reason: "repair",
      edits: found.map(({ key }) => [key, null]),
      tokensBefore: tokens,
      tokensAfter,
    });
    return true;
  }

  /** Takes back what this request added. */
  withdraw(): void {
    const earlier = this.#earlier;
    if (!earlier) return;
    const line = this.#frozen.lineage(this.entry);
    const added = line.slice(line.findIndex(({ key }) => key === earlier.entry?.key) + 1);
    this.#earlier = undefined;
    this.#stand(earlier);
    this.#frozen.withdraw(added);
  }

  /** The request with its edits made, and its markers as the client placed them. */
  get edited(): Request {
    if (this.#edited) return this.#edited;
    const { bytes, request, thread } = this.#out;
    const parts = rewrite(bytes, request, this.#now.edits);
    const edited = parts
      ? readRequest(Buffer.concat(parts), request.format, thread.sent ?? request)
      : request;
    if (!edited) throw new Error("an edit left the request malformed");
    return (this.#edited = edited);
  }

  get body(): Buffer[] | undefined {
    return rewrite(this.#out.bytes, this.#out.request, this.#now.edits, this.marking);
  }
}
