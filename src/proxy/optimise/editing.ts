// The edits of one request: those that stand from before, and at most one new one.
import { randomBytes } from "node:crypto";
import { sumTokens } from "../../core/conversation/conversation.ts";
import { contentFreed, pointerFor, type Cut } from "../../core/cut/cut.ts";
import { ID_CHARS } from "../../core/cut/pointer.ts";
import type { Situation } from "../../core/cut/policy.ts";
import { takeLease } from "../../store/content/leases.ts";
import type { ProxyEntry } from "../../store/content/ledger.ts";
import { PackWriter } from "../../store/content/packs.ts";
import { isRewindOf } from "../../wire/divergence.ts";
import { readRequest, stepOf, type Request } from "../../wire/request.ts";
import { contentOf, NO_EDITS, NO_MARKING, rewrite, type Edits, type Marking } from "../../wire/rewrite.ts";
import type { Thread } from "../sessions.ts";
import type { Optimising } from "../settings.ts";
import { editsIn, isOwn, MAX_WAIT_MS, type Frozen } from "./stored-edits.ts";

interface Standing {
  readonly entry: ProxyEntry | undefined;
  readonly edits: Edits;
  /** What stood before, for as long as no request has been answered with these edits. */
  readonly earlier?: Standing | undefined;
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

/** The last anchor up to a step. */
function anchorIn({ messages }: Request, step = Infinity): string {
  const anchor = messages
    .findLast((message) => message.step <= step && message.anchors.length > 0)
    ?.anchors.at(-1);
  if (anchor === undefined) throw new Error("the request has no prompt or result to tie an edit to");
  return anchor;
}

export class Editing {
  marking: Marking = NO_MARKING;
  readonly #out: Outgoing;
  readonly #frozen: Frozen;
  readonly #home: string;
  #now = NOTHING;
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
    return this.#now.earlier !== undefined && this.#out.advances;
  }

  #stand(standing: Standing): void {
    [this.#now, this.#edited] = [standing, undefined];
    if (this.#out.advances) carried.set(this.#out.thread, standing);
  }

  /** Which of other conversations' entries this one may take over. */
  #inherits(dropsTool: Optimising["dropsTool"]): (entry: ProxyEntry) => boolean {
    const { request, thread } = this.#out;
    const [first] = this.#frozen.of(thread);
    // Once it has been sent, its thinking is bound to the form that it was sent in.
    let until = !thread.last || carried.get(thread)?.entry ? Infinity : -Infinity;
    if (first) until = first.reason === "inherited" ? Date.parse(first.at) : -Infinity;
    // Unrelated conversations can open with the same prompt.
    return ({ at, step, tools }) =>
      stepOf(request) > 0 &&
      Date.parse(at) <= until &&
      (step > 0 || tools.every((name) => dropsTool?.(name)));
  }

  /** Finds what stands. If storing that fails, the edits are still made: their content is on record already. */
  resume(dropsTool: Optimising["dropsTool"]): void {
    const { request, thread, advances } = this.#out;
    const frozen = this.#frozen;
    const known = carried.get(thread);
    const previous = known ? known.entry : frozen.of(thread).findLast((entry) => frozen.stands(entry));
    let entry = frozen.anchoredIn(request, thread, this.#inherits(dropsTool));
    const lost =
      previous !== undefined &&
      previous.key !== entry?.key &&
      frozen.stands(previous) &&
      !request.messages.some(({ anchors }) => anchors.includes(previous.anchor));
    const before = lost ? thread.request : undefined;
    const rewound = before !== undefined && isRewindOf(before, request);
    // Some clients add a note to the newest message only, and take it away again.
    const follows =
      before !== undefined &&
      thread.last?.edit === previous?.key &&
      stepOf(request) === stepOf(before) + 1 &&
      isRewindOf(request, before);
    if (rewound || follows) entry = previous;
    const same = known !== undefined && known.entry?.key === entry?.key;
    let edits = same ? known.edits : editsIn(frozen.lineage(entry));
    // A compaction leaves no anchor, but the tools stay as they were.
    const tools = lost && !entry ? [...editsIn(frozen.lineage(previous)).tools] : [];
    if (tools.length > 0) edits = editsIn([{ edits: [], tools }]);
    this.#stand({ entry, edits, earlier: same ? known.earlier : undefined });
    if (!advances) return;
    if (entry && !isOwn(entry, thread)) this.#inherit(entry);
    else if (follows) this.#store({ reason: "carried", anchor: anchorIn(request, stepOf(before)) });
    else if (rewound || tools.length > 0 || (entry?.step === 0 && stepOf(request) > 0))
      this.#store({ reason: "carried", tools });
  }

  /** The API has taken these edits, so they can no longer be taken back. */
  settle(): void {
    const { thread } = this.#out;
    if (carried.get(thread) === this.#now) carried.set(thread, { ...this.#now, earlier: undefined });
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

  #store(addition: Addition, earlier = this.#now.earlier): void {
    const { request, thread, at, advances } = this.#out;
    const entry: ProxyEntry = {
      kind: "proxy",
      at: new Date(at).toISOString(),
      sessionId: thread.session,
      agentId: thread.agent,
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
    if (advances) this.#frozen.add(entry);
    this.#stand({ entry: advances ? entry : this.entry, edits: editsIn([entry], this.#now.edits), earlier });
  }

  /** Stores an edit, and only then makes it. */
  add(addition: Addition): void {
    this.#store(addition, this.#now.earlier ?? this.#now);
  }

  /** `cut` was planned on `edited`. The content goes first, so that no pointer ever points at nothing. */
  addCut(cut: Cut, reason: string, { tokens, advice, conversation }: Situation): void {
    const { messages } = this.edited;
    const keyOf = (block: Cut["droppedThinking"][number]): string =>
      messages[block.source]!.keys[messages[block.source]!.blocks.indexOf(block)]!;
    const release = takeLease(this.#home, "write", MAX_WAIT_MS);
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
      release();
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
    const { earlier } = this.#now;
    if (!earlier) return;
    const line = this.#frozen.lineage(this.entry);
    const added = line.slice(line.findIndex(({ key }) => key === earlier.entry?.key) + 1);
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
