// In the helper: repeats the earlier cuts on one request of pi's or opencode's, and makes a new one if it is due.
// The edits are kept in the ledger by what they replace, so a fork of the session inherits them.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { percent, shortCount } from "../../base/figures.ts";
import { ID_SLOT } from "../../clients/setup/plugin-setup.ts";
import type { Extensible } from "../../clients/extension.ts";
import { chosenClient } from "../../clients/registry.ts";
import {
  cuttable,
  dropsThinking,
  unweighedOf,
  USUAL_PREFIX_TOKENS,
  valueOf,
  withCaches,
} from "../../clients/translated/conversation.ts";
import { cutOut, droppingThinkingAfter, textOf, writeEdits } from "../../clients/translated/edits.ts";
import { nativesIn, type Native, type Piece } from "../../clients/translated/session.ts";
import { cacheState } from "../../core/billing/cache.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { cacheAfter } from "../../core/billing/prefix-cache.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { sumTokens, type Block } from "../../core/conversation/conversation.ts";
import { nextRequestTokens, weighWindow, type Weighed } from "../../core/conversation/weights.ts";
import { draftCut, type Edit } from "../../core/cut/edits.ts";
import { decide, type Situation } from "../../core/cut/policy.ts";
import { inputBehind, isInputPointer } from "../../core/cut/old-cuts.ts";
import { pointerIdsIn } from "../../core/cut/pointer.ts";
import { folderOfSession } from "../../sessions/find.ts";
import { readConfig } from "../../store/config.ts";
import { earlierCuts } from "../../store/content/earlier-cuts.ts";
import { readLedger, type PluginEntry } from "../../store/content/ledger.ts";
import { Locator } from "../../store/content/locator.ts";
import { isHeldOut } from "../../store/journals/holdout.ts";
import { digestOf } from "../../system/content.ts";
import { loopbackPort, proxyMarkFile, type Operations, type Piece as StoredPiece } from "../contract.ts";
import { settingsOf } from "../hooks/settings.ts";
import { keep } from "../keep.ts";
import { recordInherited } from "./inheriting.ts";
import { listIn, RECALL_NAME } from "./shared.ts";

type Step = Operations["step"][0];

interface View extends Weighed {
  readonly pieces: readonly Piece[];
}

function viewOf(messages: readonly Native[], client: Extensible, step: Step, models: ModelTable): View {
  const pieces = messages.flatMap((message, i) => client.piecesOf(message, i + 1) ?? []);
  const model = step.model ?? pieces.findLast(({ response }) => response)?.response?.model ?? "";
  // Requests from before a summary were billed for another window.
  const summarisedAt = pieces.findLast(({ role }) => role.kind === "summary")?.at ?? 0;
  const kept = pieces.findLastIndex(({ at }) => at < summarisedAt) + 1;
  const weighed = weighWindow(unweighedOf({ pieces, kept }, model, models), withCaches(models), ({ calls }) =>
    calls[0] ? {} : { prefixTokens: USUAL_PREFIX_TOKENS },
  );
  return { ...weighed, pieces };
}

function keyOf({ pieces }: View, block: Block): string {
  const content = block.kind === "thinking" ? pieces[block.source]!.part : valueOf(pieces, block);
  return digestOf(Buffer.from(JSON.stringify([block.call?.id, block.path, content]))).slice(0, 20);
}

/** A block's pointer, or null for thinking that goes. */
type PointerEdit = readonly [block: Block, pointer: string | null];

function writePointers({ pieces }: View, edits: readonly PointerEdit[]): void {
  const asEdit = ([block, pointer]: PointerEdit): Edit =>
    pointer === null ? { kind: "remove", block } : { kind: "write", block, pointer };
  for (const message of writeEdits(pieces, edits.map(asEdit)))
    message[listIn(message)] = [{ type: "text", text: "[lagan: thinking left out]" }];
}

interface Repeated {
  /** How many requests have been answered since the latest cut. */
  readonly requestsSinceCut: number;
  /** The strings of inputs that are being sent as pointers, as lagan 0.1 made them. */
  readonly inputs: readonly Block[];
  /** The key of each block that was edited, with its pointer. */
  readonly repeated: NonNullable<PluginEntry["edits"]>;
}

function repeatCuts(view: View, home: string): Repeated {
  const cuts = readLedger(home).entries.flatMap((entry) =>
    entry.kind === "plugin" && entry.edits ? entry : [],
  );
  const known = new Map(cuts.flatMap(({ edits }) => edits!));
  const undone = new Set(cuts.flatMap((entry) => entry.undone ?? []));
  for (const key of undone) known.delete(key);
  const { read } = earlierCuts(home);
  const inFork = view.conversation.blocks.filter(isInputPointer);
  const filled = inFork.flatMap((block) => {
    const text =
      undone.has(keyOf(view, block)) && inputBehind(String(valueOf(view.pieces, block)), block.label, read);
    return text ? [[block, text] as const] : [];
  });
  const edits = view.conversation.blocks.flatMap((block) => {
    const pointer = block.call || block.kind === "thinking" ? known.get(keyOf(view, block)) : undefined;
    return pointer === undefined ? [] : [[block, pointer] as const];
  });
  if (edits.length > 0) {
    // The client still has the originals, so a store that has lost one can have it back.
    const locator = new Locator(home);
    const lost = edits.filter(
      ([, pointer]) => pointer && locator.packsFor(pointerIdsIn(pointer)[0]!).length === 0,
    );
    if (lost.length > 0)
      keep(
        home,
        lost.map(([block]) => cutOut(view.pieces, block)),
        () => undefined,
      );
  }
  const repeated = edits.map(([block, pointer]) => [keyOf(view, block), pointer] as const);
  writePointers(view, [...filled, ...edits]);
  const calls = view.conversation.blocks.filter(({ kind }) => kind === "call");
  const afterCuts = new Set(cuts.map(({ afterUuid }) => afterUuid));
  const latest = calls.findLast(({ call }) => afterCuts.has(call!.id));
  return {
    repeated,
    requestsSinceCut: (view.conversation.blocks.at(-1)?.step ?? 0) - (latest?.step ?? -Infinity),
    inputs: [
      ...inFork.filter((block) => !undone.has(keyOf(view, block))),
      ...edits.flatMap(([block]) => (block.kind === "input" ? block : [])),
    ],
  };
}

function situationOf(
  view: View,
  client: Extensible,
  step: Step,
  file: string,
  requestsSinceCut: number,
): Situation {
  const { conversation, window } = view;
  const { blocks, calls, model } = conversation;
  const now = Date.now();
  const last = calls.at(-1);
  const cache = cacheAfter(calls, window.prefixTokens, model);
  // Messages that come without their usage leave the last bill to be looked up.
  const stored = last ? undefined : unlessFault(() => client.requestsIn?.(file).at(-1));
  // Where nothing says when the cache was last used, it counts as warm.
  const usedAt = last
    ? Math.max(last.at, step.lastUsedAt ?? 0)
    : (step.lastUsedAt ?? stored?.startedAt ?? now);
  const latest = blocks.filter((block) => block.step === blocks.at(-1)!.step);
  const tokens =
    stored && !stored.purpose
      ? promptTokens(stored.usage) + sumTokens(latest)
      : nextRequestTokens(conversation, window);
  return {
    conversation: cuttable(conversation),
    atPrompt: !latest.some(({ kind }) => kind === "call"),
    tokens,
    cache: cacheState(usedAt, cache.ttl, now, model),
    cachedTokens: last ? window.totalTokens : tokens - sumTokens(latest),
    surviving: (edited, left = blocks) => cache.surviving(left, edited, now),
    requestsSinceCut,
    thresholdTokens: client.summariser(model, step).thresholdTokens,
    advice: (id) =>
      `call the ${RECALL_NAME} tool with id "${id}" (without that tool, run \`${step.setup.recallCommand.replace(ID_SLOT, id)}\`)`,
  };
}

/** What to tell the user, if it cut. */
async function cutIfDue(
  messages: readonly Native[],
  client: Extensible,
  step: Step,
): Promise<string | undefined> {
  const { setup, sessionId, baseUrls = [] } = step;
  const { home } = setup;
  const config = setup.kind === "installed" ? await readConfig(home) : {};
  const { policy, midTurn, models, holdout } = settingsOf(setup, config, process.env);
  const uncut = viewOf(messages, client, step, models);
  const { requestsSinceCut, inputs, repeated } = repeatCuts(uncut, home);
  if (baseUrls.map(loopbackPort).some((port) => port && fs.existsSync(proxyMarkFile(home, port))))
    return undefined;

  const view = viewOf(messages, client, step, models);
  const { model, blocks } = view.conversation;
  const transcriptPath = step.file ?? client.fileOf?.(sessionId) ?? "";
  // The cuts are repeated even if this cannot be written down.
  unlessFault(() => recordInherited(home, { sessionId, transcriptPath, edits: repeated }, view.pieces));
  const situation = situationOf(view, client, step, transcriptPath, requestsSinceCut);
  const {
    cut: planned,
    reason,
    explain,
  } = decide(
    {
      ...policy,
      cut: { ...policy.cut, reach: "all", fold: undefined },
      midTurn: midTurn ?? !dropsThinking(model),
    },
    situation,
  );
  if (!planned?.firstEdit) return undefined;
  if (holdout > 0 && isHeldOut(home, { at: new Date().toISOString(), sessionId, transcriptPath }, holdout))
    return undefined;

  // A pointer in an input is put back now that the cache is being written again anyway.
  const putBack = new Map<Block, string>();
  const { read } = earlierCuts(home);
  for (const block of blocks.filter(isInputPointer)) {
    const text = inputBehind(String(valueOf(view.pieces, block)), block.label, read);
    if (text !== undefined) putBack.set(block, text);
  }
  const undone = inputs.map((block) => keyOf(uncut, block));
  const cut = droppingThinkingAfter(planned, situation.conversation, [...putBack.keys()][0]);
  const { tokens, advice, thresholdTokens } = situation;
  const pieces: StoredPiece[] = [];
  const finish = draftCut(cut, {
    blocks,
    advice,
    textOf: (block) => textOf(view.pieces, block),
    store: (piece) => pieces.push("block" in piece ? cutOut(view.pieces, piece.block) : piece),
  });
  const editsFor = (ids: readonly string[]): PointerEdit[] =>
    finish(ids).edits.map((edit) => [edit.block, edit.kind === "write" ? edit.pointer! : null]);
  const kept = keep(home, pieces, (ids) => ({
    kind: "plugin",
    sessionId,
    transcriptPath,
    project: folderOfSession(transcriptPath),
    afterUuid: blocks.findLast(({ kind }) => kind === "call")?.call?.id ?? "",
    reason,
    summariser: { thresholdTokens: thresholdTokens ?? null, idleTokens: null },
    tokensBefore: tokens,
    tokensAfter: tokens - cut.freedTokens,
    contentTokens: cut.contentTokens,
    edits: editsFor(ids).map(([block, pointer]) => [keyOf(view, block), pointer]),
    ...(undone.length > 0 && { undone }),
  }));
  writePointers(view, [...putBack, ...editsFor(kept)]);
  return `lagan cut about ${shortCount(cut.freedTokens)} of ${shortCount(tokens)} tokens (${percent(cut.freedTokens, tokens)}). ${explain()}`;
}

export async function step(request: Step): Promise<Operations["step"][1]> {
  const messages = nativesIn(request.messages);
  const jsonOf = (message: Native): string => JSON.stringify(message[listIn(message)]);
  const before = messages.map(jsonOf);
  const notice = await cutIfDue(messages, await chosenClient(request.client).extension!(), request);
  const changes = messages.flatMap((message, i) =>
    jsonOf(message) === before[i] ? [] : [[i, message[listIn(message)]] as const],
  );
  return { changes, notice };
}
