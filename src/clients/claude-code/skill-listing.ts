// The list of skills that Claude Code sends. The plugin bundles this, so it needs no Node.

/** An entry is `- NAME` or `- NAME: DESCRIPTION`. A description can have lines that look the same, which `names` rules out. */
export function parseSkillListing(
  listing: string,
  names?: readonly string[],
): { name: string; text: string }[] {
  const entries: { name: string; text: string }[] = [];
  const known = names && new Set(names);
  for (const line of listing.split("\n")) {
    const name = /^- (.+?)(?:: | \(|$)/.exec(line)?.[1];
    if (name !== undefined && (known ? known.has(name) : !name.includes(" ")))
      entries.push({ name, text: line });
    else if (entries.length > 0) entries.at(-1)!.text += `\n${line}`;
  }
  return entries;
}
