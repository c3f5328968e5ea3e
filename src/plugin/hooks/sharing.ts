// Has the helper start the refresher, which shares this machine's figures. No request waits for it.
import { MINUTE_MS } from "../../base/time.ts";
import type { Host } from "./host.ts";
import { askHelper, type Settings } from "./settings.ts";

let askedAt = 0;
let hasFolder = true;

/** Within a turn it asks once a minute. The end of a turn always does, since no request may follow. */
export function shareSoon($: Host, loading: Promise<Settings> | undefined, turnEnded: boolean): void {
  const ask = async ({ setup, shares, unattended }: Settings): Promise<void> => {
    if (!shares || !hasFolder || unattended || (!turnEnded && Date.now() - askedAt < MINUTE_MS)) return;
    askedAt = Date.now();
    hasFolder = await askHelper($, setup, "share", { turnEnded });
  };
  // The next report shares too, and says what is wrong.
  loading?.then(ask).catch(() => undefined);
}
