// The inputs of the reports that have a command. A report's query type, its command's flags, its route's parameters
// and its MCP tool are all made from these. They are apart from the reports so that `--help` loads no report's code.
import { PASSAGE_KINDS } from "../clients/passage-kinds.ts";
import { MISS_CAUSES, type MissCause } from "../core/billing/misses.ts";
import { RULE_NAMES } from "../core/cut/rules.ts";
import {
  commaList,
  COUNT,
  flag,
  oneOf,
  POSITIVE_COUNT,
  SHARE,
  SWITCH,
  TEXT,
  TEXTS,
  withDefault,
} from "../core/inputs.ts";
import { CUT_OPTIONS, optionInputs } from "../core/options.ts";
import { GROUPINGS, SESSION_ORDERS } from "./cost/groupings.ts";

/** Selects the requests that a report counts. */
export const SPENDING_FILTER = {
  since: flag("--since <date>", "from this date on: 2026-12-01, Dec 1, yesterday, 7d", TEXT),
  until: flag("--until <date>", "up to and including this date", TEXT),
  timezone: flag("--timezone <zone>", "for dates, such as Europe/Berlin or UTC (default: local)", TEXT),
  project: flag("--project <text>", 'only projects whose path has this ("." for this one)', TEXT),
};

const RULE_LIST = commaList(oneOf(RULE_NAMES));

/** What to cut, for `bench` and for the commands that write a fork. */
export const CUT_INPUTS = {
  ...optionInputs(CUT_OPTIONS),
  rule: flag("--rule <name>", "add a rule to the level's (repeatable)", RULE_LIST),
  noRule: flag("--no-rule <name>", "leave a rule out (repeatable)", RULE_LIST),
};

export const SESSIONS_INPUTS = {
  search: flag("[text]", "only those with these words in the title, project or id", TEXT),
  project: SPENDING_FILTER.project,
  model: flag("--model <text>", "only models whose id has this", TEXT),
  warm: flag("--warm", "only those whose cache is still warm", SWITCH),
  minTokens: flag("--min-tokens <n>", "only windows of at least this size", COUNT),
  sort: flag("--sort <key>", "the order (default: age)", oneOf(SESSION_ORDERS)),
  reverse: flag("--reverse", "reverse the order", SWITCH),
  limit: flag("--limit <n>", "show at most n (default: 20; all with --json)", POSITIVE_COUNT),
};

export const CONTEXT_INPUTS = {
  depth: flag("--depth <n>", "levels to show; 3 reaches files and commands (default: 2)", POSITIVE_COUNT),
  request: flag("--request <n>", "the nth request that the proxy recorded", POSITIVE_COUNT),
};

export const SEARCH_INPUTS = {
  /** Words that the shell gave as one argument are a phrase, unless nothing has that phrase. */
  words: flag("[words...]", "in any order and case; quotes make a phrase", withDefault(TEXTS, [])),
  ...SPENDING_FILTER,
  kind: flag("--kind <kind>", "only this kind of text", oneOf(PASSAGE_KINDS)),
  /** Any end of the file's path. */
  file: flag("--file <path>", "only sessions that read or changed this file", TEXT),
  limit: flag("--limit <n>", "show at most n (default: 10; 50 with --json or --pick)", POSITIVE_COUNT),
};

export const COST_INPUTS = {
  ...SPENDING_FILTER,
  by: flag("--by <what>", "the rows", withDefault(oneOf(GROUPINGS), "day")),
};

const CAUSES = Object.keys(MISS_CAUSES) as MissCause[];

export const AUDIT_INPUTS = {
  ...SPENDING_FILTER,
  cause: flag("--cause <cause>", "only the misses with this cause", oneOf(CAUSES)),
};

export const TREE_INPUTS = {
  /** It can also be the start of a session's id. */
  name: flag("[snapshot]", "a snapshot or branch, to see in detail", TEXT),
  tags: flag("-t, --tag <tag>", "only snapshots with this tag (repeatable)", commaList(TEXT)),
};

export const SAVINGS_INPUTS = optionInputs(["meter"]);

export const BENCH_INPUTS = {
  ...SPENDING_FILTER,
  ...CUT_INPUTS,
  ...optionInputs(["maxContext", "meter"]),
  model: flag("--model <id>", "price every request as this model", TEXT),
  cacheLifetime: flag(
    "--cache-lifetime <lifetime>",
    "replay in a client that caches for this long",
    oneOf(["5m", "1h"]),
  ),
  cacheHitRate: flag(
    "--cache-hit-rate <share>",
    "assume that only this share of cache reads hit, such as 0.9",
    SHARE,
  ),
};
