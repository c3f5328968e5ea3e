// A transcript's billed requests in the order that they were made, rewound ones included, each with its round.
import type { Call } from "../../../core/billing/usage.ts";
import { fuller } from "../../../core/billing/usage.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import { requestStart, type Row } from "./rows.ts";
import type { Transcript } from "./transcript.ts";

export interface Round {
  call: Call;
  /** The response's rows, and all that were added after it. A cut's copies are left out. */
  readonly rows: Row[];
  /** Whether it answers a new prompt. */
  readonly atPrompt: boolean;
}

export type Milestone =
  | { readonly kind: "round"; readonly round: Round }
  | { readonly kind: "row"; readonly row: Row }
  | {
      readonly kind: "rewound";
      /** The index of the new prompt's row. */
      readonly index: number;
      readonly to: number;
      readonly cut: boolean;
      readonly afterUuid: string | undefined;
    };

/** Where a row stands: after which round, and after how many of a plugin's cuts. */
interface Position {
  readonly round: number;
  readonly cuts: number;
  /** The last row of a response before it. */
  readonly reply?: string | undefined;
}

const isPrompt = ({ kind, blocks }: Row): boolean =>
  kind === "user" &&
  blocks.some((block) => block.kind === "prompt") &&
  !blocks.some((block) => block.kind === "result");

export const blocksIn = ({ rows }: Round): Block[] => rows.flatMap(({ blocks }) => blocks);

/** Every row in file order, with each round as it begins, and each rewind. */
export function milestonesOf({ rows, summaries }: Transcript): Milestone[] {
  const milestones: Milestone[] = [];
  const rounds = new Map<string, readonly [Round, Position]>();
  const positions = new Map<string | undefined, Position>([[undefined, { round: -1, cuts: 0 }]]);
  const sidechain = !rows.some((row) => row.response && !row.sidechain);
  let at: Position = { round: -1, cuts: 0 };
  let open: Round | undefined;
  let previous: Row | undefined;
  let prompted = false;
  for (const row of rows) {
    if (row.uuid !== undefined && row.sidechain !== sidechain) continue;
    const { response } = row;
    const parent = isPrompt(row) ? positions.get(row.parentUuid) : undefined;
    if (parent && (parent.round < at.round || parent.cuts < at.cuts)) {
      const madeAfter = [...rounds.values()][parent.round]?.[1].cuts ?? 0;
      milestones.push({
        kind: "rewound",
        index: row.index,
        to: parent.round,
        cut: parent.cuts > madeAfter,
        afterUuid: parent.reply,
      });
      at = parent;
      open = undefined;
    }
    const known = response && rounds.get(response.id);
    if (response?.usage && !known) {
      const call = { ...response, ...response.usage, at: requestStart(row, previous) };
      open = { call, rows: [], atPrompt: prompted };
      at = { round: rounds.size, cuts: at.cuts };
      rounds.set(response.id, [open, at]);
      milestones.push({ kind: "round", round: open });
    } else if (known && known[0] === open) {
      open.call = fuller(open.call, response.usage && { ...open.call, ...response.usage })!;
    } else if (known) at = { round: known[1].round, cuts: at.cuts };
    if (row.kind === "boundary") {
      open = undefined;
      if (!summaries.has(row.index)) at = { round: -1, cuts: row.index };
    }
    if (row.kind === "assistant") {
      prompted = false;
      at = { ...at, reply: row.uuid };
    }
    prompted ||= isPrompt(row);
    open?.rows.push(row);
    milestones.push({ kind: "row", row });
    if (row.uuid === undefined) continue;
    positions.set(row.uuid, at);
    previous = row;
  }
  return milestones;
}
