// Takes one request through the proxy's edits, from before it is sent until its reply has ended.
//
// The client knows nothing of these edits, and sends its whole, uncut history every time. The provider's cache and the
// model's thinking are both bound to the exact bytes that were sent before. So the edits of a conversation only ever
// grow, and each request goes through these stages:
//
// 1. Find the conversation's earlier edits in the ledger, their list on disk, to make them again (editing.ts).
// 2. Add any new ones that are due: dropped tools, filtered results, a cut, a cache marker (new-edits.ts).
//    A cut moves old content to lagan's store, and leaves pointers by which the model can recall it.
// 3. If the API answers with a 400, take the new ones back, and have the request sent again (`refused`).
// 4. Once the API has accepted them, they are final (`close`).
//
// The constructor does 1 and 2. A fault at any stage is told to the user and never fails the request: the earlier edits
// stay, and none is added. `notices.attempt(warning, work)` sees to that: if `work` throws, it warns and returns false.
//
// An `agent` is what the proxy remembers of one conversation, the main one or a subagent's. A "step" is a request that
// carries that conversation on, unlike a token count or a side request. `editing.entry` is the newest ledger entry that
// applies to the request, if any does, and `editing.lineage` is that entry with all those before it.
import { asObject } from "../../base/json.ts";
import { plural } from "../../base/text.ts";
import { CLIENTS } from "../../clients/registry.ts";
import { findSender } from "../../clients/sender.ts";
import { isStep, type RecordedCall } from "../../recordings/recorded-call.ts";
import { keepsPrefix } from "../../store/content/ledger.ts";
import { isBindingRefusal } from "../../wire/reply.ts";
import { countResponses, readFieldValue } from "../../wire/request.ts";
import { RequestEdits } from "./editing.ts";
import { readSituation, startsTurn, type RequestJob, type Optimiser, type Outgoing } from "./job.ts";
import { addNewEdits } from "./new-edits.ts";

/** After the API has refused an edit, a conversation gets no new one for this many requests. */
const PAUSE_REQUESTS = 50;
const NO_NEW_CUTS = "Earlier cuts stay, and nothing new is cut";
const TOO_LONG = /prompt is too long|context.length|context window/i;

export class OptimisedRequest {
  /** What to send in place of the client's body. Undefined if no edit applies. */
  body: Buffer[] | undefined;
  readonly #job: RequestJob;
  /** The model's last tool calls only fetched again what had been cut, which counts against the savings. */
  #followsRepeat = false;
  /** The API refused the new edits, and the request was sent again without them. */
  #wasWithdrawn = false;

  constructor(out: Outgoing, optimiser: Optimiser) {
    const { notices, stored, content } = optimiser;
    const editing = new RequestEdits(out, stored, content);
    const tell = (text: string): void => notices.write("cut", out.agent.sessionId, text);
    this.#job = { ...out, optimiser, editing, tell };

    const hasLedger = notices.attempt("The ledger cannot be read, so nothing new is cut", () =>
      stored.refresh(),
    );
    const hasResumed = notices.attempt(NO_NEW_CUTS, () => editing.resume(optimiser.dropsTool));
    notices.attempt("Some pointers cannot be recalled", () => {
      const restored = editing.restoreContent();
      if (restored > 0)
        tell(`The store had lost the content of ${plural(restored, "pointer")}. It is stored again.`);
    });
    notices.attempt(
      "A repeated read may go uncounted",
      () => (this.#followsRepeat = editing.followsRepeat()),
    );
    // With the API's `thread` field the server keeps the history, so later requests could not repeat an edit.
    const isRepeatable = isStep(out) && !asObject(readFieldValue(out.request, "thread"));
    if (hasLedger && hasResumed && isRepeatable) {
      // The pause after a refusal counts down only by the requests that could have had a new edit.
      if (out.agent.pausedFor > 0) out.agent.pausedFor--;
      else notices.attempt(NO_NEW_CUTS, () => addNewEdits(this.#job));
    }
    this.body = editing.body;
  }

  /** Headers that keep a client from summarising too early. It needs them even before the first cut. */
  get replyHeaders(): Readonly<Record<string, string>> | undefined {
    const { editing, optimiser, agent, sender } = this.#job;
    // A session that is held out stays uncut, so that its bill can be compared with the others'.
    const mayCut = editing.entry || (optimiser.policy.name !== "off" && !agent.isHeldOut);
    return mayCut ? findSender(CLIENTS, sender.client)?.replyHeaders : undefined;
  }

  /** Drops thinking that was made while the session bypassed the proxy, and so does not fit the cuts. False if none. */
  #dropUnfitThinking(): boolean {
    const { request, editing, tell } = this.#job;
    // In mid-turn the API needs the thinking of the last response, whose calls this request answers.
    const beforeStep = countResponses(request) + (startsTurn(request) ? 1 : 0);
    if (!editing.entry || !editing.dropThinking(beforeStep, readSituation(this.#job))) return false;
    tell(
      "The API refused thinking that does not fit the earlier cuts. It is now left out, and the request was sent again.",
    );
    return true;
  }

  /**
   * Called after a 400, with the API's message. If that says that thinking no longer fits the history, the thinking is
   * dropped. Otherwise the new edits are taken back, unless the request was too long, which that would only worsen.
   * Earlier cuts always stay. Returns true if `body` has changed and is worth sending again.
   */
  refused(message: string): boolean {
    const { editing, agent, optimiser } = this.#job;
    if (TOO_LONG.test(message)) return false;
    let hasChanged = false;
    optimiser.notices.attempt("The API refused a request", () => {
      hasChanged = isBindingRefusal(message) && this.#dropUnfitThinking();
      if (hasChanged || !editing.hasNewEdits) return;
      hasChanged = true;
      this.#wasWithdrawn = true;
      // These three describe lagan's changes to the cache markers (markers.ts), which are taken back too.
      this.#job.isDeferred = undefined;
      agent.frontier = agent.marked = undefined;
      editing.withdraw();
    });
    this.body = editing.body;
    return hasChanged;
  }

  /** The request passed without its new edits, so the API had refused those. Holds off more like them. */
  #avoidNextRefusal(): void {
    const { agent, optimiser, isCutMidTurn, tell } = this.#job;
    if (isCutMidTurn) {
      optimiser.refusedMidTurn = true;
      return tell(
        "The API refused a cut inside a turn, and took the request without it. lagan now cuts only at prompts.",
      );
    }
    agent.pausedFor = PAUSE_REQUESTS;
    tell(
      `The API refused lagan's new edit, and took the request without it. No new edit is made for ${PAUSE_REQUESTS} requests.`,
    );
  }

  /** Called once the reply has ended. A 200 makes the edits final. Returns the fields to record with the request. */
  close(status: number): Pick<RecordedCall, "cut" | "afterRepeat" | "deferred" | "edit"> {
    const { editing, agent, isDeferred } = this.#job;
    if (status === 200) editing.settle();
    if (status === 200 && this.#wasWithdrawn) this.#avoidNextRefusal();
    const isSinceLastRequest = ({ at }: { at: string }): boolean =>
      Date.parse(at) > (agent.last?.at ?? -Infinity);
    const { entry } = editing;
    // Only an edit that changes what was already cached counts as a cut.
    const isFirstSinceCut =
      entry &&
      isSinceLastRequest(entry) &&
      editing.lineage.some((each) => isSinceLastRequest(each) && !keepsPrefix(each));
    return {
      cut: (isStep(this.#job) && isFirstSinceCut) || undefined,
      afterRepeat: this.#followsRepeat || undefined,
      deferred: isDeferred,
      edit: entry?.key,
    };
  }
}
