// A proxy that cuts leaves a file named for its port. An installed plugin whose client calls that port
// then makes no cuts of its own.
import fs from "node:fs";
import { removeFile } from "../system/files.ts";
import { writeWhole } from "../system/drafts.ts";
import { proxyMarkFile } from "./contract.ts";

/** Either way, this replaces what a killed proxy left for the port. */
export function markProxy(home: string, port: number, cuts: boolean): void {
  const file = proxyMarkFile(home, port);
  if (cuts) writeWhole(file, `${JSON.stringify({ version: 1, pid: process.pid })}\n`);
  else if (fs.existsSync(file)) removeFile(file);
}
