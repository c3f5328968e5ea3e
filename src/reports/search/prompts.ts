// A session's prompts, with the numbers that `--at` takes.
import { headline } from "../../base/text.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { Tally } from "../../sessions/billing/spending.ts";
import { NO_PASSAGES, passagesOf } from "../../sessions/search/sources.ts";
import { sessionFile, type Report } from "../report.ts";

export interface PromptRow {
  readonly number: number;
  readonly at: string | null;
  readonly text: string;
  /** Billed, at the turn's last request. Null if none was billed to this session, as in the history that a fork took over. */
  readonly windowTokens: number | null;
  readonly requests: number;
  /** With its subagents. Null if it is unpriced. */
  readonly usd: number | null;
}

/** A typed command is kept as tags around its name and arguments. */
const plain = (text: string): string =>
  text.replace(/<command-message>[^<]*<\/command-message>|<\/?command-\w+>/g, "");

export const prompts: Report<
  { readonly file: string },
  { readonly sessionId: string; readonly prompts: readonly PromptRow[] }
> = {
  query: { file: sessionFile },
  stamp: ({ file }, sessions) => sessions.stamp(file),
  async run({ file }, sessions) {
    const { id, prompts: said } = passagesOf(file, NO_PASSAGES);
    const turns = said.map(() => ({ tally: new Tally(), windowTokens: null as number | null }));
    (await sessions.spending({}, file)).each((charge, prices) => {
      const turn = turns[said.findLastIndex(({ at }) => at <= charge.at)];
      turn?.tally.add(charge, prices);
      if (turn && charge.agent === "main") turn.windowTokens = promptTokens(charge.usage);
    });
    return {
      sessionId: id,
      prompts: said.map(({ at, text }, i) => {
        const [{ requests, usd }, { windowTokens }] = [turns[i]!.tally.totals, turns[i]!];
        return {
          number: i + 1,
          at: at > 0 ? new Date(at).toISOString() : null,
          text: headline(plain(text), 200),
          windowTokens,
          requests,
          usd,
        };
      }),
    };
  },
};
