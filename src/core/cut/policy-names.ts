// Apart from the policy itself, so that declaring a flag does not load the planner.
export const POLICIES = ["auto", "cold", "off"] as const;
export type PolicyName = (typeof POLICIES)[number];
