import { expect, test } from "vitest";
import { cacheState, modelTable, verdictOf } from "../../../src/index.ts";

const models = modelTable();

test.for([
  ["claude-opus-5", "claude-opus-5", 0.5],
  ["claude-opus-5-6", "claude-opus-5-6", 0.2],
  ["claude-opus-4-6[1m]", "claude-opus-4-6", 0.5],
  ["claude-sonnet-4-20250514", "claude-sonnet-4", 0.3],
  ["claude-haiku-4-5@20251001", "claude-haiku-4-5", 0.1],
  ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5", 0.3],
  ["anthropic.claude-opus-4-6-v1", "claude-opus-4-6", 0.5],
  [
    "arn:aws:bedrock:eu-west-1:1:inference-profile/global.anthropic.claude-fable-5-2",
    "claude-fable-5-2",
    0.2,
  ],
  ["claude-opus-5-7", "claude-opus-5-7", undefined],
  ["claude-opus-5-6-turbo", "claude-opus-5-6-turbo", undefined],
  ["constructor", "constructor", undefined],
] as const)("%s is %s", ([spelling, id, read]) => {
  expect([models(spelling).id, models(spelling).prices?.read]).toEqual([id, read]);
});

test("the cache is warm for exactly its lifetime", () => {
  expect(cacheState(0, "5m", 299_999)).toEqual({ warm: true, ttl: "5m", remainingMs: 1 });
  expect(cacheState(0, "5m", 300_000).warm).toBe(false);
  expect(cacheState(NaN, "1h", 0).warm).toBe(false);
});

test.for([
  ["claude-opus-5", "5m", 11],
  ["claude-opus-5", "1h", 18],
  ["claude-opus-5-6", "5m", 23],
  ["claude-opus-5-6", "1h", 38],
  ["claude-fable-5-2", "1h", 78],
] as const)("cutting half on %s with a warm %s cache pays back in %i requests", ([id, ttl, requests]) => {
  const half = {
    tokensBefore: 220_000,
    tokensAfter: 120_000,
    cachedTokens: 220_000,
    survivingTokens: 20_000,
  };
  expect(verdictOf(half, models(id), cacheState(0, ttl, 1))).toMatchObject({ kind: "pays-back", requests });
  expect(verdictOf(half, models(id), cacheState(0, ttl, 1e9)).kind).toBe("free");
  expect(verdictOf({ ...half, tokensAfter: 220_000 }, models(id), cacheState(0, ttl, 1)).kind).toBe("never");
});
