// In the helper: repeats the earlier cuts on one request of pi's or opencode's, and makes a new one if it is due.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { percent, shortCount } from "../../base/figures.ts";
import { ID_SLOT } from "../../clients/setup/plugin-setup.ts";
import type { Extensible } from "../../clients/extension.ts";
import { chosenClient } from "../../clients/registry.ts";
import { cuttable, dropsThinking } from "../../clients/translated/conversation.ts";
import { nativesIn, type Native } from "../../clients/translated/session.ts";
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
import { settingsOf } from "../hooks/settings.ts";
import { keepBeforeSummary, makeCut, quoteLogsWhole, type Request } from "./cutting.ts";
import { History } from "./history.ts";
import { recordInherited } from "./inheriting.ts";
import { repeatCuts } from "./repeating.ts";
import { listIn, RECALL_NAME } from "./shared.ts";
import { headroomTokens } from "./threshold.ts";
import type { Reader } from "./view.ts";

type Step = Operations["step"][0];
type Answer = Operations["step"][1];

function situationOf(
  { view: { conversation, window }, transcriptPath }: Request,
  client: Extensible,
  step: Step,
): Omit<Situation, "requestsSinceCut"> {
  const { blocks, calls, model } = conversation;
  const now = Date.now();
  const last = calls.at(-1);
  const cache = cacheAfter(calls, window.prefixTokens, model);
  // Messages that come without their usage leave the last bill to be looked up.
  const stored = last ? undefined : unlessFault(() => client.requestsIn?.(transcriptPath).at(-1));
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
    advice: (id) =>
      `call the ${RECALL_NAME} tool with id "${id}" (without that tool, run \`${step.setup.recallCommand.replace(ID_SLOT, id)}\`)`,
  };
}

/** Returns what to tell the user, if it cut. */
function cutIfDue(
  request: Request,
  situation: Situation & { readonly thresholdTokens: number },
  { policy: chosen, midTurn, holdout }: ReturnType<typeof settingsOf>,
  { purpose, judgesAfter }: Step,
): string | undefined {
  const { home, sessionId, transcriptPath } = request;
  const { blocks, model } = request.view.conversation;
  const { tokens, thresholdTokens } = situation;
  const policy = {
    ...chosen,
    cut: { ...chosen.cut, reach: "all" },
    midTurn: midTurn ?? !dropsThinking(model),
  } as const;
  const isFull =
    purpose === "full" || tokens + headroomTokens(blocks, thresholdTokens, judgesAfter) > thresholdTokens;
  const { cut, reason, explain } =
    (isFull ? decideBeforeSummary(policy, situation) : undefined) ??
    decide(policy, { ...situation, thresholdTokens: undefined });
  if (!cut?.firstEdit) return undefined;
  if (holdout > 0 && isHeldOut(home, { at: new Date().toISOString(), sessionId, transcriptPath }, holdout))
    return undefined;
  const { freedTokens } = makeCut(request, cut, reason, situation);
  return `lagan cut about ${shortCount(freedTokens)} of ${shortCount(tokens)} tokens (${percent(freedTokens, tokens)}). ${explain()}`;
}

/** Changes the messages in place. `edit` is given them as a `History`, and may remove some from that. */
export function changesBy<Result>(
  messages: readonly Native[],
  reader: Reader,
  edit: (history: History) => Result,
): Result & Pick<Answer, "changes"> {
  const jsonOf = (message: Native): string => JSON.stringify(message[listIn(message)]);
  const before = messages.map(jsonOf);
  const clearAgain = reader.client.unclear?.(messages);
  const history = new History(messages, reader);
  const result = edit(history);
  clearAgain?.();
  const staying = new Set(history.messages);
  const changes = messages.flatMap((message, i) => {
    if (!staying.has(message)) return [[i, null] as const];
    return jsonOf(message) === before[i] ? [] : [[i, message[listIn(message)]] as const];
  });
  return { ...result, changes };
}

export async function step(asked: Step): Promise<Answer> {
  const { setup, sessionId, purpose, baseUrls = [] } = asked;
  const { home } = setup;
  const client = await chosenClient(asked.client).extension!();
  const settings = settingsOf(setup, setup.kind === "installed" ? await readConfig(home) : {}, process.env);
  // A run has its options already, and goes on cutting if the config has since been spoilt.
  refreshShare(home, await readConfig(home).catch(() => ({})), settings.unattended);
  const isProxied = baseUrls
    .map(loopbackPort)
    .some((port) => port && fs.existsSync(proxyMarkFile(home, port)));
  const isOn = !isProxied && settings.policy.name !== "off";
  const reader = { client, models: settings.models, model: asked.model };
  return changesBy(nativesIn(asked.messages), reader, (history): Omit<Answer, "changes"> => {
    const { standing, inherited, inputs, requestsSinceCut } = repeatCuts(
      history,
      { home, sessionId },
      asked.standing,
    );
    const view = history.view();
    const transcriptPath = asked.file ?? client.fileOf?.(sessionId) ?? "";
    const request = { home, sessionId, transcriptPath, history, view, inputs };
    const { thresholdTokens, style } = client.summariser(view.conversation.model, asked);
    // The cuts are repeated even if this cannot be written down. The next request then starts afresh.
    const isRecorded =
      !inherited ||
      unlessFault(() => {
        recordInherited(home, { sessionId, transcriptPath, ...inherited }, view.pieces);
        return true;
      });
    if (purpose === "summary" && isOn) keepBeforeSummary(request);
    if (purpose === "summary" && style?.request === "abridged") quoteLogsWhole(request);
    if (purpose === "summary" || purpose === "aside") return {};
    // Until a response shows what the last cut left, the last bill is that of the window before it.
    const situation = isOn && requestsSinceCut > 0 && situationOf(request, client, asked);
    return {
      standing: isRecorded ? standing : undefined,
      thresholdTokens,
      notice: situation
        ? cutIfDue(
            request,
            { ...situation, requestsSinceCut, thresholdTokens, summaryStyle: style },
            settings,
            asked,
          )
        : undefined,
    };
  });
}
