// Each long real session of Codex, pi and opencode is resumed in its real client as it is, and then as a fork.
// As for Claude Code, a long session is a main one with 50 or more requests, and the size is that of the words, calls
// and results that the client sends, without the system prompt, the tools and the reasoning.
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { modelTable } from "../../../src/index.ts";
import { openFile } from "../../../src/sessions/open.ts";
import { PackReader } from "../../../src/store/content/packs.ts";
import { stage, type Seen, type Stage } from "../../support/real-client/other-clients.ts";
import { read, scratchHome } from "../../support/lagan.ts";
import { linesOf, OTHER_CLIENTS } from "../../support/other-clients.ts";
import { recordsIn } from "../../support/transcript.ts";
import { asPercent, otherClients } from "./corpus.ts";

const LONG_REQUESTS = 50;

type Item = Record<string, any>;
type Client = (typeof OTHER_CLIENTS)[number];

async function longSessions(client: Client) {
  const home = await scratchHome();
  const { sessions } = await home.json(["sessions", "--limit", "1000", "--dir", join(otherClients, client)]);
  return (sessions as { id: string; path: string }[]).filter(
    ({ path }) => openFile(path, modelTable()).replay(() => true).timeline.length >= LONG_REQUESTS,
  );
}

function forTheMock(rollout: string) {
  const records: Item[] = recordsIn(rollout);
  const items = records.flatMap(({ type, payload }) => (type === "response_item" ? payload : []));
  const kept = records.filter(({ type, payload }) => {
    if (type === "session_meta") payload.model_provider = "mock";
    // On another model Codex would begin with a summary.
    if (type === "turn_context") Object.assign(payload, { model: "gpt-5.5", comp_hash: undefined });
    if (payload.type !== "reasoning") return true;
    // The mock refuses reasoning whose seal its owner took out, and that of a response which was broken off.
    payload.encrypted_content ||= "sealed";
    const next = items.slice(items.indexOf(payload)).find((item) => item.type !== "reasoning");
    return next?.role === "assistant" || next?.type.endsWith("_call");
  });
  return linesOf(kept);
}

/** Gives the client a copy that names a folder, a provider, a model and an agent which exist here. */
async function install(on: Stage, file: string) {
  const text = read(file);
  if (on.client === "opencode") {
    const { info, messages } = JSON.parse(text);
    for (const { info: message } of messages.filter((each: Item) => each.info.role === "user"))
      Object.assign(message, { agent: "build", model: { providerID: "openai", modelID: "gpt-5.5" } });
    const copy = JSON.stringify({
      info: { ...info, directory: on.home.cwd, model: undefined, agent: undefined },
      messages,
    });
    await on.succeed("opencode", "import", on.home.write(basename(file), copy));
    return;
  }
  const own = (on.client === "codex" ? forTheMock(text) : text).replace(
    /"cwd":"[^"]*"/,
    `"cwd":${JSON.stringify(on.home.cwd)}`,
  );
  const folder = {
    codex: ".codex/sessions/2026/01/01",
    pi: `.pi/agent/sessions/--${on.home.cwd.slice(1).replaceAll("/", "-")}--`,
  }[on.client];
  on.home.write(join(folder, basename(file)), own);
}

const textsOf = (content: string | Item[] = []): string[] =>
  typeof content === "string" ? [content] : content.flatMap(({ text }) => text ?? []);

/** pi and opencode send another model's reasoning as the assistant's text, which would flatter the fork. */
function itemsIn({ sent }: Seen, file: string): Item[] {
  const thoughts = new Set(
    Array.from(
      read(file).matchAll(/"(?:thinking"|type": ?"reasoning",[^{}]*?"text"): ?("(?:[^"\\]|\\.)*")/g),
      ([, json]) => JSON.parse(json!).trim(),
    ),
  );
  return (JSON.parse(sent) as Item[]).filter(
    ({ type, role, content }) =>
      !/^(?:reasoning|compaction|additional_tools)$/.test(type) &&
      !/^(?:system|developer)$/.test(role) &&
      !(role === "assistant" && textsOf(content).every((text) => thoughts.has(text.trim()))),
  );
}

const sizeOf = (items: Item[]) => JSON.stringify(items).length;
const saidBy = (who: string, items: Item[]) =>
  items.flatMap(({ role, content }) => (role === who ? textsOf(content) : []));

test.for(OTHER_CLIENTS)("forks of %s's long sessions resume, recall, and send far less", async (client) => {
  const sizes: { before: number; after: number }[] = [];
  for (const { id, path } of await longSessions(client)) {
    const on = await stage(client, "openai");
    on.home.write(".pi/agent/settings.json", JSON.stringify({ compaction: { enabled: false } }));
    await install(on, path);
    const { forkId, cuts } = await on.json("trim", id);
    await on.turn("Go on.", [], { resume: id });
    const whole = itemsIn(on.seen().at(-1)!, path);
    if (!forkId) {
      sizes.push({ before: sizeOf(whole), after: sizeOf(whole) });
      continue;
    }

    const store = new PackReader(on.home.store);
    const stored = cuts.map((cut: Item) => ({ id: cut.id, text: store.recall(cut.id).bytes.toString() }));
    const asked = stored.find(({ text }: Item) => /^[ -~\n]{300,4000}$/.test(text) && !text.startsWith("{"));
    await on.turn("Go on.", [on.shell(`lagan recall ${asked.id}`)], { resume: forkId });
    const [fork, answered] = on
      .seen()
      .slice(-2)
      .map((seen) => itemsIn(seen, path));
    expect
      .soft(
        on.seen().flatMap(({ error, isSummary }) => error ?? (isSummary ? "summary" : [])),
        id,
      )
      .toEqual([]);
    expect.soft(textsOf(answered!.at(-1)!.output).join(""), id).toContain(asked.text.trim());

    const outputs = fork!.flatMap(({ output }) => textsOf(output));
    const everything = [...saidBy("assistant", fork!), ...outputs].join("\n");
    expect
      .soft(
        saidBy("assistant", whole).filter((text) => !everything.includes(text.trim())),
        id,
      )
      .toEqual([]);
    const prompts = (items: Item[]) =>
      saidBy("user", items).filter((text) => !text.startsWith("<environment_context>"));
    expect.soft(prompts(fork!), id).toEqual(prompts(whole));
    const logs = outputs.filter((text) => /^\[lagan:\w+ log /m.test(text));
    expect
      .soft(
        logs.filter(
          (text) =>
            !/\[lagan:\w+ end\]$/.test(text) ||
            /…\d+ \w+ truncated…/.test(text.split(/^\[lagan:\w+ log /m)[1]!.replace(/^ .*| => .*/gm, "")),
        ),
        id,
      )
      .toEqual([]);
    sizes.push({ before: sizeOf(whole), after: sizeOf(fork!) });
  }
  const sum = (key: "before" | "after") => sizes.reduce((total, size) => total + size[key], 0);
  const fall = 1 - sum("after") / sum("before");
  const each = sizes.map(({ before, after }) => 1 - after / before).toSorted((a, b) => a - b);
  console.log(
    `${client}: ${sizes.length} forks send ${asPercent(fall)} less (${each.map(asPercent).join(", ")})`,
  );
  expect(sizes).not.toEqual([]);
  expect(fall).toBeGreaterThanOrEqual(0.65);
});
