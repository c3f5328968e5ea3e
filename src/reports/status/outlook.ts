// What a cut of a live session would free. The status line and `/lagan` both show this figure.
import { LaganError } from "../../base/errors.ts";
import { asObject } from "../../base/json.ts";
import { lifetimeMs } from "../../core/billing/cache.ts";
import { modelTable } from "../../core/billing/models.ts";
import { modelInUse } from "../../core/billing/pricing.ts";
import { cutOptions, NOMINAL_ADVICE, planCut, type CutOptions } from "../../core/cut/cut.ts";
import { CUT_OPTIONS, toCutChoices, resolveOptions } from "../../core/options.ts";
import type { OpenWindow } from "../../clients/client.ts";
import { findSummaryThreshold } from "../../sessions/threshold.ts";
import { openFile } from "../../sessions/open.ts";
import { readConfig } from "../../store/config.ts";
import { installedSetupFile } from "../../store/home.ts";
import { writeWhole } from "../../system/drafts.ts";
import { readJson, type CutForecast, type Outlook, type Stamps } from "./status.ts";

export function forecastCut(open: OpenWindow, options: CutOptions): CutForecast {
  const { conversation, window, summary } = open;
  return {
    tokens: window.totalTokens,
    prefixTokens: window.prefixTokens + window.unattributedTokens,
    // A first log, with its guide, can be longer than the few small calls that it folds.
    freedTokens: Math.max(0, planCut(conversation, options, NOMINAL_ADVICE).freedTokens),
    model: modelInUse(conversation),
    estimated: window.basis === "estimated",
    ttl: summary.ttl,
    expiresAt: (summary.lastUsedAt ?? 0) + lifetimeMs(conversation.model, summary.ttl),
  };
}

interface Places {
  readonly transcript: string;
  readonly file: string;
  readonly home: string;
}

/**
 * The status line's slow path, which stores its result for later redraws. A status line has no room for
 * errors: it leaves out what it cannot work out, and `doctor` says why.
 */
export async function refreshOutlook(
  { transcript, file, home }: Places,
  stamps: Stamps,
  windowTokens: number | undefined,
): Promise<Outlook | undefined> {
  let outlook: Outlook | undefined;
  try {
    // As in the plugin, what `install` remembered counts as config.
    const config = { ...(await readConfig(home)), ...asObject(readJson(installedSetupFile(home))?.options) };
    const choices = toCutChoices(resolveOptions(CUT_OPTIONS, { variables: process.env, config }));
    const options = cutOptions({ ...choices, reach: "plugin" });
    const open = openFile(transcript, modelTable(config.models)).window();
    const summaryAtTokens = findSummaryThreshold({ home, demo: false }, open, windowTokens);
    outlook = { version: 1, ...stamps, ...forecastCut(open, options), summaryAtTokens };
    writeWhole(file, JSON.stringify(outlook));
  } catch (error) {
    if (!(error instanceof LaganError)) throw error;
  }
  return outlook;
}
