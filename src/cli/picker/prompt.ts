// A list that narrows as the user types, with a preview under it and a key for each action.
import { createPrompt, isEnterKey, useKeypress, useState } from "@inquirer/core";
import { includesCaseless, inert, withoutEscapes } from "../../base/text.ts";
import { columns, fit, paint } from "../layout.ts";

export interface ListRow {
  /** One line that fits, and is safe to show. */
  readonly label: string;
  /** What else the typed words may be in. */
  readonly words?: string;
  readonly detail?: string;
}

export type PickAction = "resume" | "trim" | "snapshot" | "branch";

interface PickList {
  readonly rows: readonly ListRow[];
  readonly preview: (index: number) => readonly string[];
}

const KEYS: Readonly<Record<string, PickAction>> = { t: "trim", s: "snapshot", b: "branch" };
const HELP = "↑↓ move  Enter resume  ^T trim  ^S snapshot  ^B branch  Esc quit";
const MOST_ROWS = 10;
/** The other lines of the prompt. */
const SPARE_LINES = 12;

export const pick = createPrompt<{ index: number; action: PickAction } | undefined, PickList>(
  ({ rows, preview }, done) => {
    const [typed, setTyped] = useState("");
    const [active, setActive] = useState(0);
    const words = typed.split(/\s+/);
    const matching = rows.flatMap(({ label, words: more = "", detail = "" }, index) =>
      words.every((word) => includesCaseless(withoutEscapes(`${label} ${more} ${detail}`), word))
        ? index
        : [],
    );
    const index = matching[active];

    useKeypress((key, line) => {
      const shortcut = key.ctrl ? KEYS[key.name] : undefined;
      const action = isEnterKey(key) ? "resume" : shortcut;
      const step = { up: -1, down: 1, pageup: -MOST_ROWS, pagedown: MOST_ROWS }[key.name];
      if (key.name === "escape") return done(undefined);
      if (action && index !== undefined) return done({ index, action });
      if (step !== undefined) setActive(Math.max(0, Math.min(matching.length - 1, active + step)));
      // Readline empties the line at Enter, and recalls an earlier one at an arrow, so the typed words are put back.
      if (action || step !== undefined) {
        line.clearLine(0);
        return line.write(typed);
      }
      setTyped(line.line);
      setActive(0);
    });

    const size = Math.max(3, Math.min(MOST_ROWS, process.stdout.rows - SPARE_LINES));
    const from = Math.max(0, Math.min(active - (size >> 1), matching.length - size));
    const list = matching
      .slice(from, from + size)
      .map((each) => `${each === index ? paint.cyan("❯") : " "} ${rows[each]!.label}`);
    const under = index === undefined ? ["Nothing matches."] : [...list, "", ...preview(index)];
    return [
      `${paint.dim(`Filter (${matching.length}):`)} ${inert(typed)}`,
      [...under, "", paint.dim(fit(HELP, columns()))].join("\n"),
    ];
  },
);
