// Tells a transcript as it happened, in file order and with its rewound branches, where chain.ts finds only what is left.
// A rewind has no record of its own: it shows as a prompt whose parent lies in an earlier round, or before a cut.
import { pickFullerBill, type Call } from "../../../core/billing/usage.ts";
import type { Block } from "../../../core/conversation/conversation.ts";
import { requestStart, type Row } from "./rows.ts";
import type { Transcript } from "./transcript.ts";

/** One billed request, and what followed it until the next. */
export interface BilledRound {
  call: Call;
  /** The response's rows, and all that were added after it. A cut's copies are left out. */
  readonly rows: Row[];
  /** Whether it answers a new prompt. */
  readonly atPrompt: boolean;
}

type Milestone =
  | { readonly kind: "round"; readonly round: BilledRound }
  | { readonly kind: "row"; readonly row: Row }
  | {
      readonly kind: "rewound";
      /** The index of the new prompt's row. */
      readonly index: number;
      /** The number of the round that it goes on from, counting from 0; -1 for the start. */
      readonly to: number;
      /** Whether it goes on from the copy that a cut made of that round. */
      readonly cut: boolean;
      /** The last row of a response before that point. */
      readonly afterUuid: string | undefined;
    };

/** Where a row stands in the conversation. */
interface Position {
  readonly round: number;
  /** The index of the boundary of the plugin's last cut before it; 0 if there is none. */
  readonly lastCut: number;
  /** The last row of a response before it. */
  readonly reply?: string | undefined;
}

const isPrompt = ({ kind, blocks }: Row): boolean =>
  kind === "user" &&
  blocks.some((block) => block.kind === "prompt") &&
  !blocks.some((block) => block.kind === "result");

export const roundBlocks = ({ rows }: BilledRound): Block[] => rows.flatMap(({ blocks }) => blocks);

/** Every row in file order, with each round as it begins, and each rewind. */
export function listMilestones({ rows, summaries }: Transcript): Milestone[] {
  const milestones: Milestone[] = [];
  const rounds = new Map<string, { round: BilledRound; at: Position }>();
  const sidechain = !rows.some((row) => row.response && !row.sidechain);
  let at: Position = { round: -1, lastCut: 0 };
  const positions = new Map<string | undefined, Position>([[undefined, at]]);
  let open: BilledRound | undefined;
  let previous: Row | undefined;
  let prompted = false;
  for (const row of rows) {
    if (row.uuid !== undefined && row.sidechain !== sidechain) continue;
    const { response } = row;
    const parent = isPrompt(row) ? positions.get(row.parentUuid) : undefined;
    if (parent && (parent.round < at.round || parent.lastCut < at.lastCut)) {
      const cut = parent.lastCut > ([...rounds.values()][parent.round]?.at.lastCut ?? 0);
      milestones.push({ kind: "rewound", index: row.index, to: parent.round, cut, afterUuid: parent.reply });
      at = parent;
      open = undefined;
    }
    const known = response && rounds.get(response.id);
    if (response?.usage && !known) {
      const call = { ...response, ...response.usage, at: requestStart(row, previous) };
      open = { call, rows: [], atPrompt: prompted };
      at = { round: rounds.size, lastCut: at.lastCut };
      rounds.set(response.id, { round: open, at });
      milestones.push({ kind: "round", round: open });
    } else if (known && known.round === open) {
      open.call = pickFullerBill(open.call, response.usage && { ...open.call, ...response.usage })!;
    } else if (known) {
      // This is a cut's copy of an earlier response.
      at = { round: known.at.round, lastCut: at.lastCut };
    }
    if (row.kind === "boundary") {
      open = undefined;
      if (!summaries.has(row.index)) at = { round: -1, lastCut: row.index };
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
