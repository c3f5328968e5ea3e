// When a session was last used, read from the end of its files.
import fs from "node:fs";
import path from "node:path";
import { unlessFault } from "../../base/errors.ts";
import { asObject, parseJson, type JsonObject } from "../../base/json.ts";
import { listFiles, listFolder, modifiedMs } from "../../system/files.ts";
import { sideFolder, UUID } from "./locate.ts";
import { readLastRefreshTime } from "./model-calls.ts";
import { readFromEnd, recordTime } from "./transcript/records.ts";

/** The time of the last message; 0 if none is near the end. */
export function readLastMessageTime(file: string): number {
  const stamp = readFromEnd(file, (line) =>
    /"type": ?"(?:user|assistant)"/.test(line)
      ? [...line.matchAll(/"timestamp": ?"([^"]+)"/g)].at(-1)?.[1]
      : undefined,
  );
  return Date.parse(stamp ?? "") || 0;
}

/** The client writes its own error messages as replies of a made-up model. */
const isFromProvider = (row: JsonObject): boolean => asObject(row.message)?.model !== "<synthetic>";

/** The time of the last assistant's row that `counts`, in any of these files that can be read. */
function findLastReply(files: readonly string[], counts: (row: JsonObject) => boolean): number {
  function replyTime(line: string): number | undefined {
    const row = line.includes('"assistant"') ? asObject(parseJson(line)) : undefined;
    return (row?.type === "assistant" && counts(row) && recordTime(row)) || undefined;
  }
  return Math.max(0, ...files.map((file) => unlessFault(() => readFromEnd(file, replyTime)) ?? 0));
}

/** When the main conversation was last answered or refreshed. `session` comes from a request's header, so it is checked. */
export function readLastAnswerTime(session: string, roots: readonly string[]): number | undefined {
  if (!UUID.test(session.toLowerCase())) return undefined;
  return unlessFault(() => {
    const files = roots
      .flatMap((root) => [root, ...listFolder(root).map(({ name }) => path.join(root, name))])
      .map((folder) => path.join(folder, `${session}.jsonl`))
      .filter(fs.existsSync);
    const answeredAt = findLastReply(files, (row) => !row.isSidechain && isFromProvider(row));
    return Math.max(answeredAt, ...files.map((file) => readLastRefreshTime(file) ?? 0)) || undefined;
  });
}

/** The last reply to the session or to its latest subagent. A refusal counts too, since it comes with the quota's figures. */
export function readLastReplyTime(file: string): number | undefined {
  const agents = (unlessFault(() => listFiles(path.join(sideFolder(file), "subagents"), ".jsonl")) ?? [])
    .map((agent) => ({ agent, at: modifiedMs(agent) }))
    .toSorted((a, b) => b.at - a.at);
  const files = agents[0] ? [file, agents[0].agent] : [file];
  return findLastReply(files, (row) => isFromProvider(row) || Boolean(row.quotaLimits)) || undefined;
}
