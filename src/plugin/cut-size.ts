// How the plugins and the proxy tell the user what a cut has freed.
import { percent, shortCount } from "../base/figures.ts";

/** Such as "about 31k of 48k tokens (65%) in a subagent". Redoing old cuts can make a window larger. */
export function describeCutSize(
  { tokensBefore, tokensAfter }: { readonly tokensBefore: number; readonly tokensAfter: number },
  agentId: string | undefined,
  redoesOldCuts: boolean,
): string {
  const whose = agentId === undefined ? "" : " in a subagent";
  const freed = tokensBefore - tokensAfter;
  return redoesOldCuts
    ? `from about ${shortCount(tokensBefore)} to ${shortCount(tokensAfter)} tokens${whose}, redoing the cuts of lagan 0.1`
    : `about ${shortCount(freed)} of ${shortCount(tokensBefore)} tokens (${percent(freed, tokensBefore)})${whose}`;
}
