// The spellings that platforms and gateways give a model's id, reduced to its provider's own.

/** Bedrock's ARN, region and vendor, Vertex's resource path, and a gateway's name for the vendor. */
const BEFORE = /^(?:.*\/)?(?:(?:[a-z-]+\.)?anthropic(?:\.|:|--?)|databricks-)?/;
/** A snapshot's date, Bedrock's revision, and the client's `[1m]`. */
const AFTER = /(?:[-@](?:\d{8}|\d{4}-\d\d-\d\d))?(?:-v\d+(?::\d+)?)?(?:-latest)?(?:\[1m\])?$/;
const FAMILY_FIRST = /^claude-([a-z]+)-(\d(?:[.-]\d\d?)?)$/;
const VERSION_FIRST = /^claude-(\d(?:[.-]\d\d?)?)-([a-z]+)$/;

/**
 * The version is kept exactly, so that a model that the table lacks stays unpriced. Other vendors' ids are left
 * alone.
 */
export function canonicalModelId(id: string): string {
  const bare = id.slice(0, 400).toLowerCase().replace(BEFORE, "");
  if (/^(?:gpt-|deepseek-|o\d\b)/.test(bare)) return bare.replace(/-(?:\d{4}-\d\d-\d\d|\d{8})$/, "");
  if (!bare.startsWith("claude-")) return id;
  const name = bare.replace(AFTER, "");
  const [, family, dotted] = FAMILY_FIRST.exec(name.replace(VERSION_FIRST, "claude-$2-$1")) ?? [];
  if (!family || !dotted) return name;
  const version = dotted.replace(".", "-");
  return version.startsWith("3") ? `claude-${version}-${family}` : `claude-${family}-${version}`;
}
