// When opencode summarises, from the model's limits and its opencode.json. Its two versions differ.
import path from "node:path";
import { asCount, asObject, valueAt, type JsonPath } from "../../base/json.ts";
import type { Model } from "../../core/billing/models.ts";
import {
  toBilledTokens,
  readClientSettings,
  usualSummaryTokens,
  type ClientFacts,
  type MakeSummariser,
} from "../summarising.ts";
import { opencodeFolder } from "./program.ts";

const KEPT_TOKENS = 15_000;
/** The defaults of 1.x, and of 2.x. */
const FIRST = { replyTokens: 32_000, reserveTokens: 20_000, keptShare: 0.25, leastKeptTokens: 2000 };
const SECOND = { reserveShare: 0.15, leastReserveTokens: 16_000 };

interface ModelLimits {
  readonly context: number;
  readonly input: number | undefined;
  readonly output: number;
}

/** The project's configs and the user's, strongest first. */
export function readConfigs(project: string | undefined): unknown[] {
  const own = project ? [path.join(project, ".opencode"), project] : [];
  return [...own, opencodeFolder("CONFIG")].flatMap((folder) =>
    ["opencode.jsonc", "opencode.json"].map((name) => readClientSettings(path.join(folder, name))),
  );
}

/**
 * As opencode itself tells them, else from the user's config, else the list of models that opencode has fetched,
 * else the model's own window.
 */
function resolveLimits({ id, windowTokens }: Model, configs: readonly unknown[], told: unknown): ModelLimits {
  const findLimit = (providers: unknown): unknown => {
    const all = asObject(providers) ?? {};
    // Resellers list the same model, some with other limits.
    return [all.anthropic, all.openai, ...Object.values(all)]
      .map((provider) => valueAt(provider, ["models", id, "limit"]))
      .find(Boolean);
  };
  const limit =
    told ??
    configs
      .map((config) => findLimit(valueAt(config, ["provider"]) ?? valueAt(config, ["providers"])))
      .find(Boolean) ??
    findLimit(readClientSettings(path.join(opencodeFolder("CACHE"), "models.json")));
  const count = (key: string): number | undefined => asCount(valueAt(limit, [key])) || undefined;
  return {
    context: count("context") ?? windowTokens ?? Infinity,
    input: count("input"),
    output: Math.min(count("output") ?? Infinity, FIRST.replyTokens),
  };
}

function firstThreshold({ context, input, output }: ModelLimits, reserve: number | undefined): number {
  return input ? input - (reserve ?? Math.min(FIRST.reserveTokens, output)) : context - output;
}

function secondThreshold({ context, input = Infinity }: ModelLimits, reserve: number | undefined): number {
  const window = Math.min(context, input);
  if (reserve !== undefined) return window - reserve;
  const least = window >= 2 * SECOND.leastReserveTokens ? SECOND.leastReserveTokens : 0;
  return Math.min(Math.ceil(window * (1 - SECOND.reserveShare)), window - least);
}

/** A setting under `compaction`, from the strongest config that has it by any of its names. */
function findSetting(configs: readonly unknown[], ...names: JsonPath[]): unknown {
  return configs
    .flatMap((config) => names.map((name) => valueAt(config, ["compaction", ...name])))
    .find((value) => value !== undefined);
}

/** With `compaction.prune`, which is off by default, 1.x replaces old results by a placeholder after each turn. */
export const clearsResults = ({ project, version }: ClientFacts): boolean =>
  version === "1" && findSetting(readConfigs(project), ["prune"]) === true;

export const opencodeSummariser: MakeSummariser = (model, { project, version, limit }) => {
  const configs = readConfigs(project);
  const readTokens = (...names: JsonPath[]): number | undefined => {
    const value = findSetting(configs, ...names);
    return typeof value === "number" ? value : undefined;
  };
  const isFirst = version?.startsWith("1") === true;
  const limits = resolveLimits(model, configs, limit);
  const full = (isFirst ? firstThreshold : secondThreshold)(limits, readTokens(["buffer"], ["reserved"]));
  const share = Math.max(FIRST.leastKeptTokens, Math.floor(full * FIRST.keptShare));
  const usuallyKept = isFirst ? Math.min(KEPT_TOKENS, share) : KEPT_TOKENS;
  const kept = readTokens(["keep", "tokens"], ["preserve_recent_tokens"]) ?? usuallyKept;
  const sizes = { summaryTokens: usualSummaryTokens(model), recentTokens: toBilledTokens(kept, model) };
  return {
    thresholdTokens: findSetting(configs, ["auto"]) === false ? Infinity : full,
    idleTokens: Infinity,
    style: isFirst
      ? { request: "abridged", ...sizes, judgesByLastBill: true }
      : { request: "cached", ...sizes, keepsAbridged: true },
  };
};
