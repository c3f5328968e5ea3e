// The exit codes, which scripts rely on.

export const Exit = {
  done: 0,
  failed: 1,
  usage: 2,
  /** A guard said no; the message names it. */
  refused: 3,
  /** The report lacks a file that could not be read. */
  incomplete: 4,
} as const;
