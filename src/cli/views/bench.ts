import { dollars, percent, shortCount } from "../../core/figures.ts";
import type { StrategyName } from "../../core/replay/strategies.ts";
import { grouped, plural } from "../../core/text.ts";
import type { BenchResults, SessionResult } from "../../reports/bench-results.ts";
import { fit, paint, paragraph, table, type Column } from "../terminal.ts";
import { shortId } from "./session.ts";

const LABELS: Readonly<Record<StrategyName, string>> = {
  billed: "as it ran",
  cold: "cold",
  auto: "auto",
  "auto-mid-turn": "auto --mid-turn",
  "auto-proxy": "auto, cutting as a fork can",
  hindsight: "best in hindsight",
  "other-lifetime": "the other cache lifetime",
  "cmv-trim": "one CMV-style trim",
  "prune-old": "prune after 6 turns",
  "send-once": "winnow's send-once filter",
};

const tenths = (value: number): string => `${(Math.round(value * 10) / 10 || 0).toFixed(1)}%`;
const figures = (...titles: string[]): Column[] => titles.map((title) => ({ title, right: true }));

function policiesTable({ policies }: BenchResults): string[] {
  const rows = policies.map(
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
        LABELS[name] + (forbiddenSessions > 0 ? " *" : ""),
        dollars(usd),
        compared[0]!,
        shortCount(meanContextTokens),
        ...compared.slice(1),
      ];
      return name === "auto" ? cells.map((cell) => paint.bold(cell)) : cells;
    },
  );
  const forbidden = Math.max(0, ...policies.map(({ forbiddenSessions }) => forbiddenSessions));
  return [
    ...table(
      [{ title: "strategy", flexible: true }, ...figures("bill", "saved", "mean context", "dearer", "worst")],
      rows,
    ),
    paint.dim(paragraph("Dearer counts sessions whose bill rises by over 2%; worst is the lowest saving.")),
    ...(forbidden > 0
      ? [
          paint.dim(
            paragraph(
              `* Not possible in ${plural(forbidden, "session")}, whose model binds thinking to its history.`,
            ),
          ),
        ]
      : []),
  ];
}

function needsTable({ rules }: BenchResults): string[] {
  if (rules.length === 0) return [];
  const sum = (field: "cuts" | "tokens" | "neededCuts" | "neededTokens" | "soleTokens"): number =>
    rules.reduce((total, rule) => total + rule[field], 0);
  const all = {
    rule: "all",
    cuts: sum("cuts"),
    tokens: sum("tokens"),
    neededCuts: sum("neededCuts"),
    neededTokens: sum("neededTokens"),
    soleTokens: sum("soleTokens"),
  };
  const rows = [...rules, all].map(({ rule, cuts, tokens, neededCuts, neededTokens, soleTokens }) => [
    rule,
    grouped(cuts),
    shortCount(tokens),
    grouped(neededCuts),
    tenths((100 * neededTokens) / tokens),
    tenths((100 * soleTokens) / tokens),
  ]);
  return [
    "",
    ...table(
      [{ title: "what auto cut" }, ...figures("cuts", "tokens", "recalls", "tokens recalled", "only copy")],
      rows,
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

function leftOutNote({ leftOut }: BenchResults): string[] {
  const parts = [
    leftOut.subagentFiles > 0 && plural(leftOut.subagentFiles, "subagent file"),
    leftOut.short > 0 &&
      `${plural(leftOut.short, "session")} with no billed request, or under 10 messages or 5,000 tokens`,
    leftOut.copies > 0 && `${plural(leftOut.copies, "session")} with no request of its own`,
    leftOut.unpriced > 0 && `${plural(leftOut.unpriced, "session")} on an unpriced model`,
    leftOut.sharedRequests > 0 && `${plural(leftOut.sharedRequests, "request")} that a fork repeats`,
  ].filter(Boolean);
  return parts.length > 0 ? ["", paint.dim(paragraph(`Left out: ${parts.join("; ")}.`))] : [];
}

export function benchView(results: BenchResults): string[] {
  const { sessions, settings, policies } = results;
  const [only] = sessions.length === 1 ? sessions : [];
  const auto = policies.find(({ name }) => name === "auto");
  if (sessions.length === 0 || !auto) return ["No session to replay.", ...leftOutNote(results)];
  const assumed = [
    `level ${settings.level}`,
    settings.model === null ? "each session's own prices" : `priced as ${fit(settings.model, 40)}`,
    ...(settings.cacheHitRate < 1 ? [`${percent(settings.cacheHitRate, 1)} of cache reads hit`] : []),
  ];
  const count = plural(
    sessions.reduce((sum, session) => sum + session.requests, 0),
    "request",
  );
  const verb =
    auto.savedPercent < 0 ? `cost ${tenths(-auto.savedPercent)} more` : `saved ${tenths(auto.savedPercent)}`;
  return [
    paragraph(
      `${paint.bold(`The plugin would have ${verb}`)} on ${only ? `session ${shortId(only.id)}` : plural(sessions.length, "session")} (${count}).`,
    ),
    paint.dim(paragraph(`Modelled, not billed; net of cache writes and recalls; ${assumed.join("; ")}.`)),
    "",
    ...policiesTable(results),
    ...needsTable(results),
    "",
    paint.bold(`One trim at the end of ${only ? "the" : "each"} session, on a warm cache`),
    ...(only ? oneTrim(only) : profilesTable(results)),
    ...leftOutNote(results),
  ];
}
