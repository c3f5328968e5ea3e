// The page takes its colours from the charts' themes, as CSS variables.
import { THEMES, type Theme } from "../../reports/charts/theme.ts";

const CHOICES = ["system", "light", "dark"] as const;
export type ThemeChoice = (typeof CHOICES)[number];

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** Each colour as a CSS variable, so that charts follow the theme without being drawn again. */
export const PAGE_THEME = Object.fromEntries(
  Object.keys(THEMES.light).map((name) => [name, `var(--${name})`]),
) as Record<keyof Theme, string>;

/** A cookie, since each run of lagan has another port, and other storage is kept apart by port. */
let choice: ThemeChoice = CHOICES.find((name) => document.cookie.includes(`lagan-theme=${name}`)) ?? "system";

function apply(): void {
  const systemTheme = prefersDark.matches ? "dark" : "light";
  const name = choice === "system" ? systemTheme : choice;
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
  document.cookie = `lagan-theme=${choice}; path=/lagan/; max-age=31536000; samesite=strict`;
  apply();
  return choice;
}
