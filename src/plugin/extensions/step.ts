// The autopilot's work on one request of pi's or opencode's.
//
// lagan's module in the client (shared.ts) starts a helper process for each request, and passes it the messages
// that are about to be sent. `step` answers with the changes to make in them. It does three things:
//
//   1. It repeats the session's earlier cuts, since the client sends its history uncut (repeating.ts).
//   2. If the session is a fork that took over its source's cuts, it records them as the fork's own (inheriting.ts).
//   3. It asks the policy whether a new cut is due, and if so stores what that takes and makes it (cutting.ts).
//
// The request's `purpose` changes the third. With "full" the client is about to summarise, so a cut is tried in
// place of that. With "summary" the messages are going to the summariser, so they are stored first, and nothing new
// is cut. With "aside", as for a refresh of the cache, nothing new is cut either.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { ID_SLOT } from "../../clients/setup/plugin-setup.ts";
import type { Extensible } from "../../clients/extension.ts";
import { chosenClient } from "../../clients/registry.ts";
import { cuttable, dropsThinking } from "../../clients/translated/conversation.ts";
import { asNatives, type Native } from "../../clients/translated/session.ts";
import { cacheState } from "../../core/billing/cache.ts";
import { cacheAfter } from "../../core/billing/prefix-cache.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { sumTokens } from "../../core/conversation/conversation.ts";
import { nextRequestTokens } from "../../core/conversation/weights.ts";
import { decide, decideBeforeSummary, type Situation } from "../../core/cut/policy.ts";
import { readConfig } from "../../store/config.ts";
import { isHeldOut } from "../../store/journals/holdout.ts";
import { refreshShare } from "../../store/shared/refreshing.ts";
import { loopbackPort, proxyMarkFile, type Operations } from "../contract.ts";
import { describeCutSize } from "../cut-size.ts";
import { resolveSettings } from "../hooks/settings.ts";
import { keepBeforeSummary, makeCut, quoteLogsWhole, type LiveRequest } from "./cutting.ts";
import { SentHistory } from "./history.ts";
import { recordInherited } from "./inheriting.ts";
import { repeatCuts } from "./repeating.ts";
import { partsKey, RECALL_NAME } from "./shared.ts";
import { headroomTokens } from "./threshold.ts";
import type { ViewReader } from "./view.ts";

type StepRequest = Operations["step"][0];
type StepAnswer = Operations["step"][1];

/** What the policy needs to know of a request: its size, and how much of it the provider still caches. */
function assessRequest(
  request: LiveRequest,
  client: Extensible,
  asked: StepRequest,
): Omit<Situation, "requestsSinceCut"> {
  const { conversation, window } = request.view;
  const { blocks, calls, model } = conversation;
  const now = Date.now();
  const last = calls.at(-1);
  const cache = cacheAfter(calls, window.prefixTokens, model);
  // opencode 2.x shows its messages without their usage, so the last bill is looked up in its database.
  const stored = last ? undefined : unlessFault(() => client.readRequests?.(request.transcriptPath).at(-1));
  // Where nothing says when the cache was last used, it counts as warm.
  const usedAt = last
    ? Math.max(last.at, asked.lastUsedAt ?? 0)
    : (asked.lastUsedAt ?? stored?.startedAt ?? now);
  // The last response and all that follows it, which no bill has counted as input yet.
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
    advice: (id) =>
      `call the ${RECALL_NAME} tool with id "${id}" (without that tool, run \`${asked.setup.recallCommand.replace(ID_SLOT, id)}\`)`,
  };
}

/** Returns what to tell the user, if it cut. */
function cutIfDue(
  request: LiveRequest,
  situation: Situation & { readonly thresholdTokens: number },
  { policy: chosen, midTurn, holdout }: ReturnType<typeof resolveSettings>,
  { purpose, judgesAfter }: StepRequest,
): string | undefined {
  const { home, sessionId, transcriptPath } = request;
  const { blocks, model } = request.view.conversation;
  const { tokens, thresholdTokens } = situation;
  // These clients let any block be changed. A cut inside a turn is safe where the model's thinking can stay.
  const cutOptions = { ...chosen.cut, reach: "all" } as const;
  const policy = { ...chosen, cut: cutOptions, midTurn: midTurn ?? !dropsThinking(model) };
  // opencode decides on a summary before lagan sees the next request, so its window counts as full somewhat early.
  const isFull =
    purpose === "full" || tokens + headroomTokens(blocks, thresholdTokens, judgesAfter) > thresholdTokens;
  // If no cut can take the summary's place, the usual reasons for one still count, such as a cache that has expired.
  const { cut, reason, explain } =
    (isFull ? decideBeforeSummary(policy, situation) : undefined) ??
    decide(policy, { ...situation, thresholdTokens: undefined });
  if (!cut?.firstEdit) return undefined;
  // The holdout is a share of sessions that are left uncut, to compare bills.
  if (holdout > 0 && isHeldOut(home, { at: new Date().toISOString(), sessionId, transcriptPath }, holdout))
    return undefined;
  const { freedTokens } = makeCut(request, cut, reason, situation);
  const sizes = { tokensBefore: tokens, tokensAfter: tokens - freedTokens };
  return `lagan cut ${describeCutSize(sizes, undefined, false)}. ${explain()}`;
}

/**
 * Runs `edit`, which changes the messages in place through a `SentHistory`, and adds to its result what changed:
 * for each such message its index, and its new list of parts or null if it was removed.
 */
export function collectChanges<Result>(
  messages: readonly Native[],
  reader: ViewReader,
  edit: (history: SentHistory) => Result,
): Result & Pick<StepAnswer, "changes"> {
  const spellParts = (message: Native): string => JSON.stringify(message[partsKey(message)]);
  const before = messages.map(spellParts);
  // Results that the client has cleared are shown for the edit, since they may be hosts of a log.
  const clearAgain = reader.client.unclear?.(messages);
  const history = new SentHistory(messages, reader);
  const result = edit(history);
  clearAgain?.();
  const staying = new Set(history.messages);
  const changes = messages.flatMap((message, i) => {
    if (!staying.has(message)) return [[i, null] as const];
    return spellParts(message) === before[i] ? [] : [[i, message[partsKey(message)]] as const];
  });
  return { ...result, changes };
}

export async function step(asked: StepRequest): Promise<StepAnswer> {
  const { setup, sessionId, purpose, baseUrls = [] } = asked;
  const { home } = setup;
  const client = await chosenClient(asked.client).extension!();
  const settings = resolveSettings(
    setup,
    setup.kind === "installed" ? await readConfig(home) : {},
    process.env,
  );
  // "lagan run" fixed its options at the start, so it goes on cutting even if the config has since been spoilt.
  refreshShare(home, await readConfig(home).catch(() => ({})), settings.unattended);
  // If the requests go through lagan's proxy, that does the cutting. Earlier cuts are still repeated here.
  const isProxied = baseUrls
    .map(loopbackPort)
    .some((port) => port && fs.existsSync(proxyMarkFile(home, port)));
  const isOn = !isProxied && settings.policy.name !== "off";
  const reader = { client, models: settings.models, model: asked.model };
  return collectChanges(asNatives(asked.messages), reader, (history): Omit<StepAnswer, "changes"> => {
    const repeated = repeatCuts(history, { home, sessionId }, asked.standing);
    const { inherited, inputs, requestsSinceCut } = repeated;
    const view = history.view();
    const transcriptPath = asked.file ?? client.findFile?.(sessionId) ?? "";
    const request = { home, sessionId, transcriptPath, history, view, inputs };
    const { thresholdTokens, style } = client.summariser(view.conversation.model, asked);
    // The cuts are repeated even if they cannot be recorded. No standing is then returned, so the next request
    // tries again.
    const faults: string[] = [];
    if (inherited)
      unlessFault(
        () => recordInherited(home, { sessionId, transcriptPath, ...inherited }, view.pieces),
        faults,
      );
    if (purpose === "summary" && isOn) keepBeforeSummary(request);
    if (purpose === "summary" && style?.request === "abridged") quoteLogsWhole(request);
    if (purpose === "summary" || purpose === "aside") return {};
    const answer = { standing: faults.length === 0 ? repeated.standing : undefined, thresholdTokens };
    // Right after a cut the last bill is still that of the uncut window, and would call for another cut.
    if (!isOn || requestsSinceCut === 0) return answer;
    const situation = {
      ...assessRequest(request, client, asked),
      requestsSinceCut,
      thresholdTokens,
      summaryStyle: style,
    };
    return { ...answer, notice: cutIfDue(request, situation, settings, asked) };
  });
}
