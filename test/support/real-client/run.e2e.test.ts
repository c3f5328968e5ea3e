import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startSimulatedApi, type SimulatedApi } from "../simulated-api/index.ts";
import { clientAvailable, createSandbox, runClient, startClient } from "./index.ts";

/** A project of three files, and a model that reads two at once, then the third. */
async function setUp() {
  const box = await createSandbox();
  const names = ["alpha", "beta", "gamma"];
  await Promise.all(names.map((name) => writeFile(join(box.cwd, `${name}.txt`), `contents of ${name}\n`)));
  const reads = names.map((name) => ({ name: "Read", input: { file_path: join(box.cwd, `${name}.txt`) } }));
  const api = await startSimulatedApi({
    script: [
      { thinking: "Two at once.", thinkingTokens: 500, tools: reads.slice(0, 2) },
      { thinking: "One more.", thinkingTokens: 500, tools: reads.slice(2) },
      { thinking: "Enough.", thinkingTokens: 500, text: "Read them all." },
    ],
  });
  onTestFinished(async () => {
    await box.dispose();
    await api.close();
  });
  return { box, api };
}

function sentBlocks(api: SimulatedApi, type: string) {
  const messages = api.mainRequests.at(-1)?.body.messages ?? [];
  return messages
    .flatMap(({ content }) => (typeof content === "string" ? [] : content))
    .filter((block) => block.type === type);
}

function expectEachToReadTheLast({ mainRequests }: SimulatedApi) {
  expect(mainRequests.map(({ error }) => error).filter(Boolean)).toEqual([]);
  const sizes = mainRequests.map(({ promptTokens }) => promptTokens);
  expect(mainRequests.map(({ usage }) => usage?.cache_read_input_tokens)).toEqual([0, ...sizes.slice(0, -1)]);
}

describe.skipIf(!clientAvailable)("the real client", () => {
  test.for(["claude-opus-5-6", "claude-sonnet-4-5"])(
    "completes a tool loop with signed thinking on %s",
    async (model) => {
      const { box, api } = await setUp();
      const run = await runClient(box, api, { prompt: "Read the files.", model });

      expect(run).toMatchObject({ exitCode: 0, result: { result: "Read them all." } });
      expect(api.mainRequests.map(({ body }) => body.model)).toEqual([model, model, model]);
      expect(sentBlocks(api, "thinking")).toHaveLength(2);
      expect(JSON.stringify(sentBlocks(api, "tool_result")).match(/contents of \w+/g)).toHaveLength(3);
      expectEachToReadTheLast(api);
      // The client prices the usage from a table of its own.
      expect(run.result.total_cost_usd).toBeCloseTo(api.billUsd(), 8);
      expect(await readFile(run.transcriptPath, "utf8")).toContain(api.mainRequests[2]?.id);
    },
  );

  test("resumes with its cache and its thinking", async () => {
    const { box, api } = await setUp();
    const { sessionId } = await runClient(box, api, { prompt: "Read the files." });
    const resumed = await runClient(box, api, { prompt: "Go on.", resume: sessionId });

    expect(resumed).toMatchObject({ exitCode: 0, sessionId });
    expect(sentBlocks(api, "thinking")).toHaveLength(3);
    expectEachToReadTheLast(api);
  });

  test("is refused after an earlier result is edited, and recovers by dropping all thinking", async () => {
    const { box, api } = await setUp();
    const { sessionId, transcriptPath } = await runClient(box, api, { prompt: "Read the files." });
    await writeFile(
      transcriptPath,
      (await readFile(transcriptPath, "utf8")).replaceAll("contents of alpha", "cut"),
    );
    const resumed = await runClient(box, api, { prompt: "Go on.", resume: sessionId });

    expect(api.mainRequests.slice(3)).toMatchObject([
      { status: 400, error: expect.stringContaining("The block is bound to a different conversation") },
      { status: 200 },
    ]);
    expect(sentBlocks(api, "thinking")).toEqual([]);
    expect(resumed.exitCode).toBe(0);
  });

  test("takes several turns in one process, and changes effort without losing the cache", async () => {
    const { box, api } = await setUp();
    const client = startClient(box, api);
    expect((await client.send("Read the files.")).result).toBe("Read them all.");
    await client.send("/effort low");
    expect((await client.send("Go on.")).result).toBe("Done.");
    expect(api.mainRequests.at(-1)?.body.output_config?.effort).toBe("low");
    expectEachToReadTheLast(api);

    api.clock.advance(5 * 60_000);
    await client.send("Back again.");
    expect(api.mainRequests.at(-1)?.usage?.cache_read_input_tokens).toBe(0);
    expect((await client.end()).exitCode).toBe(0);
  });

  test("that gives no result is an error with its own words", async () => {
    const { box, api } = await setUp();
    const args = ["--no-such-flag"];
    await expect(runClient(box, api, { prompt: "Hello.", args })).rejects.toThrow("--no-such-flag");
    await expect(startClient(box, api, { args }).send("Hello.")).rejects.toThrow("--no-such-flag");
  });
});
