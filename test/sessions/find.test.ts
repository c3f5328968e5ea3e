import { basename, dirname } from "node:path";
import { expect, test } from "vitest";
import { listSessions } from "../../src/sessions/find.ts";
import { scratchHome } from "../support/lagan.ts";
import { ordinary } from "../support/transcript.ts";

test("the start of an id, in any letter case, lists only the sessions that have it", async () => {
  const home = await scratchHome();
  const text = ordinary().text();
  const first = home.write(".claude/projects/p/abc1.jsonl", text);
  for (const id of ["ABC2", "xabc"]) home.write(`.claude/projects/p/${id}.jsonl`, text);
  home.write(".claude/projects/p/abc-log.jsonl", '{"level":"info"}\n');
  const listed = (idStart?: string) =>
    listSessions([dirname(dirname(first))], undefined, idStart)
      .files.map((file) => basename(file, ".jsonl"))
      .toSorted();

  expect(listed()).toEqual(["ABC2", "abc1", "xabc"]);
  expect(listed("aBc")).toEqual(["ABC2", "abc1"]);
  expect(listed("abc2")).toEqual(["ABC2"]);
  expect(listed("")).toEqual([]);
});
