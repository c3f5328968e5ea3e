// Each call once. Forks and progress notes repeat calls, so each is given to one transcript.
import path from "node:path";
import type { Charge } from "../../core/charge.ts";
import type { Batch } from "../../store/call-records.ts";
import { chargeAt, keyAt, outputAt, rowCount, secondHandAt, timeAt } from "../../store/charge-table.ts";

/** A transcript, under the session and project that it belongs to. */
export interface Payer {
  readonly path: string;
  readonly session: string;
  readonly title: string;
  readonly project: string;
}

interface Account extends Batch {
  readonly payer: Payer;
  readonly endedAt: number;
  /** 1 for each row that is the copy that counts. */
  readonly owned: Uint8Array;
}

function accountsOf(batches: readonly Batch[]): Account[] {
  const sessions = new Map(
    batches.filter(({ origin }) => origin.main).map(({ origin }) => [origin.session, origin]),
  );
  return batches.map(({ origin, table }) => {
    // A subagent can run in a worktree; its cost is still its session's project's.
    const { title, project, path: file } = origin.main ? origin : (sessions.get(origin.session) ?? origin);
    let endedAt = 0;
    for (let row = rowCount(table) - 1; row >= 0; row--) endedAt = Math.max(endedAt, timeAt(table, row));
    const payer = {
      path: origin.path,
      session: origin.session,
      title,
      project: project || path.basename(path.dirname(file)),
    };
    return { origin, table, payer, endedAt, owned: new Uint8Array(rowCount(table)) };
  });
}

export class Bill {
  readonly #accounts: readonly Account[];

  constructor(batches: readonly Batch[]) {
    // Of equal copies the first counts, and the session that ended first is the one that was copied.
    const accounts = accountsOf(batches).toSorted(
      (a, b) => a.endedAt - b.endedAt || (a.payer.path < b.payer.path ? -1 : 1),
    );
    this.#accounts = accounts;
    // An open-addressed table: a Map of a million large numbers takes several times the time and memory.
    const size = accounts.reduce((sum, { table }) => sum + rowCount(table), 0) * 2 + 1;
    const holders = new Uint32Array(size);
    const rows = new Uint32Array(size);
    for (const [i, { table, owned }] of accounts.entries()) {
      for (let row = 0; row < owned.length; row++) {
        const key = keyAt(table, row);
        let slot = (key >>> 1) % size;
        while (holders[slot] !== 0 && keyAt(accounts[holders[slot]! - 1]!.table, rows[slot]!) !== key)
          slot = (slot + 1) % size;
        if (holders[slot] !== 0) {
          const rival = accounts[holders[slot]! - 1]!;
          const rivalRow = rows[slot]!;
          const lead = outputAt(table, row) - outputAt(rival.table, rivalRow);
          if (lead < 0 || (lead === 0 && (secondHandAt(table, row) || !secondHandAt(rival.table, rivalRow))))
            continue;
          rival.owned[rivalRow] = 0;
        }
        owned[row] = 1;
        holders[slot] = i + 1;
        rows[slot] = row;
      }
    }
  }

  /** Visits transcript by transcript, and within one in the order of its calls. */
  each(visit: (charge: Charge, payer: Payer) => void): void {
    for (const { table, owned, payer } of this.#accounts) {
      for (let row = 0; row < owned.length; row++) if (owned[row] === 1) visit(chargeAt(table, row), payer);
    }
  }
}
