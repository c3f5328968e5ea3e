// Where a branch's transcript, subagents, saved tool outputs and tasks go.
import { randomUUID } from "node:crypto";
import path from "node:path";
import { JsonBytes } from "../../../base/json-spans.ts";
import { TRANSCRIPT, type Snapshot } from "../../../store/content/snapshots.ts";
import { eachFileLine } from "../../../system/lines.ts";
import { TASK_LIST, type BranchFiles, type SideFile, type WriteRaw } from "../../forking.ts";
import { parseRecords } from "../transcript/records.ts";
import { TASK_FILE, taskFolder } from "./task-list.ts";
import { zeroUsage } from "./write.ts";

/** A subagent's requests were billed to the source, so its copy has no usage. */
function copySubagent(file: string, id: string, write: WriteRaw): void {
  eachFileLine(file, undefined, (line) => {
    for (const { offset, length } of parseRecords(file, line)) {
      const start = offset - line.offset;
      const json = new JsonBytes(line.bytes.toString("latin1", start, start + length));
      zeroUsage(json);
      json.replace(["sessionId"], JSON.stringify(id));
      write(`${json.edited()}\n`);
    }
  });
}

export function planBranchFiles({ files }: Snapshot, folder: string): BranchFiles {
  const id = randomUUID();
  const ownFolder = path.join(folder, id);
  const rewrite = (source: string, write: WriteRaw): void => copySubagent(source, id, write);
  const file = `${ownFolder}.jsonl`;
  const tasks = taskFolder(file);
  return {
    file,
    sideFiles: files.flatMap((stored): SideFile[] => {
      // A `.record` file logs the client's side requests, which a copy would bill a second time.
      if (stored.path === TRANSCRIPT || /\.record$/i.test(stored.path)) return [];
      if (stored.path.startsWith(TASK_LIST)) {
        const name = stored.path.slice(TASK_LIST.length);
        return tasks && TASK_FILE.test(name) ? [{ stored, target: path.join(tasks, name) }] : [];
      }
      const target = path.join(ownFolder, ...stored.path.split("/"));
      return [{ stored, target, rewrite: /\.jsonl$/i.test(stored.path) ? rewrite : undefined }];
    }),
    notes: files.some((stored) => stored.path.startsWith("tool-results/"))
      ? [`Tool outputs that were saved to files are now in ${path.join(ownFolder, "tool-results")}.`]
      : [],
  };
}
