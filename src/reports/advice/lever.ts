// What a lever is, and what it answers with.
import type { Selection } from "./selection.ts";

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
  readonly client?: string | undefined;
  /** Set on the one that turns the autopilot on. */
  readonly isAutopilot?: true;
}

export type Lever = (selection: Selection) => readonly Finding[] | Promise<readonly Finding[]>;
