// The page takes its colours from the charts' themes, as CSS variables.
import { THEMES, type Theme } from "../../reports/charts/theme.ts";

const CHOICES = ["system", "light", "dark"] as const;
export type ThemeChoice = (typeof CHOICES)[number];

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** For charts, which then follow the page without being drawn again. */
export const PAGE_THEME = Object.fromEntries(
  Object.keys(THEMES.light).map((name) => [name, `var(--${name})`]),
) as Record<keyof Theme, string>;

/** A browser can forbid storage. */
function stored(value?: ThemeChoice): string | null {
  try {
    if (value) localStorage.setItem("theme", value);
    return localStorage.getItem("theme");
  } catch {
    return null;
  }
}

let choice: ThemeChoice = CHOICES.find((name) => name === stored()) ?? "system";

function apply(): void {
  const name = choice === "system" ? (prefersDark.matches ? "dark" : "light") : choice;
  const { style, dataset } = document.documentElement;
  dataset.theme = name;
  for (const [colour, value] of Object.entries(THEMES[name])) style.setProperty(`--${colour}`, value);
}

export function startTheme(): void {
  apply();
  prefersDark.addEventListener("change", apply);
}

export const themeChoice = (): ThemeChoice => choice;

export function nextTheme(): ThemeChoice {
  choice = CHOICES[(CHOICES.indexOf(choice) + 1) % CHOICES.length]!;
  stored(choice);
  apply();
  return choice;
}
