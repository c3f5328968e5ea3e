import { ApiError } from "./errors.ts";

/** What a model does with thinking whose prefix has changed, when the request does not say. */
type Binding = "refused" | "by-account" | "unchecked";

export interface Model {
  /** Without a date suffix. */
  id: string;
  minCacheTokens: number;
  windowTokens: number;
  binding: Binding;
  /** From 4.7 on: more tokens for the same text, larger images, and no `thinking.type: "enabled"`. */
  modern: boolean;
  keepsEarlierThinking: boolean;
  alwaysThinks: boolean;
  takesSystemEntries: boolean;
  takesEffortEntries: boolean;
  takesPrefill: boolean;
  takesForcedTool: boolean;
}

const catalogue: Record<string, [minCacheTokens: number, windowTokens: number, binding: Binding]> = {
  "claude-fable-5-2": [512, 1_000_000, "refused"],
  "claude-fable-5-1": [512, 1_000_000, "by-account"],
  "claude-fable-5": [512, 1_000_000, "unchecked"],
  "claude-mythos-5-2": [512, 1_000_000, "refused"],
  "claude-mythos-5-1": [512, 1_000_000, "refused"],
  "claude-mythos-5": [512, 1_000_000, "unchecked"],
  "claude-opus-5-6": [512, 1_000_000, "refused"],
  "claude-opus-5-5": [512, 1_000_000, "by-account"],
  "claude-opus-5": [512, 1_000_000, "unchecked"],
  "claude-opus-4-8": [1024, 1_000_000, "unchecked"],
  "claude-opus-4-7": [2048, 1_000_000, "unchecked"],
  "claude-opus-4-6": [4096, 1_000_000, "unchecked"],
  "claude-opus-4-5": [4096, 200_000, "unchecked"],
  "claude-opus-4-1": [1024, 200_000, "unchecked"],
  "claude-opus-4": [1024, 200_000, "unchecked"],
  "claude-sonnet-5-6": [512, 1_000_000, "refused"],
  "claude-sonnet-5-5": [512, 1_000_000, "by-account"],
  "claude-sonnet-5": [1024, 1_000_000, "unchecked"],
  "claude-sonnet-4-6": [1024, 1_000_000, "unchecked"],
  "claude-sonnet-4-5": [1024, 200_000, "unchecked"],
  "claude-sonnet-4": [1024, 200_000, "unchecked"],
  "claude-haiku-5-5": [512, 1_000_000, "by-account"],
  "claude-haiku-4-5": [4096, 200_000, "unchecked"],
};

export function findModel(name: string): Model {
  const id = name.replace(/-(\d{8}|0)$/, "");
  const row = Object.hasOwn(catalogue, id) ? catalogue[id] : undefined;
  if (row === undefined) throw new ApiError(404, "not_found_error", `model: ${name}`);
  const [minCacheTokens, windowTokens, binding] = row;
  const [, family, major, minor = "0"] = id.split("-");
  const version = Number(`${major}.${minor}`);
  /** Whether the model is at least the first of its family to have a trait. Mythos goes with Fable. */
  const since = (opus: number, sonnet: number, haiku: number, fable: number) =>
    version >= (family === "opus" ? opus : family === "sonnet" ? sonnet : family === "haiku" ? haiku : fable);

  return {
    id,
    minCacheTokens,
    windowTokens,
    binding,
    modern: version >= 4.7,
    keepsEarlierThinking: since(4.5, 4.6, 5.5, 5),
    alwaysThinks: since(5.5, 5.5, Infinity, 5),
    takesSystemEntries: since(4.8, 5.5, 5.5, 5),
    takesEffortEntries: since(5, 5.5, 5.5, 5.1),
    takesPrefill: version < 4.6,
    takesForcedTool: !since(5.5, 5.5, Infinity, 5.1),
  };
}
