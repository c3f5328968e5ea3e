// A session's Trim tab: what a trim at each level would remove.
import type { VNode } from "preact";
import { percent } from "../../../base/figures.ts";
import type { Level } from "../../../core/cut/rules.ts";
import { formatThousands } from "../../../base/text.ts";
import type { SessionSummary } from "../../../clients/summary.ts";
import { trimRows, verdictWords, type TrimRow } from "../../../reports/words.ts";
import type { Answers } from "../../../reports/index.ts";
import { Command } from "../parts/command.tsx";
import { Bar, Counted } from "../parts/figures.tsx";
import { Loaded } from "../parts/states.tsx";
import { Table, type Column } from "../parts/table.tsx";
import { useReport } from "../report.ts";

const CUTS: Readonly<Record<Level, string>> = {
  safe: "Only what a rule shows to be spent.",
  standard: "Old calls are folded into logs.",
  max: "Everything that can be recalled.",
};
const TONES = { good: "good", doubtful: "warn", plain: undefined };

const rowName = ({ name, count, note }: TrimRow): VNode => (
  <>
    <Counted name={name} count={count} /> <small>{note}</small>
  </>
);

const COLUMNS: Column<TrimRow>[] = [
  ["", "wide wraps", rowName],
  ["", "number", ({ tokens }) => formatThousands(tokens)],
];

function drawPreview(outlook: Answers["trims"]["levels"][number], session: SessionSummary): VNode {
  const { level, tokensBefore, tokensAfter, rules, verdict, command } = outlook;
  const { tone, lead, rest } = verdictWords(verdict, session);
  const freed = { name: "Freed", tokens: tokensBefore - tokensAfter };
  return (
    <section class="card trim" aria-label={level}>
      <h2>
        {level} <small>{CUTS[level]}</small>
      </h2>
      <strong>
        {rules.length > 0 ? `${percent(freed.tokens, tokensBefore)} smaller` : "Nothing to cut"}
      </strong>
      <Bar share={tokensAfter / tokensBefore} />
      <p class="faint">
        {formatThousands(tokensBefore)} → {formatThousands(tokensAfter)} tokens, estimated
      </p>
      {rules.length > 0 && (
        <>
          <Command text={command} />
          <p>
            <b class={TONES[tone]}>{lead}</b> {rest}
          </p>
          <Table
            label={`What ${level} frees`}
            rows={[...trimRows(outlook), freed]}
            columns={COLUMNS}
            isBold={(row) => row === freed}
          />
        </>
      )}
    </section>
  );
}

export function Trims({ id }: { id: string }): VNode {
  return (
    <Loaded report={useReport("trims", { id })} doing="Planning">
      {({ levels, session }) => (
        <>
          <div class="tiles">{levels.map((outlook) => drawPreview(outlook, session))}</div>
          <p class="faint">
            A trim writes a smaller fork, says how to resume it, and leaves this session as it is.
          </p>
        </>
      )}
    </Loaded>
  );
}
