// Forks, resumed in the real client against the simulated API.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { clientAvailable, runClient } from "../../../support/real-client/index.ts";
import { generatedSession } from "../../../support/generated.ts";
import { expectPartsToAddUp, partAt, read, scratchHome } from "../../../support/lagan.ts";
import { Builder, bulk, ordinary, recordsIn } from "../../../support/transcript.ts";
import { errorsOf, scratchApi, sentBlocks, sentOfType } from "../../../support/wire.ts";

/** Keeping less than the default also cuts the file in use, so both large results go. */
const TRIM = ["trim", "--keep", "4"];

/** A session that the real client records: signed thinking at every step, and two large results. */
async function recorded(model = "claude-opus-5-6") {
  const home = await scratchHome();
  for (const name of ["a", "b"]) writeFileSync(join(home.cwd, `${name}.txt`), bulk(name, 300));
  const think = { thinking: "Hm.", thinkingTokens: 400 };
  const bash = (command: string) => ({ name: "Bash", input: { command } });
  const api = await scratchApi({
    script: [
      { ...think, tools: [bash("echo warming up")] },
      {
        ...think,
        tools: [bash("cat a.txt"), { name: "Read", input: { file_path: join(home.cwd, "b.txt") } }],
      },
      ...[1, 2, 3, 4, 5].map((n) => ({ ...think, tools: [bash(`echo ${n}`)] })),
      { ...think, text: "Both files are read." },
    ],
  });
  const run = await runClient(home, api, { prompt: "Read both files.", model });
  return { home, api, run, before: api.requests.length };
}

describe.skipIf(!clientAvailable)("a session with signed thinking", () => {
  test.for(["claude-opus-5-6", "claude-sonnet-4-5"])(
    "has the context that %s was billed for",
    async (model) => {
      const { home, api } = await recorded(model);
      const report = await home.json(["context"]);
      expect(report).toMatchObject({ totalTokens: api.mainRequests.at(-1)?.promptTokens, warnings: [] });
      expectPartsToAddUp(report.parts, report.totalTokens);
      expect(partAt(report, "thinking")).toMatchObject({ tokens: 7 * 400, basis: "billed" });
      expect(partAt(report, "fixed prefix", "system prompt")?.tokens).toBeGreaterThan(1000);
      expect(partAt(report, "fixed prefix", "tool definitions", "Bash")?.tokens).toBeGreaterThan(100);
    },
  );

  test("resumes after a trim with its earlier thinking, at about the size and price that trim said", async () => {
    const { home, api, before } = await recorded();
    const { forkId, tokensAfter } = await home.json(TRIM);
    await runClient(home, api, { prompt: "Go on.", resume: forkId });
    const [request, ...others] = api.requests.slice(before);

    expect([request?.status, others]).toEqual([200, []]);
    expect(sentOfType(request!, "thinking")).toHaveLength(2);
    expect(Math.abs(request!.promptTokens! / tokensAfter - 1)).toBeLessThan(0.03);
    expect(request?.usage?.cache_read_input_tokens).toBeGreaterThan(10_000);
    expect(await home.json(["context", forkId])).toMatchObject({
      totalTokens: request?.promptTokens,
      basis: "billed",
    });
  });

  test("would be refused if the fork kept the later thinking", async () => {
    const { home, api, run, before } = await recorded();
    const { forkId, forkPath } = await home.json(TRIM);
    const cut = new Map(recordsIn(read(forkPath)).map((record) => [record.uuid, record]));
    const withThinking = recordsIn(read(run.transcriptPath))
      .filter(({ uuid }) => uuid)
      .map((record) => ({
        ...(cut.get(record.uuid) ?? record),
        parentUuid: record.parentUuid,
        sessionId: forkId,
      }));
    writeFileSync(forkPath, `${withThinking.map((record) => JSON.stringify(record)).join("\n")}\n`);
    await runClient(home, api, { prompt: "Go on.", resume: forkId });
    expect(errorsOf(api.requests.slice(before))).toEqual([
      expect.stringContaining("bound to a different conversation"),
    ]);
  });

  test("gives the original to a model that follows the first pointer's instruction", async () => {
    const { home, api, run, before } = await recorded();
    // A store in an odd place, which the model's shell knows nothing of.
    const { forkId } = await home.json(TRIM, { env: { LAGAN_HOME: join(home.home, "it's a store") } });
    const results = sentOfType(api.mainRequests.at(-1)!, "tool_result");
    const original = results.find((block) => JSON.stringify(block).includes("line 300"))?.content;
    rmSync(run.transcriptPath);
    api.script = (request, index) => {
      const pointer = sentOfType(request, "tool_result").find(
        ({ content }) => typeof content === "string" && content.startsWith("[lagan:"),
      );
      const command = /`(.+)`/.exec(pointer?.content as string)?.[1];
      return index === 0
        ? { thinking: "I need it.", tools: [{ name: "Bash", input: { command } }] }
        : { text: "Got it." };
    };
    await runClient(home, api, { prompt: "What was in the first file?", resume: forkId });

    expect(errorsOf(api.requests.slice(before))).toEqual([]);
    expect(sentOfType(api.mainRequests.at(-1)!, "tool_result").at(-1)?.content).toBe(original);
  });
});

test.skipIf(!clientAvailable)("a scheduled job survives a trim", async () => {
  const home = await scratchHome();
  const load = { tools: [{ name: "ToolSearch", input: { query: "select:CronCreate,CronList" } }] };
  const create = {
    name: "CronCreate",
    input: { cron: "0 3 1 1 *", prompt: `Check the deploy. ${"Then check again. ".repeat(30)}` },
  };
  const api = await scratchApi({
    script: [load, { tools: [create, { name: "Bash", input: { command: "seq 900" } }] }],
  });
  const allowedTools = ["Bash", "CronCreate", "CronList"];
  await runClient(home, api, { prompt: "Schedule it.", allowedTools });
  const { forkId } = await home.json(["trim", "--level", "max"]);
  api.script = [{ tools: [{ name: "CronList", input: {} }] }];
  await runClient(home, api, { prompt: "List the jobs.", resume: forkId, allowedTools });
  expect(sentOfType(api.mainRequests.at(-1)!, "tool_result").at(-1)?.content).toContain("Check the deploy.");
});

describe.skipIf(!clientAvailable)("a made-up session's fork", () => {
  test("does not compact on its source's stale usage", async () => {
    const home = await scratchHome();
    const api = await scratchApi();
    const session = ordinary();
    session.tokens = 990_000;
    home.save(session.age(2));
    const { forkId } = await home.json(["trim"]);
    await runClient(home, api, { prompt: "Go on.", resume: forkId });
    expect(api.requests.map((request) => request.class)).toEqual(["main"]);
    await runClient(home, api, { prompt: "Go on.", resume: session.id });
    expect(api.requests.map((request) => request.class)).toContain("compaction");
  });

  test.for(["claude-opus-5-6", "claude-sonnet-4-5"])(
    "sends pointers for injected context to %s",
    async (model) => {
      const home = await scratchHome();
      const api = await scratchApi();
      const session = new Builder();
      session.user("Go.");
      session.attach({ type: "edited_text_file", filename: "/a", snippet: bulk("stale") });
      const rendered = [{ content: `<system-reminder>\n${bulk("stale too")}\n</system-reminder>` }];
      session.attach(
        { type: "edited_text_file", filename: "/b", snippet: bulk("stale too") },
        { rendered, renderedRole: "system" },
      );
      session.say("Seen.");
      home.save(session.age());
      await runClient(home, api, { prompt: "Go on.", model, resume: (await home.json(["trim"])).forkId });
      const sent = JSON.stringify(api.mainRequests[0]?.body.messages);
      expect(sent.match(/\[lagan:\w+ file-change notice/g)).toHaveLength(2);
      expect(sent).not.toContain("stale");
    },
  );

  test("says to the model all that was said, however the session branched", async () => {
    const home = await scratchHome();
    const api = await scratchApi();
    for (const { session, said } of fc.sample(generatedSession, { seed: 4, numRuns: 8 })) {
      const { forkPath } = await home.json([
        "trim",
        home.save(session),
        "--level",
        "max",
        "--out",
        home.projectDir,
      ]);
      await runClient(home, api, { prompt: "Go on.", resume: forkPath });
      const texts = sentBlocks(api.mainRequests.at(-1)!).flatMap(({ block }) =>
        typeof block.text === "string" ? [block.text.trim()] : [],
      );
      expect(texts.filter((text) => /^(?:[AQS](?:dead)?t|Begin\.|The end\.)/.test(text))).toEqual(
        said.map((text) => text.trim()),
      );
    }
    expect(errorsOf(api.requests)).toEqual([]);
  });
});

test.skipIf(!clientAvailable).for([true, false])(
  "a fork keeps what the client does of a compaction's segment (it names its head: %s)",
  async (hasHead) => {
    const home = await scratchHome();
    const session = new Builder();
    session.user("MARK-summarised");
    session.say("Fine.");
    const headUuid = session.user("MARK-head");
    session.say("MARK-tail");
    const tailUuid = session.head;
    const anchorUuid = session.compact("MARK-summary");
    const boundary = session.records.find(({ subtype }) => subtype === "compact_boundary")!;
    const preservedSegment = { anchorUuid, tailUuid, ...(hasHead && { headUuid }) };
    boundary.compactMetadata = { trigger: "manual", preservedSegment };
    session.user("MARK-later");
    session.bash("cat a", bulk("a", 300));
    session.age();
    const { forkId } = await home.json([...TRIM, home.save(session)]);

    const api = await scratchApi({ script: [{ text: "Yes." }, { text: "Yes." }] });
    for (const resume of [session.id, forkId]) await runClient(home, api, { prompt: "Go on.", resume });
    const [source, fork] = api.mainRequests.map((request) =>
      JSON.stringify(sentBlocks(request)).match(/(?<=MARK-)\w+/g),
    );
    expect(source).toEqual(hasHead ? ["summary", "head", "tail", "later"] : ["summary", "later"]);
    expect(fork).toEqual(source);
  },
);
