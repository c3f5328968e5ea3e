// The entry point of the process that `exchange-process.ts` starts. It prints a space at each step, and then JSON.
import fs from "node:fs";
import { exchangeShares } from "./exchange.ts";

const [home = "", folder = "", id = ""] = process.argv.slice(2);

function beat(): void {
  fs.writeSync(1, " ");
}

beat();
process.stdout.write(JSON.stringify(exchangeShares({ home, folder, id, beat })));
