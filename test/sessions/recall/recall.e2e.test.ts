import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { clientAvailable, runClient } from "../../support/real-client/index.ts";
import { autopilot, coldSession, lastResult, ledgerOf, sent } from "../../support/autopilot.ts";
import { scratchHome } from "../../support/lagan.ts";
import { bulk } from "../../support/transcript.ts";
import { scratchApi } from "../../support/wire.ts";

test.skipIf(!clientAvailable)(
  "a copy that the real client read is told from the file by content",
  async () => {
    const home = await scratchHome();
    const texts = {
      "plain.txt": `${bulk("plain", 1100)}\n`,
      "windows.txt": `\ufeff${bulk("windows").replaceAll("\n", "\r\n")}\r\n\r\n`,
      "wide.txt": `\tindented é\n\n${"wide ".repeat(900)}\n${bulk("wide")}`,
    };
    const files = Object.entries(texts).map(([name, text]) => ({ file_path: join(home.cwd, name), text }));
    for (const { file_path, text } of files) writeFileSync(file_path, text);
    const reads = files.map(({ file_path }) => ({ tools: [{ name: "Read", input: { file_path } }] }));
    await runClient(home, await scratchApi({ script: reads }), { prompt: "Read them." });
    await home.json(["trim", "--level", "max"]);
    for (const { file_path, text } of files) {
      writeFileSync(file_path, text);
      expect(await home.run(["recall", file_path]), file_path).toMatchObject({ code: 0, stderr: "" });
      appendFileSync(file_path, "\nmore");
      expect((await home.run(["recall", file_path])).stderr, file_path).toContain("has changed on disk");
    }
  },
);

test.skipIf(!clientAvailable)(
  "the real client's fork recalls what the plugin cut from its parent",
  async () => {
    const pilot = await autopilot();
    const { home, api } = pilot;
    const resume = await coldSession(pilot);
    const parent = pilot.start({ resume });
    await parent.send("I am back.");
    await parent.end();
    expect(ledgerOf(home)).toMatchObject([{ sessionId: resume, project: home.cwd }]);

    const lines = ["big0 line 300 of", "big2 line 300 of"];
    for (const line of lines) expect(sent(api.mainRequests.at(-1))).not.toContain(line);
    api.script = [{ tools: [{ name: "mcp__lagan__recall", input: { pattern: "big. line 300 " } }] }];
    const fork = pilot.start({ resume, args: ["--fork-session"] });
    await fork.send("Look it up.");
    await fork.end();
    for (const line of lines) expect(lastResult(api)!.content).toContain(line);
    expect((await home.json(["delete", "--session", resume, "--yes"])).forks).toHaveLength(1);
  },
);
