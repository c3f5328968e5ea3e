// The status line's slow path: reads the session, plans a cut, and stores the result for later redraws.
import { LaganError } from "../../base/errors.ts";
import { TTL_MS } from "../../core/billing/cache.ts";
import { modelTable } from "../../core/billing/models.ts";
import { cutOptions, NOMINAL_ADVICE, planCut } from "../../core/cut/cut.ts";
import { CUT_OPTIONS, cutChoicesOf, resolveOptions } from "../../core/options.ts";
import { openFile } from "../../sessions/open.ts";
import { readConfig } from "../../store/config.ts";
import { writeWhole } from "../../system/drafts.ts";
import type { Outlook, Stamps } from "./status.ts";

interface Places {
  readonly transcript: string;
  readonly file: string;
  readonly home: string;
}

/** A status line has no room for errors: it leaves out what it cannot work out, and `doctor` says why. */
export async function refreshOutlook(
  { transcript, file, home }: Places,
  stamps: Stamps,
): Promise<Outlook | undefined> {
  let outlook: Outlook | undefined;
  try {
    const config = await readConfig(home);
    const choices = cutChoicesOf(resolveOptions(CUT_OPTIONS, { variables: process.env, config }));
    const { conversation, window, summary } = openFile(transcript, modelTable(config.models)).window();
    const { ttl, lastUsedAt } = summary;
    const { freedTokens } = planCut(
      conversation,
      cutOptions({ ...choices, reach: "plugin" }),
      NOMINAL_ADVICE,
    );
    const expiresAt = (lastUsedAt ?? 0) + TTL_MS[ttl];
    outlook = {
      version: 1,
      ...stamps,
      tokens: window.totalTokens,
      freedTokens,
      model: conversation.model,
      ttl,
      expiresAt,
    };
    writeWhole(file, JSON.stringify(outlook));
  } catch (error) {
    if (!(error instanceof LaganError)) throw error;
  }
  return outlook;
}
