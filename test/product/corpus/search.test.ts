import { readFileSync } from "node:fs";
import { basename, relative, sep } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "../../../src/base/json.ts";
import { filesUnder, scratchHome } from "../../support/lagan.ts";
import { mainSessions, projects } from "./corpus.ts";

test("the session that met GH013 is the first hit, and can be branched before it", async () => {
  const home = await scratchHome();
  for (const words of ["GH013", "50k refs", "git error"]) {
    const { hits } = await home.json(["search", words, "--dir", projects]);
    expect(hits[0].sessionId).toMatch(/^76731dd6/);
  }
  const [hit] = (await home.json(["search", "GH013", "--dir", projects])).hits;
  const branch = await home.json([
    "branch",
    hit.sessionId,
    "--at",
    String(hit.prompt),
    "--dir",
    projects,
    "--out",
    home.cwd,
  ]);
  expect(branch.branches).toHaveLength(1);
});

test("for 100 words that one session alone holds, that session is the first hit", async () => {
  const home = await scratchHome();
  const wordsIn = (text: string) =>
    new Set(text.toLowerCase().match(/(?<![\p{L}\p{N}_])[a-z]{5,20}(?![\p{L}\p{N}_])/gu));
  const holders = new Map<string, Set<string>>();
  const said = { prompt: new Set<string>(), reply: new Set<string>(), result: new Set<string>() };
  const mains = new Set(mainSessions.map(({ file }) => file));
  for (const file of filesUnder(projects)) {
    const session = basename(relative(projects, file).split(sep)[1]!, ".jsonl");
    const text = readFileSync(file, "utf8");
    for (const word of wordsIn(text.replace(/\\[nrt]|\\u001b\[[\d;]*/g, " ")))
      holders.set(word, (holders.get(word) ?? new Set()).add(session));
    for (const line of mains.has(file) ? text.split("\n").filter(Boolean) : []) {
      const { type, message } = parseJson(line) ?? {};
      for (const part of typeof message?.content === "string"
        ? [{ text: message.content }]
        : (message?.content ?? [])) {
        const [kind, words] = part.text
          ? [type === "user" ? "prompt" : "reply", part.text]
          : ["result", part.content];
        if (typeof words === "string") for (const word of wordsIn(words)) said[kind].add(word);
      }
    }
  }
  const drawn = Object.values(said).flatMap((words, i) => {
    const rare = [...words].filter((word) => holders.get(word)?.size === 1);
    return fc.sample(fc.shuffledSubarray(rare, { minLength: 34, maxLength: 34 }), {
      seed: i + 1,
      numRuns: 1,
    })[0]!;
  });
  for (const word of drawn.slice(0, 100)) {
    const { hits } = await home.json(["search", word, "--dir", projects, "--limit", "1"]);
    expect.soft(hits[0]?.sessionId, word).toBe([...holders.get(word)!][0]);
  }
});
