// The entry point of the process that `exchange-process.ts` starts. It prints a space at each step, and then JSON.
import fs from "node:fs";
import { Exchange } from "./exchange.ts";

const [home = "", folder = "", id = ""] = process.argv.slice(2);
const beat = (): void => void fs.writeSync(1, " ");
beat();
process.stdout.write(JSON.stringify(new Exchange({ home, folder, id }, beat).run()));
