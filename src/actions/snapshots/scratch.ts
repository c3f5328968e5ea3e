// Puts a snapshot's chunks together as a temporary file, since clients read sessions from files.
import fs from "node:fs";
import path from "node:path";
import { attempt, makePrivateFolder } from "../../system/files.ts";
import { scratchFolder } from "../../store/home.ts";

/** The caller holds a lease, which tells `gc` that the folder is in use. */
export function withScratchFile<T>(
  home: string,
  name: string,
  bytes: Iterable<Buffer>,
  work: (file: string) => T,
): T {
  const parent = scratchFolder(home);
  makePrivateFolder(parent);
  const folder = attempt(`write in ${parent}`, () => fs.mkdtempSync(parent + path.sep));
  try {
    const file = path.join(folder, name);
    attempt(`write in ${parent}`, () => {
      fs.writeFileSync(file, "", { mode: 0o600 });
      for (const chunk of bytes) fs.appendFileSync(file, chunk);
    });
    return work(file);
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}
