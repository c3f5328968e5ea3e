export const AGENT_NAMES = ["claude", "codex", "opencode"] as const;

export type AgentName = (typeof AGENT_NAMES)[number];
