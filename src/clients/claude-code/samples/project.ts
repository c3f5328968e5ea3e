// A made-up code base, and the things that an agent does in it.
import type { JsonObject } from "../../../base/json.ts";

/** A seeded source of numbers in [0, 1), so that the samples are the same on every machine. */
export class Dice {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
  }

  next(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  between(low: number, high: number): number {
    return low + Math.floor(this.next() * (high - low + 1));
  }

  /** Mostly small and now and then large, as tool output is. */
  skewed(low: number, high: number): number {
    return Math.round(low * (high / low) ** (this.next() ** 1.5));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)]!;
  }

  hex(digits: number): string {
    let text = "";
    while (text.length < digits)
      text += Math.floor(this.next() * 2 ** 32)
        .toString(16)
        .padStart(8, "0");
    return text.slice(0, digits);
  }

  uuid(): string {
    return `${this.hex(8)}-${this.hex(4)}-4${this.hex(3)}-8${this.hex(3)}-${this.hex(12)}`;
  }
}

const NOUNS = "berth cargo manifest tide invoice vessel crane route permit customs pilot tariff".split(" ");
const VERBS = "load check price assign merge release parse quote".split(" ");
const FOLDERS = ["src/api", "src/billing", "src/schedule"];

const capital = (word: string): string => word[0]!.toUpperCase() + word.slice(1);
const repeat = (count: number, line: (i: number) => string): string =>
  Array.from({ length: count }, (_, i) => line(i)).join("\n");

/** Real code seldom has one long name twice by chance, and a replay takes each repeat for a need. */
function codeLine(dice: Dice): string {
  const noun = dice.pick(NOUNS);
  const other = dice.pick(NOUNS);
  const verb = dice.pick(VERBS);
  const rest = `${capital(dice.pick(NOUNS))}By${capital(dice.pick(NOUNS))}${capital(other)}`;
  return dice.pick([
    `export function ${verb}${capital(noun)}${rest}(${other}: ${capital(other)}) {`,
    `  const ${noun} = await store.${verb}("${other}", { limit: ${dice.between(2, 900)} });`,
    `  if (!${noun}.${other}) throw new Error("no ${other} for this ${noun}");`,
    `  // A ${noun} can outlive its ${other} — see the ${verb} step.`,
    `  return ${noun}s.filter((each) => each.${other} > ${dice.between(1, 900)});`,
    "}",
  ]);
}

export function makeSentence(dice: Dice): string {
  const noun = dice.pick(NOUNS);
  const other = dice.pick(NOUNS);
  const verb = dice.pick(VERBS);
  return dice.pick([
    `The ${verb} step drops the ${other} when a ${noun} is late.`,
    `I will look at how we ${verb} each ${noun} first.`,
    `Each ${noun} now keeps its own ${other}, and a test covers the empty case.`,
  ]);
}

export function makePrompt(dice: Dice): string {
  return `${dice.pick(["Now", "Please also", "Good. Next,"])} ${dice.pick(VERBS)} the ${dice.pick(NOUNS)} before the ${dice.pick(NOUNS)} is saved.`;
}

interface SampleToolUse {
  readonly name: string;
  readonly input: JsonObject;
  readonly result: string;
  /** What the client records for display beside the result. */
  readonly display: JsonObject;
}

function shell(command: string, stdout: string): SampleToolUse {
  return { name: "Bash", input: { command }, result: stdout, display: { stdout, stderr: "" } };
}

/** A file as the agent read it. */
export interface ReadFile {
  readonly file: string;
  readonly content: string;
}

/**
 * The share of edits that go back to a file read some time ago; the others change the one read last.
 * It makes about as much cut content needed again as in real sessions.
 */
const GOING_BACK = 0.4;
const REMEMBERED_READINGS = 20;

/** `readings` are the agent's latest, and a Read adds to them. */
export function makeToolUse(dice: Dice, cwd: string, readings: ReadFile[]): SampleToolUse {
  const code = (low: number, high: number): string => repeat(dice.skewed(low, high), () => codeLine(dice));
  const file = `${dice.pick(FOLDERS)}/${dice.pick(NOUNS.slice(0, 6))}.ts`;
  const filePath = `${cwd}/${file}`;
  const roll = dice.next();
  if (roll < 0.27 || readings.length === 0) {
    const content = code(20, 420);
    if (readings.push({ file, content }) > REMEMBERED_READINGS) readings.shift();
    const numbered = content.split("\n").map((line, i) => `${i + 1}\t${line}`);
    const display = { type: "text", file: { filePath, content } };
    return { name: "Read", input: { file_path: filePath }, result: numbered.join("\n"), display };
  }
  if (roll < 0.52) {
    const edited = dice.next() < GOING_BACK ? dice.pick(readings) : readings.at(-1)!;
    const lines = edited.content.split("\n");
    const quoted = lines.splice(dice.between(0, lines.length - 1), dice.skewed(1, 25)).join("\n");
    const input = { file_path: `${cwd}/${edited.file}`, old_string: quoted, new_string: code(2, 45) };
    const display = { ...input, originalFile: edited.content };
    return { name: "Edit", input, result: `Updated ${edited.file}.`, display };
  }
  if (roll < 0.56) {
    const input = { file_path: filePath, content: code(30, 200) };
    return { name: "Write", input, result: `Wrote ${file}.`, display: input };
  }
  if (roll < 0.7) {
    const count = dice.skewed(4, 120);
    const lines = repeat(
      count,
      () => `ok  ${dice.pick(VERBS)}s each ${dice.pick(NOUNS)} (${dice.between(1, 90)} ms)`,
    );
    return shell("npm test", `${lines}\n\n${count} passed`);
  }
  if (roll < 0.84) {
    const hits = repeat(dice.skewed(2, 50), () => `${file}:${dice.between(1, 400)}:${codeLine(dice)}`);
    return shell(`grep -rn ${dice.pick(NOUNS)} src`, hits);
  }
  if (roll < 0.92) {
    const diff = repeat(dice.skewed(5, 160), () => dice.pick(["+", "-", " "]) + codeLine(dice));
    return shell("git diff", diff);
  }
  return shell(
    `node scripts/${dice.pick(VERBS)}.js`,
    repeat(dice.skewed(1, 30), () => `${dice.pick(NOUNS)} ${dice.hex(8)} done`),
  );
}
