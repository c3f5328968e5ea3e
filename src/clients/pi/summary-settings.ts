// When pi summarises, from its window and its settings.json.
import path from "node:path";
import { asArray, asCount, asObject, valueAt } from "../../base/json.ts";
import type { Model } from "../../core/billing/models.ts";
import {
  toBilledTokens,
  readClientSettings,
  usualSummaryTokens,
  type MakeSummariser,
} from "../summarising.ts";
import { piHome, readPiSetting } from "./files.ts";

const RESERVE_TOKENS = 16_384;
const KEPT_TOKENS = 20_000;

/** From the user's models.json, else as pi lists OpenAI's models, else the model's own. */
function findWindowTokens({ id, windowTokens }: Model): number {
  const providers =
    asObject(valueAt(readClientSettings(path.join(piHome(), "models.json")), ["providers"])) ?? {};
  const entries = Object.values(providers).flatMap((provider) => [
    valueAt(provider, ["modelOverrides", id]),
    asArray(valueAt(provider, ["models"])).find((model) => valueAt(model, ["id"]) === id),
  ]);
  const chosen = entries.map((entry) => asCount(valueAt(entry, ["contextWindow"]))).find(Boolean);
  const listed = /^gpt-5(?:\.[1-3])?(?:-|$)|^gpt-5.*-(?:mini|nano)$/.test(id) ? 400_000 : 272_000;
  return chosen ?? windowTokens ?? (/^gpt-[5-9]/.test(id) ? listed : Infinity);
}

export const piSummariser: MakeSummariser = (model, { windowTokens, project }) => {
  const general = readPiSetting("compaction", project);
  const forModel = general.flatMap((layer) =>
    Object.entries(asObject(valueAt(layer, ["modelOverrides"])) ?? {}).flatMap(([name, values]) =>
      name.endsWith(`/${model.id}`) ? [values] : [],
    ),
  );
  const layers = [...forModel, ...general];
  const readTokens = (key: string): number | undefined =>
    layers.map((layer) => valueAt(layer, [key])).find((value) => typeof value === "number");
  const enabled = general.map((layer) => valueAt(layer, ["enabled"])).find((value) => value !== undefined);
  const threshold =
    (windowTokens ?? findWindowTokens(model)) - (readTokens("reserveTokens") ?? RESERVE_TOKENS);
  return {
    thresholdTokens: enabled === false ? Infinity : threshold,
    idleTokens: Infinity,
    style: {
      recentTokens: toBilledTokens(readTokens("keepRecentTokens") ?? KEPT_TOKENS, model),
      summaryTokens: usualSummaryTokens(model),
      request: "abridged",
    },
  };
};
