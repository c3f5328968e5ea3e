import { readSession } from "../claude-code/session.ts";
import { TTL_MS } from "../core/cache.ts";
import { cutOptions, NOMINAL_ADVICE, planCut } from "../core/cut.ts";
import { LaganError } from "../core/errors.ts";
import { modelTable } from "../core/models.ts";
import { readConfig } from "../store/config.ts";
import { writeWhole } from "../store/files.ts";
import type { Outlook } from "./statusline.ts";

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
