// A fact is all that a collector is told of one request or cut. Nothing that is not named here leaves the
// machine.
import type { Attributes } from "@opentelemetry/api";
import * as otel from "@opentelemetry/semantic-conventions/incubating";
import { sumBy } from "../base/lists.ts";
import type { Payer } from "../sessions/billing/bill.ts";
import type { Charge } from "../core/billing/charge.ts";
import type { ModelTable, Prices } from "../core/billing/models.ts";
import { chargeUsd, rewriteUsd } from "../core/billing/pricing.ts";
import { headline } from "../base/text.ts";
import { promptTokens } from "../core/billing/usage.ts";
import type { CutSaving } from "../reports/cuts/joining.ts";
import { lastSegment } from "../reports/words.ts";
import type { Member } from "../store/journals/holdout.ts";
import { hexHash } from "./destination.ts";

/** The attributes that can be summed. The log of what was sent stores them by position: add at the end. */
export const FIGURES = {
  call: [
    "lagan.requests",
    otel.ATTR_GEN_AI_USAGE_INPUT_TOKENS,
    otel.ATTR_GEN_AI_USAGE_OUTPUT_TOKENS,
    otel.ATTR_GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS,
    otel.ATTR_GEN_AI_USAGE_CACHE_READ_INPUT_TOKENS,
    "lagan.usage.uncached_input_tokens",
    "lagan.cost.usd",
    "lagan.miss.tokens",
    "lagan.miss.usd",
  ],
  cut: ["lagan.cuts", "lagan.recalls", "lagan.savings.usd"],
} as const;

type FactKind = keyof typeof FIGURES;

export interface Fact {
  readonly kind: FactKind;
  /** The same in every copy of a transcript, in every run and on every machine. */
  readonly id: string;
  /** Epoch milliseconds; 0 if unknown. */
  readonly at: number;
  /** The cause of its cache miss; empty if it has none. */
  readonly cause: string;
  /** In the order of `FIGURES`. Dollars are zero if it is not `priced`. */
  readonly figures: readonly number[];
  readonly priced: boolean;
  /** Its span's name and other attributes. Lazy, since most facts were sent long ago. */
  readonly describe: () => { readonly name: string; readonly labels: Attributes };
}

export interface Labelling {
  readonly models: ModelTable;
  readonly projects: boolean;
  /** The holdout's sessions, by id. */
  readonly members: () => ReadonlyMap<string, Member>;
}

type SessionName = { readonly session: string; readonly project: string | undefined };

function sessionLabels({ session, project }: SessionName, at: number, labelling: Labelling): Attributes {
  const member = labelling.members().get(session);
  return {
    ...(member && at >= Date.parse(member.at) && { "lagan.holdout.group": member.group }),
    // A session is named after its file, and a user can call a file anything.
    [otel.ATTR_GEN_AI_CONVERSATION_ID]: /^[0-9a-f-]{36}$/.test(session) ? session : hexHash(session, 32),
    // A project with no known folder goes by its transcripts' folder, whose name spells out a whole path.
    ...(labelling.projects && project && /[/\\]/.test(project) && { "lagan.project": lastSegment(project) }),
  };
}

function guessProvider(model: string): string {
  if (model.startsWith("claude-")) return otel.GEN_AI_PROVIDER_NAME_VALUE_ANTHROPIC;
  return /^(?:gpt-|o\d)/.test(model) ? otel.GEN_AI_PROVIDER_NAME_VALUE_OPENAI : "unknown";
}

export function requestFact(
  charge: Charge,
  prices: Prices | undefined,
  payer: Payer,
  labelling: Labelling,
): Fact {
  const { usage, miss, agent } = charge;
  return {
    kind: "call",
    id: charge.key.toString(36),
    at: charge.at,
    cause: miss?.cause ?? "",
    priced: prices !== undefined,
    figures: [
      Number(charge.request),
      promptTokens(usage),
      usage.output,
      usage.write5m + usage.write1h,
      usage.read,
      usage.input,
      prices ? chargeUsd(charge, prices) : 0,
      miss?.tokens ?? 0,
      miss && prices ? rewriteUsd(miss.tokens, usage, prices).usd : 0,
    ],
    describe() {
      const model = headline(labelling.models(charge.model).id, 200) || "unknown";
      return {
        name: `${otel.GEN_AI_OPERATION_NAME_VALUE_CHAT} ${model}`,
        labels: {
          [otel.ATTR_GEN_AI_OPERATION_NAME]: otel.GEN_AI_OPERATION_NAME_VALUE_CHAT,
          [otel.ATTR_GEN_AI_PROVIDER_NAME]: guessProvider(model),
          [otel.ATTR_GEN_AI_REQUEST_MODEL]: model,
          [otel.ATTR_GEN_AI_RESPONSE_MODEL]: model,
          // The model chooses a subagent's type, and could write anything there.
          [otel.ATTR_GEN_AI_AGENT_NAME]: /^(?:[\w:-]{1,64}|side call|cache refresh)$/.test(agent)
            ? agent
            : "subagent",
          ...sessionLabels(payer, charge.at, labelling),
          "lagan.basis": prices ? "billed" : "unpriced",
        },
      };
    },
  };
}

export type CutName = Pick<CutSaving, "at" | "kind" | "session">;

/** `savings` are those of the cuts made at one instant; none if they were taken back. */
export function cutFact(
  { at, kind, session }: CutName,
  savings: readonly CutSaving[],
  project: string | undefined,
  labelling: Labelling,
): Fact {
  const priced = savings.length === 0 || savings.some(({ savedUsd }) => savedUsd !== null);
  return {
    kind: "cut",
    id: `cut-${hexHash(`${kind} ${session} ${at}`, 16)}`,
    at: Date.parse(at) || 0,
    cause: "",
    priced,
    figures: [
      savings.length,
      sumBy(savings, ({ recalls }) => recalls),
      sumBy(savings, ({ savedUsd }) => savedUsd ?? 0),
    ],
    describe: () => ({
      name: "lagan cut",
      labels: {
        "lagan.cut.kind": kind,
        ...sessionLabels({ session, project }, Date.parse(at), labelling),
        "lagan.basis": priced ? "modelled" : "unpriced",
      },
    }),
  };
}
