// When opencode summarises, from the model's limits and its opencode.json. Its two versions differ.
import os from "node:os";
import path from "node:path";
import { asCount, asObject, valueAt, type JsonPath } from "../../base/json.ts";
import type { Model } from "../../core/billing/models.ts";
import {
  billedTokensOf,
  settingsIn,
  usualSummaryTokens,
  type ClientFacts,
  type SummariserFor,
} from "../summarising.ts";
import { configFolder } from "./database.ts";

const KEPT_TOKENS = 15_000;
const FIRST = { replyTokens: 32_000, reserveTokens: 20_000, keptShare: 0.25, leastKeptTokens: 2000 };
const SECOND = { reserveShare: 0.15, leastReserveTokens: 16_000 };

interface Limits {
  readonly context: number;
  readonly input: number | undefined;
  readonly output: number;
}

/** Strongest first. */
export function configsOf(project: string | undefined): unknown[] {
  const own = project ? [path.join(project, ".opencode"), project] : [];
  return [...own, configFolder()].flatMap((folder) =>
    ["opencode.jsonc", "opencode.json"].map((name) => settingsIn(path.join(folder, name))),
  );
}

/** As opencode itself tells them, else from the user's config, else the list of models that opencode has fetched, else the model's own window. */
function limitsOf({ id, windowTokens }: Model, configs: readonly unknown[], told: unknown): Limits {
  const limitIn = (providers: unknown): unknown => {
    const all = asObject(providers) ?? {};
    // Resellers list the same model, some with other limits.
    return [all.anthropic, all.openai, ...Object.values(all)]
      .map((provider) => valueAt(provider, ["models", id, "limit"]))
      .find(Boolean);
  };
  const cache = process.env.XDG_CACHE_HOME || path.join(os.homedir(), ".cache");
  const limit =
    told ??
    configs
      .map((config) => limitIn(valueAt(config, ["provider"]) ?? valueAt(config, ["providers"])))
      .find(Boolean) ??
    limitIn(settingsIn(path.join(cache, "opencode", "models.json")));
  const count = (key: string): number | undefined => asCount(valueAt(limit, [key])) || undefined;
  return {
    context: count("context") ?? windowTokens ?? Infinity,
    input: count("input"),
    output: Math.min(count("output") ?? Infinity, FIRST.replyTokens),
  };
}

function firstThreshold({ context, input, output }: Limits, reserve: number | undefined): number {
  return input ? input - (reserve ?? Math.min(FIRST.reserveTokens, output)) : context - output;
}

function secondThreshold({ context, input = Infinity }: Limits, reserve: number | undefined): number {
  const window = Math.min(context, input);
  if (reserve !== undefined) return window - reserve;
  const least = window >= 2 * SECOND.leastReserveTokens ? SECOND.leastReserveTokens : 0;
  return Math.min(Math.ceil(window * (1 - SECOND.reserveShare)), window - least);
}

/** With `compaction.prune`, which is off by default, 1.x replaces old results by a placeholder after each turn. */
export const clearsResults = ({ project, version }: ClientFacts): boolean =>
  version === "1" &&
  configsOf(project)
    .map((config) => valueAt(config, ["compaction", "prune"]))
    .find((value) => value !== undefined) === true;

export const opencodeSummariser: SummariserFor = (model, { project, version, limit }) => {
  const configs = configsOf(project);
  const setting = (...names: JsonPath[]): unknown =>
    configs
      .flatMap((config) => names.map((name) => valueAt(config, ["compaction", ...name])))
      .find((value) => value !== undefined);
  const tokensOf = (...names: JsonPath[]): number | undefined => {
    const value = setting(...names);
    return typeof value === "number" ? value : undefined;
  };
  const limits = limitsOf(model, configs, limit);
  const reserve = tokensOf(["buffer"], ["reserved"]);
  const kept = tokensOf(["keep", "tokens"], ["preserve_recent_tokens"]);
  const isFirst = version?.startsWith("1") === true;
  const full = (isFirst ? firstThreshold : secondThreshold)(limits, reserve);
  const share = Math.max(FIRST.leastKeptTokens, Math.floor(full * FIRST.keptShare));
  const summaryTokens = usualSummaryTokens(model);
  return {
    thresholdTokens: setting(["auto"]) === false ? Infinity : full,
    idleTokens: Infinity,
    style: isFirst
      ? {
          request: "abridged",
          summaryTokens,
          recentTokens: billedTokensOf(kept ?? Math.min(KEPT_TOKENS, share), model),
          judgesByLastBill: true,
        }
      : {
          request: "cached",
          summaryTokens,
          recentTokens: billedTokensOf(kept ?? KEPT_TOKENS, model),
          keepsAbridged: true,
        },
  };
};
