import { copyFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { recall } from "../../src/index.ts";
import { runClient } from "../client/index.ts";
import { read, scratchHome } from "../support/lagan.ts";
import { pointerIds, recordsIn } from "../support/transcript.ts";
import { scratchApi, sentBlocks, sentOfType } from "../support/wire.ts";
import { asPercent, mainSessions } from "./corpus.ts";

const LEVELS = ["safe", "standard", "max"];
const sizes: { level: string; long: boolean; before: number; after: number }[] = [];
const totals = { forks: 0, cuts: 0 };

type Request = Parameters<typeof sentBlocks>[0];

const sentSize = (request: Request) =>
  ["text", "tool_use", "tool_result"]
    .flatMap((type) => sentOfType(request, type))
    .reduce((sum, block) => sum + JSON.stringify(block).length, 0);

/** What the client or lagan added opens with one of these. Whatever else a user's message holds was typed. */
const FROM_CLIENT =
  /^(?:<system-reminder>|<bash-stdout>|<local-command-stdout>|\[Orphaned tool result|\[lagan:)/;

function said(request: Request) {
  return sentBlocks(request).flatMap(({ role, block: { text } }) => {
    if (typeof text !== "string") return [];
    if (role === "system") return text.match(/The user sent a new message.*\n.*/g) ?? [];
    return role === "user" && FROM_CLIENT.test(text) ? [] : [text.trim()];
  });
}

/** What stood in the source wherever the fork has a pointer, found without lagan's reader. */
function* replaced(original: unknown, forked: unknown): Generator<[id: string, bytes: Buffer]> {
  const ids = pointerIds(JSON.stringify(forked));
  if (ids.length === 0) return;
  const data = (original as { source?: { data?: string } }).source?.data;
  if (typeof original === "string") yield [ids[0]!, Buffer.from(original)];
  else if (data !== undefined) yield [ids[0]!, Buffer.from(data, "base64")];
  else
    for (const [key, value] of Object.entries(forked as object))
      yield* replaced(Reflect.get(original as object, key), value);
}

test.for(mainSessions)("$id resumes and recalls at every level", async ({ id, file, requests }) => {
  const [home, api] = [await scratchHome(), await scratchApi()];
  const source = home.transcriptPath(id);
  const resume = async (session: string, env = {}) => {
    const before = api.requests.length;
    const run = await runClient(home, api, {
      prompt: "Go on.",
      resume: session,
      model: "claude-opus-5-6",
      env,
    });
    expect([
      run.exitCode,
      api.requests.slice(before).map((request) => [request.class, request.status]),
    ]).toEqual([0, [["main", 200]]]);
    return api.requests[before]!;
  };
  copyFileSync(file, source);
  const untrimmed = await resume(id, { DISABLE_AUTO_COMPACT: "1" });
  copyFileSync(file, source);
  // With --out, even a session that has nothing to cut gets a fork to resume.
  const reports = await Promise.all(
    LEVELS.map((level) => home.json(["trim", id, "--level", level, "--out", home.projectDir])),
  );
  rmSync(source);
  const originals = new Map(
    recordsIn(read(file).replace(/\}(\{"(?:parentUuid|type)":)/g, "}\n$1")).map((record) => [
      record.uuid,
      record,
    ]),
  );

  for (const { level, forkId, forkPath, cuts } of reports) {
    const pairs = recordsIn(read(forkPath)).flatMap((record) => [
      ...replaced(originals.get(record.uuid), record),
    ]);
    expect(pairs.map(([cut]) => cut)).toEqual(cuts.map((cut: { id: string }) => cut.id));
    expect(pairs.filter(([cut, bytes]) => !recall(home.store, cut).bytes.equals(bytes))).toEqual([]);

    const trimmed = await resume(forkId);
    expect(said(trimmed)).toEqual(said(untrimmed));
    sizes.push({ level, long: requests >= 50, before: sentSize(untrimmed), after: sentSize(trimmed) });
    totals.forks++;
    totals.cuts += cuts.length;
  }
});

test("sent size falls by at least 54% at standard and 63% at max", () => {
  const fall = (level: string, onlyLong: boolean) => {
    const pooled = sizes.filter((size) => size.level === level && (size.long || !onlyLong));
    return (
      1 -
      pooled.reduce((sum, size) => sum + size.after, 0) / pooled.reduce((sum, size) => sum + size.before, 0)
    );
  };
  console.log(`${totals.forks} forks resumed, ${totals.cuts} cuts recalled`);
  for (const level of LEVELS)
    console.log(
      `${level}: ${asPercent(fall(level, true))} less sent with 50 or more requests, ${asPercent(fall(level, false))} over all`,
    );
  expect(totals.forks).toBeGreaterThan(200);
  for (const onlyLong of [true, false]) {
    expect(fall("standard", onlyLong)).toBeGreaterThanOrEqual(0.54);
    expect(fall("max", onlyLong)).toBeGreaterThanOrEqual(0.63);
  }
});
