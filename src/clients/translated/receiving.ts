// The parts of a `Receiver` that follow from a client's dialect.
import { randomBytes } from "node:crypto";
import type { Model } from "../../core/billing/models.ts";
import type { Arrival, Receiver } from "../moving.ts";
import type { ClientFacts } from "../summarising.ts";
import { USUAL_PREFIX_TOKENS } from "./conversation.ts";
import { resumeOf, shellAdvice, type Dialect } from "./forking.ts";
import type { ForkNote } from "./session.ts";

export function receiverIn(
  dialect: Dialect,
  model: Model,
  facts: ClientFacts & { readonly project: string },
): Omit<Receiver, "text"> {
  return {
    model,
    thresholdTokens: dialect.summariser(model, facts).thresholdTokens,
    prefixTokens: USUAL_PREFIX_TOKENS,
    folder: dialect.folderFor(facts.project, undefined),
    recallAdvice: shellAdvice,
    newSession(folder) {
      const id = dialect.newId(randomBytes(32).toString("hex"), Date.now());
      return { id, ...dialect.place(id, folder), existed: false };
    },
    resume: ({ id, path }) => resumeOf(dialect, id, path, facts.project),
  };
}

export const noteOf = ({ sourceId, tokens }: Arrival): ForkNote => ({
  v: 1,
  sourceId,
  tokens,
  prefixTokens: USUAL_PREFIX_TOKENS,
});
