// What outlasts one run of the client, so that another run can resume it.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { clientVersion } from "../../support/real-client/index.ts";
import type { SimulatedApi } from "../../support/simulated-api/index.ts";
import type { Home } from "../../support/lagan.ts";
import { History } from "./history.ts";

/** Sessions start in the past, so that their pauses do not carry them into the future. */
const AGE_MS = 86_400_000;

export class Session {
  readonly id = randomUUID();
  readonly transcriptPath: string;
  /** A plugin's tool stays listed when the session is resumed without the plugin. */
  readonly pluginTools = new Set<string>();
  /** The one clock of the client, its plugins and the API's cache. */
  readonly now: () => number;
  readonly #home: Home;
  readonly #histories = new Map<string | undefined, History>();

  constructor(home: Home, api: SimulatedApi) {
    const epoch = Date.now() - AGE_MS;
    this.now = () => epoch + api.clock.nowMs();
    this.transcriptPath = home.transcriptPath(this.id);
    this.#home = home;
  }

  get main() {
    return this.historyOf(undefined);
  }

  historyOf(agentId: string | undefined) {
    if (!this.#histories.has(agentId)) {
      const { projectDir, cwd } = this.#home;
      const file = agentId && join(projectDir, this.id, "subagents", `agent-${agentId}.jsonl`);
      const fields = {
        sessionId: this.id,
        cwd,
        version: clientVersion,
        isSidechain: Boolean(agentId),
        agentId,
      };
      const stamp = () => ({ ...fields, timestamp: new Date(this.now()).toISOString() });
      this.#histories.set(agentId, new History(file ?? this.transcriptPath, stamp));
    }
    return this.#histories.get(agentId)!;
  }
}
