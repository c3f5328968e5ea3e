// Every report, by the name of its route on the dashboard: `api/NAME?QUERY`.

/**
 * The dashboard has one worker thread for each kind of work, so that a slow report holds up neither a
 * quick one nor the proxy. A report's code loads when it is first asked for.
 */
export type WorkerName = "history" | "session" | "replay";

export const REPORTS = {
  about: { worker: "history", load: async () => (await import("./about.ts")).about },
  choices: { worker: "history", load: async () => (await import("./cost/choices.ts")).choices },
  sessions: { worker: "history", load: async () => (await import("./sessions.ts")).pricedSessions },
  bill: { worker: "history", load: async () => (await import("./sessions.ts")).bill },
  cost: { worker: "replay", load: async () => (await import("./cost/cost.ts")).cost },
  spend: { worker: "history", load: async () => (await import("./cost/spend-history.ts")).spend },
  limits: { worker: "history", load: async () => (await import("./limits/limits.ts")).limits },
  tree: { worker: "history", load: async () => (await import("./cuts/tree.ts")).tree },
  context: { worker: "session", load: async () => (await import("./context/context.ts")).context },
  session: { worker: "session", load: async () => (await import("./context/window-history.ts")).session },
  text: { worker: "session", load: async () => (await import("./context/part-text.ts")).partText },
  audit: { worker: "session", load: async () => (await import("./audit.ts")).sessionAudit },
  trims: { worker: "session", load: async () => (await import("./cuts/trim-levels.ts")).trims },
  requests: { worker: "session", load: async () => (await import("./requests/requests.ts")).latestRequests },
  request: { worker: "session", load: async () => (await import("./requests/request-parts.ts")).request },
  requestPart: {
    worker: "session",
    load: async () => (await import("./requests/request-parts.ts")).requestPart,
  },
  diet: { worker: "replay", load: async () => (await import("./diet/diet.ts")).diet },
  search: { worker: "replay", load: async () => (await import("./search/search.ts")).search },
  passage: { worker: "session", load: async () => (await import("./search/passage.ts")).passage },
  cuts: { worker: "session", load: async () => (await import("./search/cut-list.ts")).cutList },
  prompts: { worker: "session", load: async () => (await import("./search/prompts.ts")).prompts },
  savings: { worker: "replay", load: async () => (await import("./cuts/savings.ts")).savings },
  autopilot: { worker: "replay", load: async () => (await import("./cuts/autopilot.ts")).autopilot },
  week: { worker: "replay", load: async () => (await import("./overview.ts")).overview },
  replay: { worker: "replay", load: async () => (await import("./bench/slices.ts")).benchInSlices },
} as const satisfies Record<string, { worker: WorkerName; load: () => Promise<{ run: unknown }> }>;

export type ReportName = keyof typeof REPORTS;

export type Answers = {
  readonly [Name in ReportName]: Awaited<
    ReturnType<Awaited<ReturnType<(typeof REPORTS)[Name]["load"]>>["run"]>
  >;
};
