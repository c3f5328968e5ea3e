// Warns the user of a limit that is running out. `$.ui.log` is not sent to the model, then or after a resume.
import { fromPlugin } from "../../core/billing/quota-sources.ts";
import { askAboutLimits } from "../helper-line.ts";
import { watchLimits } from "../limit-watch.ts";
import type { Host } from "./host.ts";
import { helperOf, type Settings } from "./settings.ts";

/** The hooks' twin of `mayHaveBudget` in store/home.ts, which needs Node. */
async function mayHaveBudget($: Host, home: string): Promise<boolean> {
  const config = `${home}/config.json`;
  return (await $.fs.exists(config)) && (await $.fs.read(config)).replaceAll("\0", "").includes("budget");
}

/** Call it after a reply, once its reading has been kept. It only sets timers. */
export async function warnInTime($: Host, { setup, unattended }: Settings): Promise<void> {
  if (unattended) return;
  const [sessionId, { rateLimits }] = await Promise.all([$.session.id(), $.session.usage()]);
  watchLimits(
    { sessionId, client: "claude-code", windows: fromPlugin(rateLimits), shownBy: "client" },
    {
      needsPolling: () => mayHaveBudget($, setup.home),
      ask: async (question) => askAboutLimits(await helperOf($, setup), question),
      tell: (text) => $.ui.log(text),
      after: (ms, run) => void $.clock.after(ms, run),
    },
  );
}
