import { expect, test } from "vitest";
import { eras } from "../../src/clients/claude-code/transcript/chain.ts";
import { conversationOn } from "../../src/clients/claude-code/transcript/session.ts";
import { readTranscript } from "../../src/clients/claude-code/transcript/transcript.ts";
import { isFromModel, type Block } from "../../src/core/conversation/conversation.ts";
import { asString, valueAt } from "../../src/base/json.ts";
import { shortenedText } from "../../src/core/cut/pointer.ts";
import { marksOf } from "../../src/core/replay/needs.ts";
import { MIN_TIDY_TOKENS, tidied } from "../../src/core/cut/shorten.ts";
import { measure } from "../../src/core/conversation/tokens.ts";
import { modelTable } from "../../src/index.ts";
import { carryingCosts } from "../../src/core/billing/carrying.ts";
import { pricesFor, usdOf, writeUsd } from "../../src/core/billing/pricing.ts";
import { promptTokens } from "../../src/core/billing/usage.ts";
import { mainSessions } from "./corpus.ts";

test("shortening results on arrival is a net gain", () => {
  const models = modelTable();
  const seen = new Set<string>();
  const sum = { billUsd: 0, savedUsd: 0, results: 0, needs: 0 };
  for (const { file } of mainSessions) {
    const texts = new Map<Block, string>();
    const transcript = readTranscript(file, ({ blocks }, record) =>
      blocks.forEach((block) => texts.set(block, asString(valueAt(record, block.path)) ?? "")),
    );
    for (const branch of eras(transcript)) {
      const { conversation } = conversationOn(branch, transcript, models);
      const bills = conversation.calls.flatMap((call, i) => {
        const usage = call && seen.size < seen.add(call.id).size && call.passes[0];
        const prices = usage && pricesFor(usage, models(call.model));
        if (!usage || !prices) return [];
        sum.billUsd += usdOf(usage, prices);
        const freshUsd = writeUsd(usage, prices) + (usage.input * prices.input) / 1e6;
        return {
          step: i + 1,
          readTokens: usage.read,
          readUsd: (usage.read * prices.read) / 1e6,
          freshTokens: promptTokens(usage) - usage.read,
          freshUsd,
        };
      });
      const costs = carryingCosts(conversation, 20_000, bills);
      const earlier = new Set<string>();
      for (const [i, block] of conversation.blocks.entries()) {
        const text = texts.get(block.origin ?? block)!;
        if (block.kind !== "result" || block.call?.name !== "Bash" || costs.blocks[i]!.usd === 0) continue;
        const short =
          earlier.has(text) && block.outcome !== "error" && block.units >= MIN_TIDY_TOKENS * 2
            ? ""
            : tidied(text);
        earlier.add(text);
        if (short === undefined) continue;
        // Anything that was used later and that the short form lacks would have to be recalled, and then nothing is saved.
        const kept = new Set(marksOf(short).identifiers);
        const lost = new Set(short === "" ? [] : marksOf(text).identifiers.filter((mark) => !kept.has(mark)));
        const need = conversation.blocks
          .slice(i)
          .some(
            (later) =>
              isFromModel(later) &&
              marksOf(texts.get(later.origin ?? later)!).identifiers.some((mark) => lost.has(mark)),
          );
        sum.results++;
        sum.needs += Number(need);
        sum.savedUsd += need
          ? -(bills.at(-1)?.readUsd ?? 0)
          : costs.blocks[i]!.usd * (1 - measure(shortenedText(short, "0")).units / block.units);
      }
    }
  }
  console.log(
    `${sum.results} results shortened, ${sum.needs} needed again; $${sum.savedUsd.toFixed(2)} of $${sum.billUsd.toFixed(0)} saved`,
  );
  expect(sum.savedUsd).toBeGreaterThan(0);
});
