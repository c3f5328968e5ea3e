import { dollars, percent, shortCount } from "../../base/figures.ts";
import type { RuleTally } from "../../core/replay/run.ts";
import { grouped, plural } from "../../base/text.ts";
import type { BenchResults, SessionResult } from "../../reports/bench/results.ts";
import {
  basisNote,
  forbiddenNote,
  outcomeWords,
  leftOutNote,
  requestCount,
  STRATEGY_KEY,
  STRATEGY_LABELS,
  tenths,
} from "../../reports/bench/words.ts";
import { shortId } from "../../reports/words.ts";
import { paint, paragraph, table, type Column } from "../terminal.ts";

const figures = (...titles: string[]): Column[] => titles.map((title) => ({ title, right: true }));

function policiesTable(results: BenchResults): string[] {
  const rows = results.policies.map(
    ({
      name,
      usd,
      savedPercent,
      meanContextTokens,
      dearerSessions,
      worstSavedPercent,
      forbiddenSessions,
    }) => {
      const compared =
        name === "billed"
          ? ["", "", ""]
          : [tenths(savedPercent), String(dearerSessions), tenths(worstSavedPercent)];
      const cells = [
        STRATEGY_LABELS[name] + (forbiddenSessions > 0 ? " *" : ""),
        dollars(usd),
        compared[0]!,
        shortCount(meanContextTokens),
        ...compared.slice(1),
      ];
      return name === "auto" ? cells.map((cell) => paint.bold(cell)) : cells;
    },
  );
  const forbidden = forbiddenNote(results);
  return [
    ...table(
      [{ title: "strategy", flexible: true }, ...figures("bill", "saved", "mean context", "dearer", "worst")],
      rows,
    ),
    paint.dim(paragraph(STRATEGY_KEY)),
    paint.dim(paragraph("Dearer counts sessions whose bill rises by over 2%; worst is the lowest saving.")),
    ...(forbidden ? [paint.dim(paragraph(forbidden))] : []),
  ];
}

function needsTable({ rules }: BenchResults): string[] {
  if (rules.length === 0) return [];
  const row = (name: string, some: BenchResults["rules"]): string[] => {
    const sum = (field: keyof RuleTally): number => some.reduce((total, rule) => total + rule[field], 0);
    const shares = (["soleTokens", "neededTokens", "involvedTokens"] as const).map((field) =>
      tenths((100 * sum(field)) / sum("tokens")),
    );
    return [name, grouped(sum("cuts")), shortCount(sum("tokens")), grouped(sum("neededCuts")), ...shares];
  };
  const rows = [...rules.map((rule) => row(rule.rule, [rule])), row("all", rules)];
  return [
    "",
    ...table(
      [
        { title: "what auto cut" },
        ...figures("cuts", "tokens", "recalls", "only copy", "fetched", "any copy"),
      ],
      rows,
    ),
    paint.dim(
      paragraph(
        "The last three are shares of cut tokens that were needed again: as the only copy, as the copy fetched back (which is charged), or as any copy.",
      ),
    ),
  ];
}

const requests = (count: number | null): string => (count === null ? "never" : grouped(count));

function oneTrim(session: SessionResult): string[] {
  const { tokensBefore, tokensAfter, penaltyUsd, breakEven, projections, profile } = session;
  const pays = breakEven === null ? "never breaks even" : `breaks even at request ${grouped(breakEven)}`;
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
  return table([{ title: "profile" }, {}, ...figures("min", "median", "mean", "max")], rows);
}

function leftOutLines(results: BenchResults): string[] {
  const note = leftOutNote(results);
  return note ? ["", paint.dim(paragraph(note))] : [];
}

export function benchView(results: BenchResults): string[] {
  const { sessions, policies } = results;
  const [only] = sessions.length === 1 ? sessions : [];
  const auto = policies.find(({ name }) => name === "auto");
  if (sessions.length === 0 || !auto) return ["No session to replay.", ...leftOutLines(results)];
  return [
    paragraph(
      `${paint.bold(outcomeWords(auto.savedPercent))} on ${only ? `session ${shortId(only.id)}` : plural(sessions.length, "session")} (${requestCount(results)}).`,
    ),
    paint.dim(paragraph(basisNote(results))),
    "",
    ...policiesTable(results),
    ...needsTable(results),
    "",
    paint.bold(`One trim at the end of ${only ? "the" : "each"} session, on a warm cache`),
    ...(only ? oneTrim(only) : profilesTable(results)),
    ...leftOutLines(results),
  ];
}
