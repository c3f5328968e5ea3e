// A thread that the real Codex has taken back to an earlier prompt.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect, test } from "vitest";
import { filesUnder, read } from "../../support/lagan.ts";
import { available, stage, type Stage } from "../../support/real-client/other-clients.ts";

const via = ["lagan", "run", "--max-context", "20k"];

/** Goes back to before the last prompt, as Codex's screen does when it is edited. */
async function revert({ home }: Stage, threadId: string) {
  const server = spawn("codex", ["app-server"], {
    env: home.env,
    cwd: home.cwd,
    stdio: ["pipe", "pipe", "ignore"],
    timeout: 60_000,
  });
  const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
  async function ask(method: string, params: object) {
    server.stdin.write(`${JSON.stringify({ id: method, method, params })}\n`);
    for (;;) {
      const { id, result, error } = JSON.parse((await lines.next()).value);
      expect(error).toBeUndefined();
      if (id === method) return result;
    }
  }
  await ask("initialize", {
    clientInfo: { name: "test", version: "1" },
    capabilities: { experimentalApi: true },
  });
  await ask("thread/resume", { threadId });
  const { data } = await ask("thread/turns/list", { threadId, sortDirection: "desc" });
  await ask("thread/revert", { threadId, beforeTurnId: data[0].id });
  server.stdin.end();
  await once(server, "close");
}

test.runIf(available)(
  "a reverted thread is cut, billed, forked and moved without what it abandoned",
  { timeout: 200_000 },
  async () => {
    const on = await stage("codex", "openai");
    const wordsIn = (text: string) => text.match(/(?:Study|Delete|Archive|Send) the \w+\./g);
    const KEPT = ["Study the files.", "Archive the drafts."];
    await on.turn(KEPT[0]!, on.reads(12, 400), { via });
    const [{ id }] = (await on.json("sessions")).sessions;
    const firstTurn = on.seen().length;
    await on.turn("Delete the drafts.", on.reads(2), { via, resume: id });
    await revert(on, id);
    const rollouts = () => filesUnder(join(on.home.home, ".codex", "sessions"));
    expect(rollouts()).toHaveLength(2);
    expect((await on.json("sessions")).sessions).toMatchObject([{ id }]);

    const before = on.seen().length;
    await on.turn(KEPT[1]!, [on.shell("echo archived")], { via, resume: id });
    // The proxy repeats its cuts, so the history up to the edited prompt is still in the cache.
    const { sent, usage } = on.seen()[before]!;
    expect(wordsIn(sent)).toEqual(KEPT);
    expect(sent).not.toContain("big2 line 200 ");
    expect(usage!.input).toBeLessThan(100);

    expect((await on.json("sessions")).sessions).toMatchObject([{ id }]);
    for (const args of [[], [id]])
      expect((await on.json("cost", ...args)).totals.requests).toBe(on.seen().length);
    expect(await on.json("context", id, "--prompts")).toMatchObject({
      prompts: [{ requests: firstTurn }, { requests: 2 }],
      abandoned: { requests: 3 },
    });
    const savings = await on.json("savings");
    expect(savings.unjoined).toBe(0);
    expect(savings.cuts).not.toEqual([]);

    const moved = await on.json("branch", id, "--to", "pi");
    expect(new Set(wordsIn(read(moved.forkPath)))).toEqual(new Set(KEPT));
    const { forkId, forkPath } = await on.json("trim", id);
    for (const file of rollouts()) if (file !== forkPath) rmSync(file);
    await on.turn("Send the rest.", [], { resume: forkId });
    expect(wordsIn(on.seen().at(-1)!.sent)).toEqual([...KEPT, "Send the rest."]);
    expect(on.seen().flatMap(({ error }) => error ?? [])).toEqual([]);
  },
);
