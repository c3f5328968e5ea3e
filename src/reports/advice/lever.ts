// A lever is one kind of change that a user could make. It looks at a selection, and answers with findings.
import type { Client } from "../../clients/client.ts";
import type { AdviceSelection, PricedUse } from "./selection.ts";

export interface Finding {
  readonly title: string;
  /** In the user's meter. */
  readonly usd: number;
  /** `saving`: what the change would have saved, modelled. `at-stake`: use of which it would save an unknown part. */
  readonly basis: "saving" | "at-stake";
  /** The change can make the model's work worse. */
  readonly tradesQuality?: true;
  /** The setting to use, or else the report that shows the evidence. */
  readonly command: string;
  /** The client that it is about, if it is about one. */
  readonly client?: string;
  /** Set on the one that turns the autopilot on. */
  readonly isAutopilot?: true;
}

export type Lever = (selection: AdviceSelection) => readonly Finding[] | Promise<readonly Finding[]>;

/** A smaller share of all use is not worth a loss of quality. */
export const LEAST_SHARE = 0.1;

type ClientLever = (
  client: Client,
  uses: readonly PricedUse[],
  selection: AdviceSelection,
) => Finding | undefined;

/** A lever that looks at each client's use apart, and has at most one finding for it. */
export const perClient =
  (find: ClientLever): Lever =>
  (selection) =>
    [...selection.uses].flatMap(([client, uses]) => {
      const finding = find(client, uses, selection);
      return finding ? { ...finding, client: client.name } : [];
    });
