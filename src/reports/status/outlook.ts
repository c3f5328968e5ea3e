import { readSession } from "../../clients/claude-code/transcript/session.ts";
import { TTL_MS } from "../../core/billing/cache.ts";
import { cutOptions, NOMINAL_ADVICE, planCut } from "../../core/cut/cut.ts";
import { LaganError } from "../../base/errors.ts";
import { modelTable } from "../../core/billing/models.ts";
import { readConfig } from "../../store/config.ts";
import { writeWhole } from "../../system/drafts.ts";
import type { Outlook } from "../../cli/commands/statusline.ts";

interface Places {
  readonly transcript: string;
  readonly file: string;
  readonly home: string;
}

/** A status line has no room for errors: it leaves out what it cannot work out, and `doctor` says why. */
export async function refreshOutlook(
  { transcript, file, home }: Places,
  stamps: Pick<Outlook, "reportedTokens" | "configStamp">,
): Promise<Outlook | undefined> {
  let outlook: Outlook | undefined;
  try {
    const { models, level, keep, minSize } = await readConfig(home);
    const { conversation, window, ttl, lastCall } = readSession(transcript, modelTable(models));
    const { freedTokens } = planCut(
      conversation,
      cutOptions({ level, keep, minChars: minSize, reach: "plugin" }),
      NOMINAL_ADVICE,
    );
    const expiresAt = (lastCall?.at || 0) + TTL_MS[ttl];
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
