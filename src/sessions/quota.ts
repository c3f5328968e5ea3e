// Keeps a reading that a running session was given, with what its transcript adds to it.
import { unlessFault } from "../base/errors.ts";
import { identifyClient, USUAL_CLIENT } from "../clients/registry.ts";
import { groupByAccount } from "../core/billing/accounts.ts";
import { scopeTitle, type WindowUse } from "../core/billing/quota.ts";
import { latestWindows, type Reading } from "../core/billing/readings.ts";
import { keepReading, latestReadings } from "../store/journals/readings.ts";

/** The `folder` of the readings that this session is given. */
export const signInFolder = (file: string): string | undefined =>
  identifyClient(file).quota?.signInFolder?.(file);

/** A refusal for a used-up limit is small and ends its turn, so this much of the transcript's end has it. */
const REFUSAL_BYTES = 256 << 10;

/** Returns the limits on single models that are known of its account, which the session itself is not told. */
export function keepSessionReading(
  home: string,
  given: Reading,
  transcript: string | undefined,
): WindowUse[] {
  const quota = transcript ? USUAL_CLIENT.quota : undefined;
  // The status line is given the figures of its session's last reply, however old that is.
  const repliedAt = given.source === "statusline" ? quota?.repliedAt?.(transcript!) : undefined;
  const askedAt = repliedAt === undefined ? given.askedAt : Math.min(repliedAt, given.at);
  const reading = { ...given, askedAt, folder: quota?.signInFolder?.(transcript!) };
  keepReading(home, reading);
  const refusal = unlessFault(() => quota?.readReadings(transcript!, REFUSAL_BYTES))?.at(-1);
  // The plugin waits for this before it cuts, so a file that cannot be used must not stop it.
  if (refusal) unlessFault(() => keepReading(home, refusal));
  const account = groupByAccount([...(unlessFault(() => latestReadings(home)) ?? []), reading]).find(
    ({ readings }) => readings.includes(reading),
  );
  return latestWindows(account!.readings)
    .filter((window) => scopeTitle(window) !== undefined)
    .map(({ name, resetsAt, points }) => ({ name, usedPercent: points.at(-1)!.usedPercent, resetsAt }));
}
