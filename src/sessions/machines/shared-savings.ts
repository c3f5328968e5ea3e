// A session's savings and holdout figures, as they pass between machines.
import { asArray, asObject, type JsonObject } from "../../base/json.ts";
import { isTime } from "../../base/time.ts";
import { sharedId } from "./disclosure.ts";

const CUT_FIGURES = [
  "requests",
  "recalls",
  "repeats",
  "refusedEdits",
  "summariesAvoided",
  "billedUsd",
] as const;
const UPKEEP_FIGURES = ["refreshes", "refreshUsd", "otherLifetimeRequests", "summariesAvoided"] as const;
const OBSERVED_FIGURES = ["prompts", "usd", "requests", "summaries", "toolErrors", "interruptions"] as const;
const KINDS = ["fork", "plugin", "proxy", "arrival"] as const;
const LARGEST = 1e12;

type Figures<Names extends readonly string[]> = Readonly<Record<Names[number], number>>;

interface Saving {
  readonly at: string;
  readonly session: string;
  readonly savedUsd: number | null;
}

interface SharedCut extends Saving, Figures<typeof CUT_FIGURES> {
  readonly kind: (typeof KINDS)[number];
  readonly reason: string;
  readonly windowBefore: number | null;
  readonly windowAfter: number | null;
}

interface SharedHoldout extends Figures<typeof OBSERVED_FIGURES> {
  readonly group: "cut" | "held-out";
  readonly turnsWithoutCalls?: number;
}

export interface SharedSavings {
  readonly session: string;
  readonly billedUsd: number;
  readonly cuts: readonly SharedCut[];
  readonly keptWarm: readonly (Saving &
    Figures<typeof UPKEEP_FIGURES> & { readonly agentId: string | null })[];
  readonly observed: SharedHoldout | undefined;
}

const asFigure = (value: unknown): number | null =>
  typeof value === "number" && Math.abs(value) < LARGEST ? value : null;

const pickFigures = <Names extends readonly string[]>(fields: JsonObject, names: Names): Figures<Names> =>
  Object.fromEntries(names.map((name) => [name, asFigure(fields[name]) ?? 0])) as Figures<Names>;

function pickHoldout(observed: JsonObject = {}): SharedHoldout | undefined {
  const { group } = observed;
  if (group !== "cut" && group !== "held-out") return undefined;
  const turnsWithoutCalls = asFigure(observed.turnsWithoutCalls) ?? undefined;
  return { ...pickFigures(observed, OBSERVED_FIGURES), group, turnsWithoutCalls };
}

/** Takes only the fields that are listed here, so it both prepares this machine's figures and checks another's. */
export function sharedSavings(value: unknown): SharedSavings {
  const fields = asObject(value) ?? {};
  const session = sharedId(typeof fields.session === "string" ? fields.session : "");
  const dated = (list: unknown): (readonly [JsonObject, Saving])[] =>
    asArray(list).flatMap((entry) => {
      const each = asObject(entry);
      const at = typeof each?.at === "string" ? Date.parse(each.at) : NaN;
      if (!each || !isTime(at)) return [];
      return [
        [each, { at: new Date(at).toISOString(), session, savedUsd: asFigure(each.savedUsd) }] as const,
      ];
    });
  return {
    session,
    billedUsd: asFigure(fields.billedUsd) ?? 0,
    cuts: dated(fields.cuts).map(([cut, saving]) => ({
      ...saving,
      ...pickFigures(cut, CUT_FIGURES),
      kind: KINDS.find((kind) => kind === cut.kind) ?? "plugin",
      reason: typeof cut.reason === "string" && /^[a-z-]{1,24}$/.test(cut.reason) ? cut.reason : "other",
      windowBefore: asFigure(cut.windowBefore),
      windowAfter: asFigure(cut.windowAfter),
    })),
    keptWarm: dated(fields.keptWarm).map(([upkeep, saving]) => ({
      ...saving,
      ...pickFigures(upkeep, UPKEEP_FIGURES),
      agentId: typeof upkeep.agentId === "string" ? sharedId(upkeep.agentId) : null,
    })),
    observed: pickHoldout(asObject(fields.observed)),
  };
}
