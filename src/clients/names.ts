// What `--client` takes. Apart from index.ts, so that the command line's parser loads no client.
export const CLIENT_NAMES = ["claude-code", "codex", "pi", "opencode", "proxy"] as const;
