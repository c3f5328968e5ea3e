import { dollars, percent } from "../../core/figures.ts";
import { grouped, inert, plural } from "../../core/text.ts";
import type { BranchReport } from "../../reports/branch.ts";
import type { SessionSummary } from "../../reports/summary.ts";
import type { TrimOutlook, TrimReport } from "../../reports/trim.ts";
import { paint, paragraph, table } from "../terminal.ts";
import { autopilotNote } from "./autopilot.ts";
import { sessionHeading, shortId, shortModel } from "./session.ts";

function verdictSentence({ verdict }: TrimOutlook, { model, cache }: SessionSummary): string {
  if (verdict.kind === "never") return "Never pays back: the session would be no cheaper.";
  if (verdict.kind === "unpriced") {
    return `The cache is warm, so the cut costs one rewrite. ${shortModel(model)} is unpriced: set its prices in config.json for a verdict.`;
  }
  const prices = `modelled at ${shortModel(model)} prices, ${cache.ttl} cache, before any recalls`;
  if (verdict.kind === "free") {
    const { savedNowUsd: first, savedPerRequestUsd: later } = verdict;
    const saves =
      first === null || later === null
        ? "The model is unpriced."
        : `It saves ${dollars(first)} on the next request and ${dollars(later)} on each one after (${prices}).`;
    return `${paint.green("Free, because the cache is cold.")} ${saves}`;
  }
  const each = `${dollars(verdict.savedPerRequestUsd)} less (${prices}).`;
  if (verdict.requests === 0)
    return `${paint.green("Pays back at once,")} though the cache is warm: each later request costs ${each}`;
  return `${paint.yellow(`Pays back in ${plural(verdict.requests, "request")}.`)} The cache is warm, so the next request costs ${dollars(verdict.extraNowUsd)} more and each one after ${each}`;
}

function sizeChange({
  tokensBefore,
  tokensAfter,
}: Pick<TrimOutlook, "tokensBefore" | "tokensAfter">): string {
  return `${grouped(tokensBefore)} → ${paint.bold(grouped(tokensAfter))} tokens, ${percent(tokensBefore - tokensAfter, tokensBefore)} smaller`;
}

function breakdown({ rules, droppedThinking }: TrimReport | BranchReport): string[] {
  const rows = rules.map(({ rule, count, tokens }) => [rule, grouped(count), grouped(tokens), ""]);
  if (droppedThinking.count > 0) {
    rows.push([
      "later thinking",
      grouped(droppedThinking.count),
      grouped(droppedThinking.tokens),
      paint.dim("dropped, not recallable"),
    ]);
  }
  return table(
    [{ title: "rule" }, { title: "cuts", right: true }, { title: "tokens", right: true }, {}],
    rows,
    "  ",
  );
}

function everyCut({ cuts }: TrimReport | BranchReport): string[] {
  return table(
    [{ title: "id" }, { title: "rule" }, { title: "tokens", right: true }, { title: "what", flexible: true }],
    cuts.map(({ id, rule, tokens, what }) => [id, rule, grouped(tokens), what]),
  );
}

const OUTCOME = {
  written: "Wrote a new session; the original is unchanged. Resume it with:",
  existed: "This very fork exists already. Resume it with:",
};

export function trimView(report: TrimReport, explain: boolean, now: number): string[] {
  const lines = [...sessionHeading(report.session, now), ""];
  if (report.cuts.length === 0) {
    const more = report.level === "max" ? "" : " A higher --level cuts more.";
    lines.push(
      paragraph(
        `Nothing to cut at level ${report.level}: it stays at ${grouped(report.tokensBefore)} tokens (estimated), so a trim never pays back.${more}`,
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
    lines.push(paragraph(verdictSentence(report, report.session)));
  }
  lines.push(
    ...autopilotNote(report.autopilot, "in this session", `lagan bench ${shortId(report.session.id)}`),
  );
  if (report.status === "dry-run") lines.push("", "Dry run: nothing was written.");
  if (report.status === "written" || report.status === "existed") {
    lines.push("", OUTCOME[report.status], `  ${paint.bold(inert(report.resumeCommand))}`);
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
      ? `${grouped(tokensAfter)} tokens on an unpriced model`
      : `about ${dollars(usd)}${all} (modelled, ${ttl} cache)`;
  return sharesCache
    ? `${whose} reads the source's cache while that is warm. After that its first cache write costs ${amount}.`
    : `${whose} pays its own first cache write: ${amount}.`;
}

export function branchView(report: BranchReport, explain: boolean): string[] {
  const { cuts, branches, dryRun, tokensAfter } = report;
  const size =
    cuts.length === 0
      ? [`${paint.bold(grouped(tokensAfter))} tokens, untrimmed (first request, estimated)`]
      : [
          ...(explain ? [...everyCut(report), ""] : []),
          paragraph(`${sizeChange(report)} (first request, estimated; level ${report.level})`),
          "",
          ...breakdown(report),
        ];
  const made = branches.flatMap(({ name, resumeCommand }) => [
    inert(name),
    `  ${paint.bold(inert(resumeCommand))}`,
  ]);
  return [
    paint.bold(`${plural(branches.length, "branch", "branches")} of ${inert(report.snapshot)}`),
    "",
    ...size,
    "",
    paragraph(firstRequest(report)),
    "",
    ...(dryRun ? ["Dry run: nothing was written."] : made),
  ];
}
