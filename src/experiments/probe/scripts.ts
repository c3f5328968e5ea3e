// What the probes ask of the model, and the pages that their tool serves.
import type { ProbeName } from "../../store/journals/probes.ts";

interface ProbeScript {
  readonly prompts: readonly string[];
  readonly pages: readonly string[];
  /** If the model does as it is asked. */
  readonly requests: number;
}

function list(seed: number, lines: number): string {
  return Array.from({ length: lines }, (_, i) => `item ${i + 1}: ${((i + seed) * 7919) % 10_007}`).join("\n");
}

/** The list makes the conversation large enough for its loss from the cache to show. */
const EFFORT: ProbeScript = {
  prompts: [
    `Here is a list.\n${list(1, 80)}\nCall the page tool for page 1, then answer with the last number on that page and nothing else.`,
    "Answer with the first number on that page and nothing else. Use no tool.",
    "Answer with the word done and nothing else.",
  ],
  pages: [list(2, 40)],
  requests: 4,
};

/** The pages name each other, so each takes a step of its own. Page 5 is large enough for the plugin to fold. */
const CUT: ProbeScript = {
  prompts: [
    "Call the page tool for page 1, and then for the page that it names. Answer with the last number on that one and nothing else.",
    "Work out 37 times 41 minus 1515, and call the page tool for the page with that number. Each page names the next: " +
      "work out the sum of its last two numbers, then call for it. After the last, work out the product of the pages' last numbers, and answer with it.",
    "Answer with the word done and nothing else.",
  ],
  pages: [
    `${list(3, 10)}\nNext is page 5.`,
    `${list(4, 80)}\nNext is page 4.`,
    `${list(5, 80)}\nThis is the last page.`,
    `${list(6, 80)}\nNext is page 7.`,
    list(7, 2200),
    `${list(8, 80)}\nNext is page 3.`,
    `${list(9, 80)}\nNext is page 6.`,
  ],
  requests: 10,
};

export const SCRIPTS: Readonly<Record<ProbeName, ProbeScript>> = {
  effort: EFFORT,
  cut: CUT,
  refresh: EFFORT,
};
