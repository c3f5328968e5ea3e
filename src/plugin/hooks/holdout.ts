// Whether the holdout leaves this session alone. It is asked when the session first reaches a cut.
import type { Host } from "./host.ts";
import { tellOnce } from "./messages.ts";
import { askHelper, type Settings } from "./settings.ts";

const answers = new Map<string, boolean>();

export async function isHeldOut($: Host, { holdout: share, setup }: Settings): Promise<boolean> {
  if (share === 0) return false;
  const sessionId = await $.session.id();
  if (!answers.has(sessionId)) {
    const { transcriptPath } = await $.session.info();
    answers.set(
      sessionId,
      await askHelper($, setup, "holdout", {
        at: new Date(Date.now()).toISOString(),
        sessionId,
        transcriptPath,
        share,
      }),
    );
  }
  if (answers.get(sessionId)) tellOnce($, "This session is in the holdout, so lagan leaves it alone.");
  return answers.get(sessionId)!;
}

/** False until the session has reached a cut. */
export async function isKnownHeldOut($: Host): Promise<boolean> {
  return answers.size > 0 && answers.get(await $.session.id()) === true;
}
