// A session's prompts, with the numbers that `--at` takes.
import { headline } from "../../base/text.ts";
import { isoTimeOrNull } from "../../base/time.ts";
import { promptTokens } from "../../core/billing/usage.ts";
import { ChargeTally } from "../../sessions/billing/spending.ts";
import { NO_PASSAGES, readFilePassages, promptTimesLeftBehind } from "../../sessions/search/sources.ts";
import { defineReport, SESSION_FILE } from "../report.ts";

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
const withoutCommandTags = (text: string): string =>
  text.replace(/<command-message>[^<]*<\/command-message>|<\/?command-\w+>/g, "");

interface PromptsReport {
  readonly sessionId: string;
  readonly prompts: readonly PromptRow[];
  /** Set if turns that the session went back on were billed, which are in no row. */
  readonly abandoned?: Pick<PromptRow, "requests" | "usd">;
}

export const prompts = defineReport({
  query: { file: SESSION_FILE },
  stamp: ({ file }, sessions) => sessions.stamp(file),
  async run({ file }, sessions): Promise<PromptsReport> {
    const { id, prompts: said } = readFilePassages(file, NO_PASSAGES);
    const turns = said.map(() => ({ tally: new ChargeTally(), windowTokens: null as number | null }));
    const left = promptTimesLeftBehind(file).filter((at) => !said.some((kept) => kept.at === at));
    const abandoned = new ChargeTally();
    (await sessions.spending({}, file)).each((charge, prices) => {
      const i = said.findLastIndex(({ at }) => at <= charge.at);
      if (left.some((at) => at > (said[i]?.at ?? 0) && at <= charge.at)) return abandoned.add(charge, prices);
      const turn = turns[i];
      turn?.tally.add(charge, prices);
      if (turn && charge.agent === "main") turn.windowTokens = promptTokens(charge.usage);
    });
    const lost = abandoned.totals;
    return {
      sessionId: id,
      ...(lost.requests > 0 && { abandoned: { requests: lost.requests, usd: lost.usd } }),
      prompts: said.map(({ at, text }, i) => {
        const { requests, usd } = turns[i]!.tally.totals;
        const { windowTokens } = turns[i]!;
        const shown = headline(withoutCommandTags(text), 200);
        return { number: i + 1, at: isoTimeOrNull(at), text: shown, windowTokens, requests, usd };
      }),
    };
  },
});
