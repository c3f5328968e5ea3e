// Holds lagan to what the release printed. README.md says how to accept a change or add a case.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect } from "vitest";
import { read } from "../../support/lagan.ts";
import { recordsIn } from "../../support/transcript.ts";
import { corrected, differences } from "./differences.ts";
import { folderName, recordFrom, type Given, type Scene } from "./scene.ts";

const folder = fileURLToPath(new URL("golden", import.meta.url));
const accepting = process.env.LAGAN_TEST_ACCEPT === "1";
const RELEASE = "0.1.0";
const version: string = JSON.parse(read(join(folder, "../../../../package.json"))).version;

export const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");

/** Twelve digits are more than the comparison looks at. */
const shorter = (_: string, value: unknown) =>
  typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(12)) : value;

type Case = [name: string, value: unknown];
const linesOf = (cases: Iterable<Case>) =>
  [...cases].map((each) => `${JSON.stringify(each, shorter)}\n`).join("");
const casesIn = (file: string): Case[] => recordsIn(read(file));

export function golden(topic: string, scene: Scene) {
  const promised = new Map<string, unknown>();
  const random = new Map<string, string>();

  /** Replaces what differs from run to run. Its only figures are the sizes of lagan's records and caches. */
  function mask(text: string) {
    let masked = text.replaceAll(scene.root, "<root>").replaceAll(folderName(scene.root), "<root>");
    for (const [value, name] of random) masked = masked.replaceAll(value, name);
    return masked
      .replace(/("kind":"(?:other|billed calls and ledger)","keptBytes":)\d+/g, '$1"<size>"')
      .replace(/lagan-demo-\d+/g, "lagan-demo-<uid>")
      .replace(/(plugin\/runs\/|program\/[\d.]+-)[0-9a-f]{12}/g, "$1<hash>")
      .replaceAll(recordFrom ? RELEASE : version, "<version>");
  }

  function unique(name: string) {
    let key = name;
    for (let i = 2; promised.has(key); i++) key = `${name} (${i})`;
    return key;
  }

  const pinned = {
    /** Says that a value, such as a new snapshot's id, is made up afresh in each run. */
    isRandom: (value: string, name: string) => void random.set(value, `<${name}>`),
    /** Pins a value that later releases must keep. */
    value: (name: string, value: unknown) => void promised.set(unique(name), value),
    /** Runs a command, and pins its exit code and what it prints for programs. Text for people may be reworded. */
    async run(line: string, given: Given = {}) {
      const ended = await scene.run(line, given);
      const { code, stdout } = ended;
      const variables = Object.entries(given.env ?? {}).map(([name, value]) => `${name}=${value} `);
      const name =
        `${variables.join("")}lagan ${line}`.trim() +
        (given.stdin === undefined ? "" : ` <<< ${given.stdin}`);
      const json = /(^| )--json\b/.test(line) && stdout !== "" ? JSON.parse(stdout) : undefined;
      const data = json === undefined && /--csv|^recall /.test(line) && stdout !== "" ? stdout : undefined;
      pinned.value(name, { code, json, data });
      return { ...ended, json };
    },
    async each(lines: string[], given?: Given) {
      for (const line of lines) await pinned.run(line, given);
    },
    /** Runs each command as text and with `--json`. */
    async both(lines: string[], given?: Given) {
      await pinned.each(
        lines.flatMap((line) => [line, `--json ${line}`.trim()]),
        given,
      );
    },
    async compare() {
      const file = join(folder, `${topic}.jsonl`);
      const current = new Map<string, unknown>(recordsIn(mask(linesOf(promised))));
      if (recordFrom) writeFileSync(file, linesOf(current));
      else if (accepting)
        writeFileSync(
          file,
          linesOf(casesIn(file).map(([name, value]) => [name, corrected(value, current.get(name))])),
        );
      const released = casesIn(file);
      expect.soft([...current.keys()], "the cases").toEqual(released.map(([name]) => name));
      const found = released.flatMap(([name, value]) =>
        differences(value, current.get(name))
          .slice(0, 5)
          .map((difference) => `${name}: ${difference}`),
      );
      expect.soft(found, `differences from ${topic}.jsonl`).toEqual([]);
    },
  };
  return pinned;
}

/** Compares all that was pinned with the topic's golden file. */
export const expectAsReleased = (pinned: ReturnType<typeof golden>) => pinned.compare();
