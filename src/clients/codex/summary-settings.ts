// When Codex summarises, from its window and its settings.
import { unlessFault } from "../../base/errors.ts";
import { asCount } from "../../base/json.ts";
import type { MakeSummariser } from "../summarising.ts";
import { readCodexSettings } from "./config.ts";

/** The window of most of Codex's models. */
const USUAL_WINDOW_TOKENS = 272_000;
/** A rollout gives this share of the model's window. */
const REPORTED_SHARE = 0.95;
/** Codex summarises at this share of the window, unless its settings say less. */
const FULL_SHARE = 0.9;
/** The median of 9 real summaries, by the growth of the first request after each. */
const SUMMARY_TOKENS = 2400;

export const codexSummariser: MakeSummariser = (_, { windowTokens: reported, provider, args = [] }) => {
  const setting = unlessFault(() => readCodexSettings(args)) ?? (() => undefined);
  const window = reported
    ? reported / REPORTED_SHARE
    : asCount(setting("model_context_window")) || USUAL_WINDOW_TOKENS;
  const limit = asCount(setting("model_auto_compact_token_limit")) || Infinity;
  return {
    thresholdTokens: Math.min(limit, Math.round(window * FULL_SHARE)),
    idleTokens: Infinity,
    style: {
      recentTokens: 0,
      keepsPrompts: true,
      summaryTokens: SUMMARY_TOKENS,
      // Any other provider is sent the history without the tools, so no cache entry matches. That OpenAI's
      // request does read the cache is assumed, since only other providers could be tried.
      request: (provider ?? setting("model_provider") ?? "openai") === "openai" ? "cached" : "uncached",
    },
  };
};
