import { dollars, percent, shortCount } from "../../base/figures.ts";
import { formatThousands, plural } from "../../base/text.ts";
import type { RuleTally } from "../../core/replay/account.ts";
import type { BenchResults, SessionResult } from "../../reports/bench/results.ts";
import {
  chooseBaseline,
  basisNote,
  forbiddenNote,
  keepWarmNote,
  MAIN_ROWS,
  orderedRows,
  OTHERS_KEY,
  spareRequestsNote,
  outcomeWords,
  leftOutNote,
  requestCount,
  STRATEGY_KEY,
  STRATEGY_LABELS,
  formatTenths,
} from "../../reports/bench/words.ts";
import { shortId } from "../../reports/words.ts";
import { flexible, footnote, paint, paragraph, right, table } from "../layout.ts";

function policiesTable(results: BenchResults, details: boolean): string[] {
  const shown = orderedRows(results).filter(({ name }) => details || MAIN_ROWS.includes(name));
  const baseline = chooseBaseline(results);
  const rows = shown.map((policy) => {
    const { name, savedVsClientPercent: vsClient } = policy;
    const cells = [
      STRATEGY_LABELS[name] + (policy.forbiddenSessions > 0 ? " *" : ""),
      dollars(policy.usd),
      name === "billed" ? "" : formatTenths(policy.savedPercent),
      name === "client" || vsClient === undefined ? "" : formatTenths(vsClient),
      String(policy.summaries ?? ""),
      name === baseline.row ? "" : String(baseline.against(policy).dearer),
    ];
    return name === "auto" ? cells.map((cell) => paint.bold(cell)) : cells;
  });
  const notes = [
    STRATEGY_KEY,
    keepWarmNote(results),
    details && OTHERS_KEY,
    `Saved is against the sessions as they ran. Dearer counts those that cost over 2% more, against ${baseline.words}.`,
    details
      ? forbiddenNote(results)
      : "--details adds other policies, other tools' methods, and what was cut.",
  ];
  return [
    ...table(
      [flexible("strategy"), ...["bill", "saved", "vs client", "summaries", "dearer"].map(right)],
      rows,
    ),
    ...notes.flatMap((note) => (note ? footnote(note) : [])),
  ];
}

function needsTable({ rules }: BenchResults): string[] {
  if (rules.length === 0) return [];
  const row = (name: string, some: BenchResults["rules"]): string[] => {
    const sum = (field: keyof RuleTally): number => some.reduce((total, rule) => total + rule[field], 0);
    const shares = (["soleTokens", "neededTokens", "involvedTokens"] as const).map((field) =>
      formatTenths((100 * sum(field)) / sum("tokens")),
    );
    return [
      name,
      formatThousands(sum("cuts")),
      shortCount(sum("tokens")),
      formatThousands(sum("neededCuts")),
      ...shares,
    ];
  };
  const rows = [...rules.map((rule) => row(rule.rule, [rule])), row("all", rules)];
  return [
    "",
    ...table(
      ["what auto cut", ...["cuts", "tokens", "recalls", "least", "charged", "most"].map(right)],
      rows,
    ),
    footnote(
      "The last three are the share of cut tokens that was needed again. Least counts only text found nowhere else, and most every copy of it. The replay charges for fetching one copy back.",
    ),
  ];
}

const requests = (count: number | null): string => (count === null ? "never" : formatThousands(count));

function oneTrim(session: SessionResult): string[] {
  const { tokensBefore, tokensAfter, penaltyUsd, breakEven, projections, profile } = session;
  const pays =
    breakEven === null ? "never breaks even" : `breaks even at request ${formatThousands(breakEven)}`;
  return [
    paragraph(
      `${shortCount(tokensBefore)} to ${shortCount(tokensAfter)} tokens (${percent(tokensBefore - tokensAfter, tokensBefore)} less), ${profile}; cache-miss penalty ${dollars(penaltyUsd)}; ${pays}.`,
    ),
    paragraph(
      `Saved after ${projections.map(({ requests: count, savedUsd }) => `${count} requests: ${dollars(savedUsd)}`).join(", ")}.`,
    ),
  ];
}

function profilesTable({ profiles }: BenchResults): string[] {
  const rows = profiles.flatMap(({ profile, sessions, never, reductionPercent, penaltyUsd, breakEven }) => {
    const cells = (spread: typeof breakEven, show: (value: number | null) => string): string[] =>
      [spread.min, spread.median, spread.mean, spread.max].map(show);
    return [
      [
        `${profile} (${sessions})`,
        "reduction",
        ...cells(reductionPercent, (value) => `${Math.round(value ?? 0)}%`),
      ],
      ["", "penalty", ...cells(penaltyUsd, (value) => dollars(value ?? 0))],
      ["", `break-even${never > 0 ? ` (${never} never)` : ""}`, ...cells(breakEven, requests)],
    ];
  });
  return table(["profile", "", ...["min", "median", "mean", "max"].map(right)], rows);
}

function leftOutLines(results: BenchResults): string[] {
  const note = leftOutNote(results);
  const advice = results.leftOut.unpriced > 0 ? " --model prices a session as another model." : "";
  return note ? ["", footnote(note + advice)] : [];
}

export function benchView(results: BenchResults, details: boolean): string[] {
  const { sessions, policies } = results;
  const [only] = sessions.length === 1 ? sessions : [];
  const auto = policies.find(({ name }) => name === "auto");
  if (sessions.length === 0 || !auto) return ["No session to replay.", ...leftOutLines(results)];
  return [
    paragraph(
      `${paint.bold(outcomeWords(auto))} on ${only ? `session ${shortId(only.id)}` : plural(sessions.length, "session")} (${requestCount(results)}). ${spareRequestsNote(auto) ?? ""}`.trim(),
    ),
    footnote(basisNote(results)),
    "",
    ...policiesTable(results, details),
    ...(details
      ? [
          ...needsTable(results),
          "",
          paint.bold(`One trim at the end of ${only ? "the" : "each"} session, on a warm cache`),
          ...(only ? oneTrim(only) : profilesTable(results)),
        ]
      : []),
    ...leftOutLines(results),
  ];
}
