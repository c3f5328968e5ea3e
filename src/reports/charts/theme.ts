// The charts' colours. The hues are Okabe and Ito's, which stay apart for colour-blind readers.
import type { Composition } from "../../core/conversation/composition.ts";

const HUES = { sky: "#56b4e9", green: "#009e73", orange: "#e69f00", red: "#d55e00", pink: "#cc79a7" };

export const THEMES = {
  light: {
    ...HUES,
    paper: "#ffffff",
    ink: "#1f2328",
    faint: "#59636e",
    grid: "#e3e6ea",
    grey: "#a5adb7",
    blue: "#0072b2",
  },
  dark: {
    ...HUES,
    paper: "#0d1117",
    ink: "#e6edf3",
    faint: "#9ba4ae",
    grid: "#272e37",
    grey: "#66707c",
    blue: "#2b7fd0",
  },
};

export type Theme = Readonly<typeof THEMES.light>;

/** The kinds of content in a window, from the bottom of a chart up. */
export const PARTS: readonly (readonly [keyof Composition, label: string, keyof Theme])[] = [
  ["prefix", "system", "grey"],
  ["conversation", "messages", "green"],
  ["injected", "injected", "orange"],
  ["thinking", "thinking", "pink"],
  ["toolInputs", "tool inputs", "sky"],
  ["toolResults", "tool results", "blue"],
];
