import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { clientAvailable } from "../client/index.ts";
import { autopilot, bash, coldSession, expectClean, pointersIn, said, type Autopilot } from "../support/autopilot.ts";
import { read } from "../support/lagan.ts";
import { sentOfType } from "../support/wire.ts";

function changeSetup({ pluginDir }: Autopilot, change: object) {
  const file = join(pluginDir, "lagan.json");
  writeFileSync(file, JSON.stringify({ ...JSON.parse(read(file)), ...change }));
}

const helperOf = ({ pluginDir }: Autopilot) => JSON.parse(read(join(pluginDir, "lagan.json"))).helper as string;

const FAULTS: Record<string, [inject: (pilot: Autopilot) => void, cause: RegExp]> = {
  "a throw": [(pilot) => writeFileSync(helperOf(pilot), 'console.log("null")'), /lagan failed/],
  "a full disk": [
    (pilot) => {
      // A limit on file size fails a write just as a full disk does, and needs no root.
      const node = join(pilot.home.home, "cramped-node");
      writeFileSync(node, `#!/bin/sh\ntrap "" XFSZ\nulimit -f 2\nexec "${process.execPath}" "$@"\n`, { mode: 0o755 });
      changeSetup(pilot, { node });
    },
    /file size limit/,
  ],
  "a missing binary": [(pilot) => rmSync(helperOf(pilot)), /is missing/],
  "a time-out": [
    (pilot) => {
      writeFileSync(helperOf(pilot), "setTimeout(() => {}, 60_000)");
      changeSetup(pilot, { timeoutMs: 500 });
    },
    /still running|timed out|time-?out/i,
  ],
};

describe.skipIf(!clientAvailable || process.platform === "win32").for(Object.entries(FAULTS))("after %s", ([, [inject, cause]]) => {
  test("in lagan's own compaction, the session goes on uncut, with its variables restored, and the user is told once", async () => {
    const pilot = await autopilot();
    const resume = await coldSession(pilot);
    inject(pilot);
    pilot.api.script = [{ tools: [bash('echo "[$CLAUDE_AUTOCOMPACT_PCT_OVERRIDE][$CLAUDE_CODE_AUTO_COMPACT_WINDOW]"')] }];
    const client = pilot.start({ resume, env: { CLAUDE_AUTOCOMPACT_PCT_OVERRIDE: "90", CLAUDE_CODE_AUTO_COMPACT_WINDOW: undefined } });
    for (const prompt of ["I am back.", "More."]) expect((await client.send(prompt)).is_error).toBe(false);

    const last = pilot.api.mainRequests.at(-1)!;
    expectClean(pilot.api);
    expect(pointersIn(last)).toBe(0);
    expect(sentOfType(last, "tool_result").at(-1)?.content).toBe("[90][]");
    expect(said(client)).toEqual([expect.stringMatching(cause)]);
  });

  test("in the client's compaction, the summariser takes over", async () => {
    const pilot = await autopilot();
    const { api, large, small } = pilot;
    inject(pilot);
    api.script = [{ tools: [large(), large(), large(), large()] }, ...small(6, {}), { tools: [large(), large()] }];
    const client = pilot.start({ env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" } });
    expect((await client.send("Work.")).is_error).toBe(false);
    expect(api.requests.filter((request) => request.class === "compaction")).toHaveLength(1);
    expect(said(client)).toEqual([expect.stringMatching(cause)]);
  });
});
