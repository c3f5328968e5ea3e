// A session's Trim tab: what a trim at each level would remove.
import type { VNode } from "preact";
import { percent } from "../../../base/figures.ts";
import type { Level } from "../../../core/cut/rules.ts";
import { grouped } from "../../../base/text.ts";
import type { SessionSummary } from "../../../clients/summary.ts";
import { verdictWords } from "../../../reports/words.ts";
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
  const { level, tokensBefore, tokensAfter, rules, droppedThinking, verdict, command } = outlook;
  const { tone, lead, rest } = verdictWords(verdict, session);
  const rows = [
    ...rules,
    ...(droppedThinking.count > 0 ? [{ rule: "thinking, not recallable", ...droppedThinking }] : []),
  ];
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
          <table>
            <tbody>
              {rows.map(({ rule, count, tokens }) => (
                <tr>
                  <td class="wide">
                    {rule} <span class="faint">× {grouped(count)}</span>
                  </td>
                  <td class="number">{grouped(tokens)}</td>
                </tr>
              ))}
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
