// Values as people type them, in a flag or a variable.

/** Makes texts equal that differ only in letter case, in the spaces around them, or in full-width characters. */
export const normaliseTyped = (typed: string): string => typed.normalize("NFKC").trim().toLowerCase();

/** 2000, 2,000 or 2k. */
export function parseCount(typed: string): number | undefined {
  const [, digits, unit = ""] =
    /^(\d+|\d{1,3}(?:[,_]\d{3})+|\d+\.\d+(?=[km]))([km])?$/i.exec(typed.trim()) ?? [];
  const value = Math.round(
    Number(digits?.replace(/[,_]/g, "")) * ({ k: 1e3, m: 1e6 }[unit.toLowerCase()] ?? 1),
  );
  return Number.isSafeInteger(value) ? value : undefined;
}

/** A project that is given as `=PATH` means exactly that folder. Without the sign it means any path that contains it. */
export const EXACT = "=";
export const exactProject = (project: string): string => EXACT + project;

/** A yes or a no, as a URL or a variable spells it. Undefined for any other text. */
export function parseSwitch(typed: string): boolean | undefined {
  if (/^(?:1|true|yes|on)$/i.test(typed.trim())) return true;
  return /^(?:0|false|no|off)$/i.test(typed.trim()) ? false : undefined;
}

export const isOn = (typed = ""): boolean => parseSwitch(typed) === true;
