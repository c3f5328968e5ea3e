import { expect, test } from "vitest";
import {
  expectTotalsOnce,
  IMPATIENT,
  scratchCollector,
  taking,
  tokensIn,
  total,
} from "../../support/collector.ts";
import { scratchHome } from "../../support/lagan.ts";
import { projects } from "./corpus.ts";

test("a collector gets the corpus's totals exactly, once, across an outage", async () => {
  const home = await scratchHome();
  const collector = await scratchCollector();
  const args = ["cost", "--dir", projects, "--otlp", collector.url];
  collector.answer = (response, ...rest) =>
    collector.posts.length > 7 ? collector.down() : taking(response, ...rest);
  for (const sentSpans of [3500, 0]) {
    const { code, stdout } = await home.run([...args, "--json"], { env: IMPATIENT });
    expect([code, JSON.parse(stdout).otlp.sentSpans]).toEqual([1, sentSpans]);
  }

  collector.answer = taking;
  await collector.up();
  await home.json(args);
  expect((await home.json(args)).otlp).toMatchObject({ sentSpans: 0, pendingSpans: 0 });

  const { spans } = collector;
  expect(tokensIn(spans)).toEqual({
    requests: 10_584,
    inputTokens: 400_342,
    outputTokens: 5_227_133,
    cacheWriteTokens: 38_127_244,
    cacheReadTokens: 1_850_751_297,
  });
  const { totals } = await home.json(["cost", "--dir", projects]);
  expectTotalsOnce(spans, totals);
  console.log(`${spans.length} spans: $${total(spans, "lagan.cost.usd")}, against $${totals.usd}`);

  const { rows } = await home.json(["cost", "--dir", projects, "--by", "cause"]);
  const causes = (rows as { key: string; usd: number }[]).filter(({ key }) => key.startsWith("rewrite:"));
  expect(causes.length).toBeGreaterThan(3);
  for (const { key, usd } of causes) {
    const own = spans.filter(({ attributes }) => `rewrite:${attributes["lagan.miss.cause"]}` === key);
    expect(total(own, "lagan.miss.usd"), key).toBeCloseTo(usd, 8);
  }
  const texts = spans.flatMap(({ attributes }) =>
    Object.values(attributes).filter((value) => typeof value === "string"),
  );
  expect([...new Set(texts)].filter((text) => !/^(?:[\w.:-]{1,64}|side call)$/.test(text))).toEqual([]);
});
