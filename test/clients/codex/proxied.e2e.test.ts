// The real Codex behind the proxy, against a mock that bills and refuses as OpenAI does.
//
// With a full window lagan saves more on `gpt-5.5` than in code mode, because there Codex's request for a summary has
// no tools, and so misses the cache.
import { appendFileSync, existsSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { logIn } from "../../product/conformance/logs.ts";
import { read } from "../../support/lagan.ts";
import { MADE_UP } from "../../support/other-clients.ts";
import type { MockReply } from "../../support/responses-mock.ts";
import { bulk, png } from "../../support/transcript.ts";
import { available, stage, type Seen, type Stage } from "../../support/real-client/other-clients.ts";

const CODE_MODE = "gpt-6.3-astra";
const PLAIN = "gpt-5.5";
const FULL_TOKENS = 42_000;
/** What Codex saves when the user trusts each hook. If the guard's changes, every user has to review it again. */
const TRUSTED = {
  own: "abcf70b8c3cad19119e94413cece4ae17a6ac70a22d313f01449b4cbd1fed650",
  guard: "86e7090603fd953e3807d7d43a8794d5ebbd6c7c33854d62c245b443f0bc5c2f",
};
const via = ["lagan", "run"];

const sizeOf = ({ usage }: Seen) => usage!.input + usage!.read;
const billOf = (on: Stage) => on.seen().reduce((sum, { usd }) => sum + usd, 0);
const summariesIn = (on: Stage) => on.seen().filter(({ isSummary }) => isSummary);
const errorsIn = (on: Stage) => on.seen().flatMap(({ error }) => error ?? []);
const sessionOf = async (on: Stage): Promise<string> => (await on.json("sessions")).sessions[0].id;
const itemsIn = ({ sent }: Seen): Record<string, any>[] => JSON.parse(sent);
const lastOutput = (request: Seen) => JSON.stringify(itemsIn(request).at(-1)!.output);

const recall = (model: string, input: object): MockReply => ({
  tools: [
    model === PLAIN
      ? { name: "recall", namespace: "mcp__lagan", input }
      : {
          name: "exec",
          input: `text((await tools.mcp__lagan__recall(${JSON.stringify(input)})).content[0].text)`,
        },
  ],
});

/** Throws for a log that has lost its end. */
const logsIn = (request: Seen) =>
  itemsIn(request).flatMap(({ output = [] }) =>
    [output].flat().flatMap((part) => logIn(part.text ?? part, "") ?? []),
  );

describe.runIf(available)("Codex", { timeout: 200_000 }, () => {
  test.for([CODE_MODE, PLAIN])("on %s fills its window twice with no summary, for less", async (model) => {
    const words = Array.from({ length: 22 }, (_, i) => `Finding ${i}.`);
    // Which rounds stay to carry a log can differ from run to run, so the first call that has a line is recalled.
    let recalled = "";
    function recallLine(sent: string) {
      const [, id, file] = /\\n([0-9a-f]{8}) \w+ cat (big\d+)/.exec(sent) ?? [];
      recalled = `${file} line 200 `;
      return recall(model, { id });
    }
    async function play(through: string[]) {
      const on = await stage("codex", "openai", model);
      on.summariseAt(FULL_TOKENS);
      const steps = on.reads(words.length, 400).map((step, i) => ({ ...step, text: words[i] }));
      await on.turn("Study the files.", [...steps.slice(0, 11), { text: "Half way." }], { via: through });
      const firstTurn = on.seen().length;
      const rest = [...steps.slice(11), ...(through.length > 0 ? [recallLine] : [])];
      await on.turn("And the rest.", rest, { via: through, resume: await sessionOf(on) });
      return { on, firstTurn };
    }
    const { on: bare } = await play([]);
    const { on, firstTurn } = await play(via);

    expect(errorsIn(on)).toEqual([]);
    expect(bare.seen().at(-1)!.sent).toContain("big22 line");
    expect(summariesIn(bare).length).toBeGreaterThanOrEqual(2);
    expect(summariesIn(on)).toEqual([]);
    const [before, last] = on.seen().slice(-2);
    expect(last!.sent.match(/Study the files\.|Finding \d+\.|Half way\.|And the rest\./g)).toEqual([
      "Study the files.",
      ...words.toSpliced(11, 0, "Half way.", "And the rest."),
    ]);
    expect(logsIn(last!).length).toBeGreaterThanOrEqual(2);
    expect(before!.sent).not.toContain(recalled);
    expect(lastOutput(last!), JSON.stringify(logsIn(before!))).toContain(recalled);
    // A new proxy repeats the old one's edits, so the second turn starts on a warm cache.
    const [ended, resumed] = on.seen().slice(firstTurn - 1);
    expect(logsIn(ended!)).not.toEqual([]);
    expect(resumed!.usage!.read).toBe(sizeOf(ended!));
    expect(billOf(on)).toBeLessThanOrEqual(billOf(bare));
    expect((await on.json("savings")).totals.savedUsd).toBeGreaterThan(0);
    // Its requests are in its own file and in the proxy's.
    expect((await on.json("cost")).totals.requests).toBe(on.seen().length);
    console.log(`${model}: $${billOf(on).toFixed(3)} for $${billOf(bare).toFixed(3)}, simulated`);
  });

  test("does not summarise for reasoning that is not in the window", async () => {
    const on = await stage("codex", "openai", PLAIN);
    on.summariseAt(FULL_TOKENS);
    await on.turn("Think.", [{ ...on.shell("echo 1"), reasoningChars: 300_000 }], { via });
    const resume = await sessionOf(on);
    await on.turn("Go on.", [on.shell("echo 2")], { via, resume });
    expect(summariesIn(on)).toEqual([]);
  });

  // It asks a provider named OpenAI for an encrypted summary, and any other for a text.
  test.for(["Mock", "OpenAI"])(
    "has %s summarise the cut history, once words alone fill the window",
    async (name) => {
      const on = await stage("codex", "openai", CODE_MODE);
      writeFileSync(on.settings, read(on.settings).replace('"Mock"', `"${name}"`));
      const windowTokens = 50_000;
      const talk = Array.from({ length: 10 }, (_, i) => ({
        ...on.shell("echo"),
        text: bulk(`words${i}`, 400),
      }));
      const before = ["-c", `model_context_window=${windowTokens}`];
      await on.turn(
        "Study the files.",
        [...on.reads(16, 400), ...talk, recall(CODE_MODE, { pattern: "^big2 line 200 " })],
        { via, before },
      );

      expect(errorsIn(on)).toEqual([]);
      const [summary] = summariesIn(on);
      expect(logsIn(summary!)).not.toEqual([]);
      expect(summary!.sent).toContain("words0 line 200 ");
      expect(Math.max(...on.seen().map(sizeOf))).toBeLessThan(windowTokens);
      expect(lastOutput(on.seen().at(-1)!)).toContain("big2 line 200 of");
    },
  );

  test("recalls an image, from its own session although another is later", async () => {
    const on = await stage("codex", "openai", PLAIN);
    const file = join(on.home.cwd, "shot.png");
    writeFileSync(file, png(600, 600));
    const look = { tools: [{ name: "view_image", input: { path: file } }] };
    const cutting = [...via, "--max-context", "20k"];
    await on.turn("Study the files.", [on.shell("echo"), look, ...on.reads(10, 400)], { via: cutting });
    expect(on.seen().at(-1)!.sent).not.toContain("input_image");
    const resume = await sessionOf(on);
    const other = MADE_UP.codex(on.home.cwd);
    on.home.write(other.path, other.text.replaceAll("2026-11-20", `${new Date().getFullYear() + 1}-11-20`));
    const recallImage = (sent: string) =>
      recall(PLAIN, { id: /([0-9a-f]{8,12}) view_image/.exec(sent)?.[1] });
    const steps = [recall(PLAIN, { pattern: "^big1 line 200 " }), recallImage];
    await on.turn("Look it up.", steps, { via, resume });

    expect(errorsIn(on)).toEqual([]);
    expect(on.seen().slice(-2).map(lastOutput)).toEqual([
      expect.stringContaining("big1 line 200 of"),
      expect.stringContaining("input_image"),
    ]);
  });

  test.for([
    [CODE_MODE, "run"],
    [PLAIN, "install"],
  ])(
    "on %s, by %s, writes a pointer only when the call is repeated, if its hook is trusted",
    async ([model, how]) => {
      const on = await stage("codex", "openai", model);
      const textOf = (file: string) =>
        existsSync(join(on.home.cwd, file)) ? read(join(on.home.cwd, file)) : undefined;
      appendFileSync(
        on.settings,
        '\n[[hooks.PreToolUse]]\nhooks = [{ type = "command", command = "touch own" }]\n',
      );
      if (how === "install") await on.succeed("lagan", "install", "--client", "codex");
      const through = how === "run" ? [...via, "--max-context", "15k"] : [];
      const pointer = "[lagan:4e39b4c0aa11 Read a.ts, 847 lines]";
      writeFileSync(join(on.home.cwd, "held"), `${pointer}\n`);
      const append = (file: string, text = pointer) => on.shell(`echo '${text}' >> ${file}`);
      const patch = `*** Begin Patch\n*** Add File: patched\n+See ${pointer}\n*** End Patch`;
      const apply =
        model === PLAIN
          ? { name: "apply_patch", input: patch }
          : { name: "exec", input: `await tools.apply_patch(${JSON.stringify(patch)})` };
      // Only the proxy has sent this one, so it is not in Codex's own file.
      const frame = (sent: string) => append("frame", `See ${/\[lagan:\w+ end\]/.exec(sent)?.[0]}`);
      const script = [
        ...(how === "run" ? [...on.reads(11), frame] : []),
        on.shell("cat held"),
        append("once"),
        { tools: [apply] },
        append("twice"),
        append("twice"),
        append("held"),
        append("example", "See [lagan:0123456789ab a.ts, 9 lines]"),
      ];
      await on.turn("Take notes.", [on.shell("cat held"), append("untrusted")], { via: through });
      expect(textOf("untrusted")).toBe(`${pointer}\n`);

      const trust = (place: string, hash: string) =>
        appendFileSync(on.settings, `\n[hooks.state."${place}"]\ntrusted_hash = "sha256:${hash}"\n`);
      const config = `${realpathSync(on.settings)}:pre_tool_use`;
      trust(`${config}:0:0`, TRUSTED.own);
      trust(how === "run" ? "/<session-flags>/config.toml:pre_tool_use:0:0" : `${config}:1:0`, TRUSTED.guard);
      await on.turn("Take notes.", script, { via: through });

      const refusals = on.seen().filter((request) => /repeat the same call/.test(lastOutput(request)));
      expect(refusals).toHaveLength(how === "run" ? 4 : 3);
      expect(["once", "patched", "frame", "twice", "held", "own"].map(textOf)).toEqual([
        undefined,
        undefined,
        undefined,
        `${pointer}\n`,
        `${pointer}\n${pointer}\n`,
        "",
      ]);
      expect(textOf("example")).toContain("0123456789ab");
    },
  );
});
