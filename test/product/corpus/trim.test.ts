// Each real main session is trimmed at each level, and the fork is resumed in the real client with auto-compaction on.
// It must send every prompt and reply that the source sends, and its cuts must recall after the source is deleted. The
// sent size is the JSON length of a request's text, calls and results, without its thinking, pooled over sessions.
import { copyFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { PackReader } from "../../../src/store/content/packs.ts";
import { runClient } from "../../support/real-client/index.ts";
import { autopilot, idle, LONG_PAUSE_MS, reasonsIn } from "../../support/autopilot.ts";
import { read, scratchHome } from "../../support/lagan.ts";
import { pointerIds, recordsIn } from "../../support/transcript.ts";
import { scratchApi, sentBlocks, sentOfType } from "../../support/wire.ts";
import { asPercent, mainSessions } from "./corpus.ts";

const LEVELS = ["safe", "standard", "max"];
const sizes: { level: string; long: boolean; before: number; after: number }[] = [];
const totals = { forks: 0, cuts: 0 };

type Request = Parameters<typeof sentBlocks>[0];

type Cut = { id: string; folded: boolean };

const textsOf = (content: string | { text?: string }[]) =>
  typeof content === "string" ? [content] : content.flatMap(({ text }) => text ?? []);

const sentSize = (request: Request) =>
  ["text", "tool_use", "tool_result"]
    .flatMap((type) => sentOfType(request, type))
    .reduce((sum, block) => sum + JSON.stringify(block).length, 0);

/** What the client or lagan added opens with one of these. Whatever else a user's message holds was typed. */
const FROM_CLIENT =
  /^(?:<system-reminder>|<bash-stdout>|<local-command-stdout>|\[Orphaned tool result|\[lagan:)/;

const isFramed = (role: string, text: string) =>
  role === "system" || (role === "user" && FROM_CLIENT.test(text));

function typed(request: Request) {
  return sentBlocks(request).flatMap(({ role, block: { text } }) => {
    if (typeof text !== "string" || role === "assistant") return [];
    return isFramed(role, text) ? (text.match(/The user sent a new message.*\n.*/g) ?? []) : [text.trim()];
  });
}

const LOG = /(?:^|\n)\[lagan:(\w{12}) log \w{6}\][^]*\n\[lagan:\1 end\]/g;

/** The model's words that are not in the fork's request in their order, as replies or inside logs. */
function unsaid(source: Request, fork: Request) {
  const replies = sentBlocks(source).flatMap(({ role, block: { text } }) =>
    role === "assistant" && typeof text === "string" ? text.trim() : [],
  );
  const window = sentBlocks(fork)
    .flatMap(({ role, block }) => {
      if (role === "assistant") return typeof block.text === "string" ? block.text : [];
      return textsOf((block.content ?? []) as Parameters<typeof textsOf>[0]).flatMap(
        (text) => text.match(LOG) ?? [],
      );
    })
    .join("\n");
  let from = 0;
  return replies.filter((words) => {
    const at = window.indexOf(words, from);
    if (at >= 0) from = at + words.length;
    return at < 0;
  });
}

/** The lines that the client wrote itself, without the session's id, which is in some paths. */
const told = (request: Request, session: string) =>
  sentBlocks(request)
    .flatMap(({ role, block: { text } }) =>
      typeof text === "string" && (isFramed(role, text) || text.startsWith("<task-notification>"))
        ? text.replaceAll(session, "SESSION").split("\n")
        : [],
    )
    .filter((line) => !/^(?:(?:1\t)?\[lagan:|> |<\/?[a-z-]+>$)/.test(line));

/** What stood in the source wherever the fork has a pointer, found without lagan's reader. */
function* replaced(original: unknown, forked: unknown): Generator<[id: string, bytes: Buffer]> {
  const withoutLogs = (_: string, value: unknown) =>
    typeof value === "string" ? value.replace(LOG, "") : value;
  const ids = pointerIds(JSON.stringify(forked, withoutLogs));
  if (ids.length === 0 || original === undefined) return;
  const data = (original as { source?: { data?: string } }).source?.data;
  if (typeof original === "string") yield [ids[0]!, Buffer.from(original)];
  else if (data !== undefined) yield [ids[0]!, Buffer.from(data, "base64")];
  else
    for (const [key, value] of Object.entries(forked as object))
      yield* replaced(Reflect.get(original as object, key), value);
}

test.for(mainSessions)("$id resumes and recalls at every level", async ({ id, file, requests }) => {
  const home = await scratchHome();
  const api = await scratchApi();
  const source = home.transcriptPath(id);
  const resume = async (session: string, env = {}) => {
    const before = api.requests.length;
    const run = await runClient(home, api, {
      prompt: "Go on.",
      resume: session,
      model: "claude-opus-5-6",
      env,
    });
    expect([
      run.exitCode,
      api.requests.slice(before).map((request) => [request.class, request.status]),
    ]).toEqual([0, [["main", 200]]]);
    return api.requests[before]!;
  };
  copyFileSync(file, source);
  const untrimmed = await resume(id, { DISABLE_AUTO_COMPACT: "1" });
  copyFileSync(file, source);
  // With --out, even a session that has nothing to cut gets a fork to resume.
  const reports = await Promise.all(
    LEVELS.map((level) => home.json(["trim", id, "--level", level, "--out", home.projectDir])),
  );
  rmSync(source);
  const originals = new Map(
    recordsIn(read(file).replace(/\}(\{"(?:parentUuid|type)":)/g, "}\n$1")).map((record) => [
      record.uuid,
      record,
    ]),
  );

  for (const { level, forkId, forkPath, cuts } of reports) {
    const pairs = recordsIn(read(forkPath)).flatMap((record) => [
      ...replaced(originals.get(record.uuid), record),
    ]);
    const reader = new PackReader(home.store);
    expect.soft(pairs.map(([cut]) => cut)).toEqual(cuts.flatMap((cut: Cut) => (cut.folded ? [] : cut.id)));
    expect.soft(pairs.filter(([cut, bytes]) => !reader.recall(cut).bytes.equals(bytes))).toEqual([]);
    const recalled = new Set(cuts.map((cut: Cut) => reader.recall(cut.id).bytes.toString()));

    const trimmed = await resume(forkId);
    expect.soft(typed(trimmed)).toEqual(typed(untrimmed));
    expect.soft(unsaid(untrimmed, trimmed)).toEqual([]);
    const known = new Set(told(untrimmed, id));
    const news = told(trimmed, forkId).filter((line) => !known.has(line.replaceAll(id, "SESSION")));
    expect.soft(news, `what only the ${level} fork is told`).toEqual([]);
    const kept = new Set(sentOfType(trimmed, "tool_use").map((call) => call.id));
    const folded = new Set(
      sentOfType(untrimmed, "tool_use").flatMap((call) => (kept.has(call.id) ? [] : call.id)),
    );
    const parts = [...originals.values()].flatMap(({ message }) => message?.content ?? []);
    const lost = parts
      .filter((part) => folded.has(part.id ?? part.tool_use_id))
      .flatMap(({ input, content = "" }) => (input ? JSON.stringify(input) : textsOf(content)))
      .filter((text) => !recalled.has(text));
    expect.soft(lost.map((text) => text.slice(0, 200))).toEqual([]);
    sizes.push({ level, long: requests >= 50, before: sentSize(untrimmed), after: sentSize(trimmed) });
    totals.forks++;
    totals.cuts += cuts.length;
  }
});

const withAgents = mainSessions.filter(({ file }) => read(file).split('"isAsync":true').length > 10);

test.for(withAgents)("$id is told of no unfinished work after the plugin's cut", async ({ id, file }) => {
  const { home, api, pluginDir } = await autopilot();
  const resume = async (...args: string[]) => {
    await runClient(home, api, { prompt: "Go on.", resume: id, model: "claude-opus-5-6", args });
    return told(api.mainRequests.at(-1)!, id);
  };
  copyFileSync(file, home.transcriptPath(id));
  const known = new Set(await resume());
  idle(api, home.transcriptPath(id), LONG_PAUSE_MS);
  const lines = [...(await resume("--plugin-dir", pluginDir)), ...(await resume("--plugin-dir", pluginDir))];
  expect(reasonsIn(home)).toEqual(["cold"]);
  expect(lines.filter((line) => !known.has(line) && /agent|shell|task|background/i.test(line))).toEqual([]);
});

test("sent size falls by at least 67% at standard and 70% at max", () => {
  const fall = (level: string, onlyLong: boolean) => {
    const pooled = sizes.filter((size) => size.level === level && (size.long || !onlyLong));
    return (
      1 -
      pooled.reduce((sum, size) => sum + size.after, 0) / pooled.reduce((sum, size) => sum + size.before, 0)
    );
  };
  console.log(`${totals.forks} forks resumed, ${totals.cuts} cuts recalled`);
  for (const level of LEVELS)
    console.log(
      `${level}: ${asPercent(fall(level, true))} less sent with 50 or more requests, ${asPercent(fall(level, false))} over all`,
    );
  expect(totals.forks).toBeGreaterThan(200);
  expect(fall("standard", true)).toBeGreaterThanOrEqual(0.67);
  expect(fall("max", true)).toBeGreaterThanOrEqual(0.7);
});
