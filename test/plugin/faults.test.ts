// A helper that fails costs the session a cut, and nothing else. These tests start the helper as a process.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  bash,
  changeSetup,
  coldSession,
  expectClean,
  pointersIn,
  said,
  summariesIn,
} from "../support/autopilot.ts";
import { sentOfType } from "../support/wire.ts";
import { asProcess } from "./host/helper.ts";
import { scriptedHost, type ScriptedHost } from "./host/index.ts";

const useHelper = (host: ScriptedHost, code: string) =>
  changeSetup(host, { helper: host.home.write("helper.js", code) });

const FAULTS: Record<string, [inject: (host: ScriptedHost) => void, cause: RegExp]> = {
  "a throw": [(host) => useHelper(host, 'console.log("null")'), /null/],
  "a full disk": [
    (host) => {
      // A limit on file size fails a write just as a full disk does, and needs no root.
      const node = join(host.home.home, "cramped-node");
      writeFileSync(node, `#!/bin/sh\ntrap "" XFSZ\nulimit -f 2\nexec "${process.execPath}" "$@"\n`, {
        mode: 0o755,
      });
      changeSetup(host, { node });
    },
    /file size limit/,
  ],
  "a missing binary": [(host) => changeSetup(host, { helper: join(host.home.home, "gone.js") }), /gone\.js/],
  "a time-out": [
    (host) => {
      useHelper(host, "setTimeout(() => {}, 60_000)");
      changeSetup(host, { timeoutMs: 100 });
    },
    /timed out/,
  ],
};

describe.skipIf(process.platform === "win32").for(Object.entries(FAULTS))(
  "after %s",
  ([, [inject, cause]]) => {
    test("in lagan's own compaction, the session goes on uncut, with its variables restored, and the user is told once", async () => {
      const host = await scriptedHost();
      const resume = await coldSession(host);
      inject(host);
      host.api.script = [
        { tools: [bash('echo "[$CLAUDE_AUTOCOMPACT_PCT_OVERRIDE][$CLAUDE_CODE_AUTO_COMPACT_WINDOW]"')] },
      ];
      const client = host.start({
        resume,
        runProcess: asProcess(host.home.env),
        env: { CLAUDE_AUTOCOMPACT_PCT_OVERRIDE: "90", CLAUDE_CODE_AUTO_COMPACT_WINDOW: undefined },
      });
      for (const prompt of ["I am back.", "More."]) expect((await client.send(prompt)).result).toBe("Done.");

      const last = host.api.mainRequests.at(-1)!;
      expectClean(host.api);
      expect(pointersIn(last)).toBe(0);
      expect(sentOfType(last, "tool_result").at(-1)?.content).toBe("[90][]");
      expect(said(client)).toEqual([expect.stringMatching(cause)]);
    });

    test("in the client's compaction, the summariser takes over", async () => {
      const host = await scriptedHost();
      const { api, large, small } = host;
      inject(host);
      api.script = [
        { tools: [large(), large(), large(), large()] },
        ...small(6, {}),
        { tools: [large(), large()] },
      ];
      const client = host.start({
        runProcess: asProcess(host.home.env),
        env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" },
      });
      expect((await client.send("Work.")).result).toBe("Done.");
      expect(summariesIn(api)).toBe(1);
      expect(said(client)).toEqual([expect.stringMatching(cause)]);
    });
  },
);

test("a hung helper is waited for once, and briefly, until the user asks again", async () => {
  const host = await scriptedHost();
  const resume = await coldSession(host);
  const waits: number[] = [];
  host.api.script = [
    { tools: [host.large(), host.large(), host.large(), host.large()] },
    ...host.small(6, {}),
  ];
  const client = host.start({
    resume,
    env: { CLAUDE_CODE_AUTO_COMPACT_WINDOW: "100000" },
    runProcess: (_, { timeoutMs }) => (waits.push(timeoutMs), Promise.reject(new Error("timed out"))),
  });
  await client.send("I am back.");
  expect(summariesIn(host.api)).toBe(1);
  expect(waits).toEqual([5000]);
  await client.send("/lagan trim");
  expect(waits).toEqual([5000, 5000]);
});

test("after a helper that was slow at the start, /lagan trim cuts", async () => {
  const host = await scriptedHost();
  const resume = await coldSession(host);
  changeSetup(host, { kind: "installed" });
  host.home.write(".lagan/config.json", "{}");
  let calls = 0;
  const client = host.start({
    resume,
    runProcess: (...call) =>
      calls++ === 0 ? Promise.reject(new Error("timed out")) : asProcess(host.home.env)(...call),
  });
  await client.send("/lagan trim");
  expect(said(client)).toEqual([expect.stringContaining("timed out"), expect.stringMatching(/^Cut /)]);
});
