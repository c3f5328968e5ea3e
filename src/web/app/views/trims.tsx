// A session's Trim tab: what a trim at each level would remove.
import type { VNode } from "preact";
import { percent } from "../../../base/figures.ts";
import type { Level } from "../../../core/cut/rules.ts";
import { grouped } from "../../../base/text.ts";
import type { SessionSummary } from "../../../clients/summary.ts";
import { trimRows, verdictWords } from "../../../reports/words.ts";
import type { Answers } from "../../../reports/index.ts";
import { Command } from "../parts/command.tsx";
import { Bar } from "../parts/figures.tsx";
import { Loaded } from "../parts/states.tsx";
import { useReport } from "../report.ts";

const CUTS: Readonly<Record<Level, string>> = {
  safe: "Only what a rule shows to be spent.",
  standard: "Old calls are folded into logs.",
  max: "Everything that can be recalled.",
};
const TONES = { good: "good", doubtful: "warn", plain: undefined };

function Preview({
  outlook,
  session,
}: {
  outlook: Answers["trims"]["levels"][number];
  session: SessionSummary;
}): VNode {
  const { level, tokensBefore, tokensAfter, rules, verdict, command } = outlook;
  const { tone, lead, rest } = verdictWords(verdict, session);
  return (
    <section class="card trim" aria-label={level}>
      <h2>
        {level} <small>{CUTS[level]}</small>
      </h2>
      <strong>
        {rules.length > 0 ? `${percent(tokensBefore - tokensAfter, tokensBefore)} smaller` : "Nothing to cut"}
      </strong>
      <Bar share={tokensAfter / tokensBefore} />
      <p class="faint">
        {grouped(tokensBefore)} → {grouped(tokensAfter)} tokens, estimated
      </p>
      {rules.length > 0 && (
        <>
          <Command text={command} />
          <p>
            <b class={TONES[tone]}>{lead}</b> {rest}
          </p>
          <table aria-label={`What ${level} frees`}>
            <tbody>
              {trimRows(outlook).map(({ name, count, tokens, note }) => (
                <tr>
                  <td class="wide wraps">
                    {name} {count !== undefined && <span class="faint">× {grouped(count)}</span>}{" "}
                    <small>{note}</small>
                  </td>
                  <td class="number">{grouped(tokens)}</td>
                </tr>
              ))}
              <tr class="chosen">
                <td>Freed</td>
                <td class="number">{grouped(tokensBefore - tokensAfter)}</td>
              </tr>
            </tbody>
          </table>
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
          <div class="tiles">
            {levels.map((outlook) => (
              <Preview outlook={outlook} session={session} />
            ))}
          </div>
          <p class="faint">
            A trim writes a smaller fork, says how to resume it, and leaves this session as it is.
          </p>
        </>
      )}
    </Loaded>
  );
}
