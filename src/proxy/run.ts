// Runs a client behind relays that last as long as it does.
import fs from "node:fs";
import type { Launch, LaunchPlan } from "../clients/launcher.ts";
import { splitBaseUrl } from "../wire/base-url.ts";
import { startRelay, type Relay, type RelayOptions } from "./relay/relay.ts";

/** Each of the client's upstreams gets a relay on a free port. All are closed when `runClient` ends. */
export async function withRelays<T>(
  plan: LaunchPlan,
  options: Pick<RelayOptions, "tap" | "warn">,
  runClient: (launch: Launch) => Promise<T>,
): Promise<T> {
  const { declinesWebSockets, relayEnv } = plan;
  const relays: Relay[] = [];
  const baseUrls: string[] = [];
  let launch: Launch | undefined;
  Object.assign(process.env, relayEnv);
  try {
    for (const { upstream, ending } of plan.upstreams.map(splitBaseUrl)) {
      const relay = await startRelay({ ...options, port: 0, upstream, declinesWebSockets });
      relays.push(relay);
      baseUrls.push(relay.url + ending);
    }
    launch = plan.launch(baseUrls);
    return await runClient(launch);
  } finally {
    await Promise.all(relays.map((relay) => relay.close()));
    if (launch?.scratchFile) fs.rmSync(launch.scratchFile, { force: true });
  }
}
