// Keeps a reading that a running session was given, with what its transcript adds to it.
import { unlessFault } from "../base/errors.ts";
import { clientOf, USUAL_CLIENT } from "../clients/registry.ts";
import type { Reading } from "../core/billing/readings.ts";
import { keepReading } from "../store/journals/readings.ts";

/** The `folder` of the readings that this session is given. */
export const signInFolderOf = (file: string): string | undefined => clientOf(file).quota?.folderOf?.(file);

/** A refusal is small, and ends its turn. */
const REFUSAL_BYTES = 256 << 10;

export function keepSessionReading(home: string, reading: Reading, transcript: string | undefined): void {
  const { quota } = USUAL_CLIENT;
  if (!transcript || !quota) return keepReading(home, reading);
  // The status line is given the figures of its session's last reply, however old that is.
  const repliedAt = reading.source === "statusline" ? quota.repliedAt?.(transcript) : undefined;
  const askedAt = repliedAt === undefined ? reading.askedAt : Math.min(repliedAt, reading.at);
  keepReading(home, { ...reading, askedAt, folder: quota.folderOf?.(transcript) });
  const refusal = unlessFault(() => quota.readingsIn(transcript, REFUSAL_BYTES))?.at(-1);
  if (refusal) keepReading(home, refusal);
}
