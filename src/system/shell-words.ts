// Writes paths and other words into a command that a person or a model will run.

/** Forward slashes and double quotes suit cmd, PowerShell and the client's Git Bash alike. */
export function shellWord(word: string): string {
  const windows = process.platform === "win32";
  const text = windows ? word.replaceAll("\\", "/") : word;
  // PowerShell reads a comma as a list, and a leading @ as a variable.
  if ((windows ? /^[\w+:./-]+$/ : /^[\w@+:,./-]+$/).test(text)) return text;
  return windows && !/[$`"]/.test(text) ? `"${text}"` : `'${text.replaceAll("'", `'\\''`)}'`;
}

/**
 * A program's path as the first word of a command. PowerShell takes a line that starts with a quote for a string,
 * so on Windows the drive stays outside the quotes: `C:/"Program Files/nodejs/node.exe"`.
 */
export function programWord(program: string): string {
  const word = shellWord(program);
  return process.platform === "win32" ? word.replace(/^(["'])([a-z]:\/|\/\/)/i, "$2$1") : word;
}
