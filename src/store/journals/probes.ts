// What probes have measured: each request as it is billed, and each verdict.
import type { ProbedSwitch, ProbeSetting } from "../../core/cut/effort.ts";
import { Journal } from "../formats/journal.ts";
import { probesFile } from "../home.ts";

export type ProbeName = "effort" | "cut" | "refresh";

export interface ProbeRequest {
  /** From 1. */
  readonly turn: number;
  /** From 0 in each turn. */
  readonly step: number;
  /** Zero if no whole reply came. */
  readonly status: number;
  readonly error?: string | undefined;
  /** The request's `output_config.effort`, and that of its latest system message which has one. */
  readonly effortField?: string | undefined;
  readonly effortMessage?: string | undefined;
  /** What was done to this request that was not done to the one before. */
  readonly change?: "switch" | "cut" | "mid-turn cut" | "stale thinking" | "refresh" | undefined;
  /** Its mid-turn cut took the thinking of the open round. */
  readonly openRound?: boolean | undefined;
  /** The reply before it called a tool. */
  readonly followsCall?: boolean | undefined;
  /** Where it stopped repeating the one before. */
  readonly divergesAt?: string | undefined;
  readonly inputTokens: number;
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
  readonly outputTokens: number;
  /** What lagan's cache model expected to be read. */
  readonly predictedReadTokens: number;
  /** An estimate of the tools and the system prompt. */
  readonly prefixTokens: number;
  /** Thinking blocks that the server says it left out. */
  readonly droppedThinking: number;
  readonly usd: number;
}

export interface ProbeAnswer {
  readonly question:
    | "mid-loop"
    | "turn-start"
    | "prefix"
    | "binding"
    | "mid-turn"
    | "next-call"
    | "cache-model"
    | "refresh";
  readonly verdict: string;
  readonly reason: string;
  /** For `mid-turn`: the cut took the thinking of the open round too, as the autopilot's does. */
  readonly openRound?: boolean | undefined;
}

export const INCONCLUSIVE = "inconclusive";

interface ProbeStamp extends ProbeSetting {
  /** Shared by the rows of one probe. */
  readonly id: string;
  readonly at: string;
  readonly probe: ProbeName;
}

export interface ProbeVerdict extends ProbeStamp, ProbeAnswer {
  readonly kind: "verdict";
}

type ProbeRow =
  | ProbeVerdict
  | (ProbeStamp & { readonly kind: "request"; readonly run: string } & ProbeRequest);

const PROBES = new Journal<ProbeRow>({ name: "lagan-probes", version: 1 });

export function appendToProbes(home: string, rows: readonly ProbeRow[]): void {
  PROBES.append(probesFile(home), rows);
}

/** Oldest first. An inconclusive probe leaves the verdict before it standing. */
export function readVerdicts(home: string): ProbeVerdict[] {
  const { entries } = PROBES.read(probesFile(home));
  return entries.flatMap((row) => (row.kind === "verdict" && row.verdict !== INCONCLUSIVE ? row : []));
}

export function readProbedSwitches(home: string): ProbedSwitch[] {
  return readVerdicts(home).filter(
    (verdict): verdict is ProbeVerdict & ProbedSwitch => verdict.question === "turn-start",
  );
}

/** The models whose latest probe passed a cut inside a turn, as the autopilot makes it. */
export function readMidTurnModels(home: string): string[] {
  const verdicts = readVerdicts(home).filter(({ question }) => question === "mid-turn");
  const latest = new Map(verdicts.map((verdict) => [verdict.model, verdict]));
  return [...latest.values()].flatMap(({ model, verdict, openRound }) =>
    verdict === "accepted" && openRound ? model : [],
  );
}
