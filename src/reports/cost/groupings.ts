// The values of `cost --by`. They are apart from the report, so that declaring the flag does not load it.

export const GROUPINGS = [
  "day",
  "week",
  "month",
  "project",
  "session",
  "model",
  "agent",
  "tool",
  "cause",
  "block",
  "client",
  "machine",
] as const;
export type Grouping = (typeof GROUPINGS)[number];

/** Their rows stay in the order of time. All others come dearest first. */
export const TIME_GROUPINGS: readonly Grouping[] = ["day", "week", "month", "block"];

export const SESSION_ORDERS = ["age", "size", "project", "title", "model"] as const;
