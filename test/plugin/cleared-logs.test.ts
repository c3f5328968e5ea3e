// Claude Code can be told by a remote flag to clear old results, and a result may carry a log.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { coldSession, expectClean, said, sent } from "../support/autopilot.ts";
import { read, scratchHome } from "../support/lagan.ts";
import { last, proxied, running } from "../support/proxied.ts";
import { Builder, bulk } from "../support/transcript.ts";
import { scriptedHost } from "./host/index.ts";

const CLEARED = "[Old tool result content cleared]";
const logsIn = (text: string) => Array.from(text.matchAll(/\[lagan:(\w{12}) log /g), (match) => match[1]!);
const toldOf = (text: string) =>
  Array.from(text.matchAll(/\[lagan:(\w{12}) a log that was/g), (match) => match[1]!);

test("the plugin points to a cleared log once, and then makes only pointers, over resumes and a summary", async () => {
  const host = await scriptedHost();
  const { api, home } = host;
  const resume = await coldSession(host);
  let client = host.start({ resume });
  const workAndCut = async () => {
    api.script = host.work(12).map((step) => ({ ...step, thinking: undefined, text: "Said." }));
    await client.send("Work.");
    await client.send("/lagan trim");
    await client.send("And now?");
    return sent(last(api));
  };
  const logs = logsIn(await workAndCut());
  expect(logs).not.toEqual([]);
  await host.leave(client);
  host.sessions.get(resume)!.main.clearResults(({ content }) => logsIn(JSON.stringify(content)).length > 0);

  client = host.start({ resume });
  const after = await workAndCut();
  expect([toldOf(after), logsIn(after)]).toEqual([logs, []]);
  expect(said(client).filter((text) => text.includes("only pointers"))).toHaveLength(1);
  expect((await home.run(["recall", logs.at(-1)!])).stdout).toContain("said: Said.");
  await host.leave(client);
  client = host.start({ resume });
  expect(toldOf(await workAndCut())).toEqual(logs);
  expectClean(api);

  await client.send("/compact");
  await client.send("Go on.");
  await host.leave(client);
  client = host.start({ resume });
  const summarised = await workAndCut();
  expect([summarised.includes(CLEARED), summarised.includes("[lagan:"), logsIn(summarised)]).toEqual([
    false,
    true,
    [],
  ]);
});

test("a cleared result that carried no log changes nothing", async () => {
  const host = await scriptedHost();
  host.api.script = host.work(12);
  const client = host.start();
  await client.send("Work.");
  const { sessionId } = await client.end();
  host.sessions.get(sessionId)!.main.clearResults(({ content }) => JSON.stringify(content).includes("big2"));
  await client.send("/lagan trim");
  await client.send("And now?");
  expect(logsIn(sent(last(host.api)))).toHaveLength(1);
});

test("a trim says that a log was cleared, points to its stored copy, and folds nothing", async () => {
  const home = await scratchHome();
  const session = new Builder();
  session.user("Look.");
  for (let i = 0; i < 14; i++) session.bash(`./job ${i}`, bulk(`job ${i}`));
  session.say("Done.");
  const first = await home.json(["trim", home.save(session)]);
  const logs = logsIn(read(first.forkPath));
  const cleared = read(first.forkPath).replace(
    /"content":"[^\n]*\[lagan:\w+ end\]"/,
    `"content":"${CLEARED}"`,
  );
  writeFileSync(first.forkPath, cleared);

  const { forkId, forkPath, warnings, folded } = await home.json(["trim", first.forkId, "--level", "max"]);
  expect(warnings).toEqual([expect.stringContaining("only pointers")]);
  expect([toldOf(read(forkPath)), folded.calls]).toEqual([logs, 0]);
  expect((await home.json(["trim", forkId, "--level", "max"])).status).toBe("nothing-to-cut");
  await home.json(["delete", "--session", session.id, "--yes"]);
  expect((await home.run(["recall", logs[0]!])).stdout).toContain("./job 1");
});

test("behind the proxy a log stays when the client clears its carrier and the rounds that it stands for", async () => {
  const { api, agent, turn, pause } = await proxied(["--optimize"]);
  await turn([
    ...Array.from({ length: 20 }, (_, i) => ({ ...running(80), thinking: undefined, text: `Said ${i}.` })),
    { text: "Done." },
  ]);
  await pause();
  await turn([{ text: "Done." }]);
  const shape = () => [
    sent(last(api)).match(/\[lagan:\w+ log .*? end\]/g),
    sent(last(api)).match(/toolu_\w+/g),
  ];
  const before = shape();
  expect(before[0]).toHaveLength(1);
  for (const { content } of agent.messages.slice(0, 34))
    if (content[0].type === "tool_result") content[0].content = CLEARED;
  await turn([{ text: "Done." }]);
  expect(sent(last(api))).toContain(CLEARED);
  expect(shape()).toEqual(before);
  expectClean(api);
});
