// Each request's growth is predicted from the previous response's output count and the new content, and compared with
// its bill. The estimator's weights were fitted on these same sessions.
import { expect, test } from "vitest";
import { sumTokens } from "../../../src/core/conversation/conversation.ts";
import { promptTokens } from "../../../src/core/billing/usage.ts";
import { groupByStep, weighStep } from "../../../src/core/conversation/weights.ts";
import { contextReport, modelTable, readSession } from "../../../src/index.ts";
import { expectPartsToAddUp } from "../../support/lagan.ts";
import { asPercent, mainSessions, quantile } from "./corpus.ts";

test("the estimator predicts growth with a median error under 10% on steps over 1,000 tokens", () => {
  const models = modelTable();
  const errors = new Map<string, { model: string; error: number }>();
  for (const { file } of mainSessions) {
    const { conversation } = readSession(file);
    const steps = groupByStep(conversation);
    for (const [i, call] of conversation.calls.entries()) {
      const next = conversation.calls[i + 1];
      if (!call || !next) continue;
      const growth = promptTokens(next.passes[0]!) - promptTokens(call.passes[0]!);
      const model = models(call.model);
      // Forks repeat steps; each counts once.
      if (growth <= 1000) continue;
      const step = steps[i + 1]!;
      weighStep(step, call, model);
      errors.set(next.id, { model: model.id, error: Math.abs(sumTokens(step) / growth - 1) });
    }
  }
  const all = [...errors.values()];
  const summary = (model?: string) => {
    const some = all.filter((step) => !model || step.model === model).map(({ error }) => error);
    return `${model ?? "all models"}: ${some.length} steps, median error ${asPercent(quantile(some, 0.5))}, 90th percentile ${asPercent(quantile(some, 0.9))}`;
  };
  console.log([undefined, ...new Set(all.map(({ model }) => model))].map(summary).join("\n"));
  expect(all.length).toBeGreaterThan(2000);
  expect(
    quantile(
      all.map(({ error }) => error),
      0.5,
    ),
  ).toBeLessThan(0.1);
});

test("every session's context is billed, and adds up", () => {
  for (const { file } of mainSessions) {
    const report = contextReport(readSession(file), 0);
    expect(report.basis).toBe("billed");
    expectPartsToAddUp([...report.parts], report.totalTokens);
  }
});
