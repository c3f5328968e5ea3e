// Writes paths and other words into a command that a person or a model will run.

/** Forward slashes and double quotes suit cmd, PowerShell and the client's Git Bash alike. */
export function shellWord(word: string): string {
  const windows = process.platform === "win32";
  const text = windows ? word.replaceAll("\\", "/") : word;
  if (/^[\w@+:,./-]+$/.test(text)) return text;
  return windows && !/[$`%"]/.test(text) ? `"${text}"` : `'${text.replaceAll("'", `'\\''`)}'`;
}
