// Spots text that looks like a credential. It is a warning's worth of evidence, and finds only common shapes.

const SHAPES: readonly (readonly [what: string, pattern: RegExp])[] = [
  ["a private key", /-----BEGIN [A-Z ]*PRIVATE KEY/],
  ["an API key", /(?:\b|\\[nt])(?:sk-(?:ant-|proj-)?[\w-]{20,}|[sr]k_live_\w{16,}|AIza[\w-]{35})/],
  ["an AWS access key", /(?:AKIA|ASIA)[A-Z0-9]{16}\b/],
  [
    "an access token",
    /(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}|npm_[A-Za-z0-9]{30,})/,
  ],
  ["a bearer token", /\beyJ[\w-]{10,2000}\.eyJ[\w-]{10,}|\bBearer [\w.~+/-]{24,}/],
  ["a password in a URL", /:\/\/[^\s/:@"\\]{1,64}:(?![$<{*])[^\s/@"\\]{4,128}@\w/],
  [
    "a password or secret",
    /(?:PASSWORD|PASSWD|SECRET|TOKEN|API_?KEY)\w{0,20} ?[=:] ?\\?["']?(?=[\w/+=!@#%-]{0,80}\d)[\w/+=!@#%-]{8,}/,
  ],
  // In lower case, or as a JSON key, only a quoted value counts: code is full of `token = next2`.
  [
    "a password or secret",
    /(?:password|passwd|secret|(?:access|auth|api)_?token|(?:api|access|secret)_?key)\\{0,3}["']? ?[=:] ?\\{0,3}["'](?=[\w/+=!@#%-]{0,80}\d)[\w/+=!@#%-]{8,}/i,
  ],
];

/** The kinds of secret that the text seems to hold. Never the secrets themselves. */
export function findSecretKinds(text: string): string[] {
  return [...new Set(SHAPES.flatMap(([what, pattern]) => (pattern.test(text) ? what : [])))];
}
