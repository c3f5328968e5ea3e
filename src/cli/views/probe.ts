import { dollars } from "../../base/figures.ts";
import { formatThousands, inert } from "../../base/text.ts";
import { effortSent, type ProbeReport } from "../../reports/experiments/probe.ts";
import { shortModel } from "../../reports/words.ts";
import { INCONCLUSIVE, type ProbeAnswer, type ProbeRequest } from "../../store/journals/probes.ts";
import { footnote, paint, paragraph, right, table } from "../layout.ts";

const QUESTIONS: Readonly<Record<ProbeAnswer["question"], string>> = {
  "mid-loop": "A switch inside a tool loop",
  "turn-start": "A switch at a turn's first step",
  prefix: "The prefix after a cut",
  binding: "Thinking binding",
  "mid-turn": "A cut inside a turn",
  "next-call": "The reply after a log",
  "cache-model": "The cache model",
  refresh: "A refresh of the cache",
};

const SUBJECTS = { effort: "effort", cut: "cuts", refresh: "a refresh" };
const GOOD = ["cache-safe", "kept", "accepted", "calls", "predicts", "reads"];
const NEUTRAL = [INCONCLUSIVE, "enforced", "not-enforced"];

function verdictColour(verdict: string): (text: string) => string {
  if (GOOD.includes(verdict)) return paint.green;
  return NEUTRAL.includes(verdict) ? paint.bold : paint.yellow;
}

/** A refused request shares its place with the one that was sent in its stead. */
const stepLabel = ({ turn, step, status }: ProbeRequest): string =>
  `${turn}.${step + 1}${status === 200 ? "" : ` (${status || "failed"})`}`;

function sideBySide({ probe, runs }: ProbeReport): string[] {
  const places = runs
    .flatMap(({ requests }) => requests)
    .toSorted((a, b) => a.turn - b.turn || a.step - b.step || b.status - a.status);
  const effort = probe === "effort";
  const layout = runs.flatMap(({ name }) => [
    ` ${name}`,
    right("read"),
    ...(effort ? [] : [right("model")]),
    right("write"),
  ]);
  const rows = [...new Set(places.map(stepLabel))].map((label) => [
    label,
    ...runs.flatMap(({ requests }) => {
      const request = requests.findLast((each) => stepLabel(each) === label);
      const figure = (tokens: number | undefined): string =>
        request?.status === 200 ? formatThousands(tokens ?? 0) : "";
      const level = request && `${inert(effortSent(request) ?? "none")}${request.change ? "*" : ""}`;
      return [
        ` ${(effort ? level : request?.change) ?? ""}`,
        figure(request?.cacheReadTokens),
        ...(effort ? [] : [figure(request?.predictedReadTokens)]),
        figure(request?.cacheWriteTokens),
      ];
    }),
  ]);
  const legend = effort
    ? "Each run shows the effort on the wire (* the hook asked for low) and billed cache tokens."
    : "Each run shows billed cache tokens, and the read that lagan's model predicted.";
  return [...table(["step", ...layout], rows), footnote(legend)];
}

export function probeView(report: ProbeReport): string[] {
  const { probe, client, model, verdicts, usd, ledger } = report;
  return [
    paint.bold(`Probe of ${SUBJECTS[probe]}: ${inert(shortModel(model))}, Claude Code ${inert(client)}`),
    "",
    ...sideBySide(report),
    ...verdicts.flatMap(({ question, verdict, reason }) => {
      const colour = verdictColour(verdict);
      return [
        "",
        `${QUESTIONS[question]}: ${colour(verdict.replace(/(?<!^cache)-/, " "))}`,
        `  ${paragraph(inert(reason), 2)}`,
      ];
    }),
    "",
    paragraph(`It used ${dollars(usd)} at API prices. Each request is in ${inert(ledger)}.`),
  ];
}
