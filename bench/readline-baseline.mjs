// The obvious way to read transcripts, and nothing more.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";

let records = 0;
for (const file of process.argv.slice(2)) {
  for await (const line of createInterface({ input: createReadStream(file), crlfDelay: Infinity })) {
    try {
      JSON.parse(line);
      records++;
    } catch {
      // Real transcripts have the odd damaged line.
    }
  }
}
console.log(records);
