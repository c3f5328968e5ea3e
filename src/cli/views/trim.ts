import { dollars, percent } from "../../base/figures.ts";
import { formatThousands, inert, plural } from "../../base/text.ts";
import type { SessionSummary } from "../../clients/summary.ts";
import type { BranchReport } from "../../reports/cuts/branch.ts";
import type { MoveReport } from "../../reports/cuts/move.ts";
import type { TrimOutlook, TrimReport } from "../../reports/cuts/trim.ts";
import { shortId, trimRows, verdictWords } from "../../reports/words.ts";
import { commandLine, flexible, paint, paragraph, right, table } from "../layout.ts";
import { autopilotNote } from "./notes.ts";
import { sessionHeading } from "./session.ts";

function verdictSentence({ verdict }: TrimOutlook, session: SessionSummary): string {
  const { tone, lead, rest } = verdictWords(verdict, session);
  return `${{ good: paint.green, doubtful: paint.yellow, plain: String }[tone](lead)} ${rest}`;
}

function sizeChange({
  tokensBefore,
  tokensAfter,
}: Pick<TrimOutlook, "tokensBefore" | "tokensAfter">): string {
  const change = `${percent(Math.abs(tokensBefore - tokensAfter), tokensBefore)} ${tokensAfter > tokensBefore ? "larger" : "smaller"}`;
  return `${formatThousands(tokensBefore)} → ${paint.bold(formatThousands(tokensAfter))} tokens, ${change}`;
}

function breakdown(report: TrimReport | BranchReport): string[] {
  const rows = trimRows(report).map(({ name, count, tokens, note }) => [
    name,
    count === undefined ? "" : formatThousands(count),
    formatThousands(tokens),
    note === undefined ? "" : paint.dim(note),
  ]);
  return table(["rule", right("cuts"), right("tokens"), ""], rows, "  ");
}

export function everyCut({ cuts }: TrimReport | BranchReport | MoveReport): string[] {
  return table(
    ["id", "rule", right("tokens"), flexible("what")],
    cuts.map(({ id, rule, tokens, what }) => [id, rule, formatThousands(tokens), what]),
  );
}

const REBUILT =
  "lagan 0.1 left this session in a shape that models imitate. What it cut is put back and cut again, which can leave more than before.";

const OUTCOME = {
  written: "Wrote a new session; the original is unchanged. Resume it with:",
  existed: "This very fork exists already. Resume it with:",
};

export function trimView(report: TrimReport, explain: boolean, now: number): string[] {
  const lines = [...sessionHeading(report.session, now), ""];
  if (report.rebuilt) lines.push(paragraph(REBUILT), "");
  if (report.rules.length === 0 && !report.rebuilt) {
    const more = report.level === "max" ? "" : " A higher --level cuts more.";
    lines.push(
      paragraph(
        `Nothing to cut at level ${report.level}: it stays at ${formatThousands(report.tokensBefore)} tokens (estimated), so a trim never pays back.${more}`,
      ),
    );
  } else {
    if (explain) lines.push(...everyCut(report), "");
    lines.push(
      paragraph(`${sizeChange(report)} (next request, estimated; level ${report.level})`),
      "",
      ...breakdown(report),
      "",
    );
    if (report.tokensAfter < report.tokensBefore)
      lines.push(paragraph(verdictSentence(report, report.session)));
  }
  lines.push(
    ...autopilotNote(report.autopilot, "in this session", `lagan bench ${shortId(report.session.id)}`),
  );
  if (report.status === "dry-run") lines.push("", "Dry run: nothing was written.");
  if (report.status === "written" || report.status === "existed") {
    lines.push("", OUTCOME[report.status], commandLine(report.resumeCommand));
  }
  return lines;
}

function firstRequest({ firstWriteUsd: usd, ttl, branches, sharesCache, tokensAfter }: BranchReport): string {
  const whose = branches.length > 1 ? "Each branch" : "The branch";
  const all =
    usd !== null && branches.length > 1
      ? `, or ${dollars(usd * branches.length)} for all ${branches.length}`
      : "";
  const amount =
    usd === null
      ? `${formatThousands(tokensAfter)} tokens on an unpriced model`
      : `about ${dollars(usd)}${all} (modelled, ${ttl} cache)`;
  return sharesCache
    ? `${whose} reads the source's cache while that is warm. After that its first cache write costs ${amount}.`
    : `${whose} pays its own first cache write: ${amount}.`;
}

export function branchLines({ branches, dryRun }: BranchReport | MoveReport): string[] {
  if (dryRun) return ["Dry run: nothing was written."];
  return branches.flatMap(({ name, resumeCommand }) => [inert(name), commandLine(resumeCommand)]);
}

export function branchView(report: BranchReport, explain: boolean): string[] {
  const { cuts, branches, tokensAfter } = report;
  const size =
    cuts.length === 0
      ? [`${paint.bold(formatThousands(tokensAfter))} tokens, untrimmed (first request, estimated)`]
      : [
          ...(explain ? [...everyCut(report), ""] : []),
          paragraph(`${sizeChange(report)} (first request, estimated; level ${report.level})`),
          "",
          ...breakdown(report),
        ];
  return [
    paint.bold(`${plural(branches.length, "branch", "branches")} of ${inert(report.snapshot)}`),
    "",
    ...size,
    "",
    paragraph(firstRequest(report)),
    "",
    ...branchLines(report),
  ];
}
