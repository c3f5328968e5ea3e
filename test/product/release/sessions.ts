// The made-up sessions behind the golden files. Changing one changes those files: add another instead.
import { Builder, bulk, imageBlock, ordinary, thinking } from "../../support/transcript.ts";

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const NOW = Date.UTC(2026, 11, 26, 12);

/** Spelled out, since zlib's output differs between versions of Node. A black PNG of 800 by 600. */
export const PICTURE = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAyAAAAJYAQAAAACyDb/dAAAAUUlEQVR42u3BAQ0AAADCoPdPbQ8HFAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAD8G+y4AAFJyw/RAAAAAElFTkSuQmCC",
  "base64",
);

/** Something for each rule, with thinking, an image, parallel calls, a rewind and a miss. Its cache is warm. */
function rich() {
  const session = new Builder("rich", NOW - 2 * HOUR_MS);
  session.ttl = "1h";
  session.user("Make the invoices round correctly.");
  session.attach({ type: "skill_listing", content: bulk("skills", 8) });
  session.tool("Read", { file_path: "/made/up/invoice.ts" }, bulk("invoice", 400));
  session.respond([thinking, { type: "text", text: "The total is rounded twice." }]);
  session.user([{ type: "text", text: "It looks like this." }, imageBlock(PICTURE)]);
  session.parallel([
    ["Grep", { pattern: "round" }, bulk("matches", 80)],
    ["Bash", { command: "ls -R src" }, bulk("listing", 120)],
  ]);
  session.bash("npm test", `${bulk("failure", 40)}\n1 failed`, { is_error: true });
  session.tool(
    "Edit",
    { file_path: "/made/up/invoice.ts", old_string: bulk("old", 9), new_string: bulk("new", 9) },
    "Edited.",
  );
  session.tool("Write", { file_path: "/made/up/round.ts", content: bulk("round", 50) }, "Written.");
  session.tool("Read", { file_path: "/made/up/invoice.ts" }, bulk("invoice again", 400));
  session.bash("npm test", `${bulk("test", 90)}\n12 passed`);
  session.bash("ls -R src", bulk("listing", 120));
  session.tool("Read", { file_path: "/made/up/shot.png" }, [imageBlock(PICTURE)]);
  session.tool("Agent", { subagent_type: "Explore", prompt: "Find other rounding." }, bulk("report", 30));
  session.tool("mcp__docs__lookup", { topic: "rounding" }, bulk("docs", 70));
  const fixed = session.say("Fixed.");
  session.user("Try it another way.");
  session.bash("cat abandoned.txt", bulk("abandoned"));
  session.head = fixed;
  session.clock += 70 * MINUTE_MS;
  session.user("Keep the first way.");
  miss(session);
  session.tool("Read", { file_path: "/made/up/tax.ts" }, bulk("tax", 200));
  session.age(14);
  session.bash("node totals.js", bulk("totals", 50));
  session.say("All totals agree.");
  session.loose("custom-title", { customTitle: "Round the invoices" });
  return session;
}

/** A response that reads nothing from the cache. */
function miss(session: Builder) {
  const written = session.tokens - 2;
  session.respond([{ type: "text", text: "Going on." }], {
    cache_read_input_tokens: 0,
    cache_creation_input_tokens: written,
    cache_creation: { [`ephemeral_${session.ttl}_input_tokens`]: written },
  });
}

function subagent(parent: Builder) {
  const agent = new Builder("subagent", NOW - 110 * MINUTE_MS);
  agent.model = "claude-haiku-4-5";
  agent.user("Find other rounding.");
  agent.bash("grep -rn round .", bulk("found"));
  agent.say("There is none.");
  for (const record of agent.records)
    Object.assign(record, { isSidechain: true, agentId: "a1", sessionId: parent.id });
  return agent;
}

/** A compaction, a switch of model, a pause, and results that the client cleared or capped. */
function compacted() {
  const session = ordinary("compacted", NOW - 50 * HOUR_MS);
  session.compact("Summary: the parser runs twice.");
  session.say("Going on from the summary.");
  session.user("Now the exporter.");
  session.bash("cat export.log", `${bulk("log", 300)}\n... [900 lines truncated] ...\nend`);
  session.bash("cat old.log", "[Old tool result content cleared]");
  session.model = "claude-sonnet-5-6";
  miss(session);
  session.clock += 20 * MINUTE_MS;
  session.user("Back again.");
  miss(session);
  return session.age(7);
}

/** The client's own fork: it repeats its source's rows, which are billed once. */
function forkOf(source: Builder) {
  const session = new Builder("forked", NOW - 40 * HOUR_MS);
  session.records = source.records.slice(0, 6).map((record) => ({ ...record, sessionId: session.id }));
  session.head = String(session.records.at(-1)!.uuid);
  session.tokens = 23_000;
  session.user("Try a cache instead.");
  session.bash("node cache.js", bulk("cache"));
  return session.age(3);
}

/** The plugin shortened one result as it arrived and later cut the session, as `ledger` records. */
function piloted() {
  const session = new Builder("piloted", NOW - 9 * 24 * HOUR_MS);
  session.user("Tidy the build.");
  session.bash("cat build.log", bulk("build", 900));
  const shortened = session.bash("npm run lint", "[lagan:0123456789ab Bash npm run lint, 200 lines]");
  const before = session.age(6).head;
  const tokensBefore = session.tokens;
  session.clock += HOUR_MS;
  const at = new Date(session.clock).toISOString();
  session.compact("Tidy the build.");
  session.say("Going on.");
  session.user("What did the log say?");
  session.tool("mcp__lagan__recall", { id: "ba9876543210" }, bulk("build", 10));
  session.age(4);
  const cut = { v: 1, at, sessionId: session.id, tokensBefore };
  const ledger = [
    {
      ...cut,
      kind: "arrival",
      afterUuid: shortened,
      reason: "passing-check",
      tokensAfter: tokensBefore - 3000,
      contentTokens: 3000,
      ids: ["0123456789ab"],
    },
    {
      ...cut,
      kind: "plugin",
      afterUuid: before,
      reason: "cold",
      tokensAfter: 20_000,
      contentTokens: 14_000,
      ids: ["ba9876543210"],
    },
  ];
  return { session, ledger };
}

function unpriced() {
  const session = new Builder("unpriced", NOW - 35 * 24 * HOUR_MS);
  session.model = "house-model-1";
  session.user('Say "héllo", in 日本語 \u001b[31mtoo.');
  session.bash("cat words.txt", bulk("words"));
  return session.age(6);
}

function inProject(cwd: string, session: Builder) {
  for (const record of session.records) if ("cwd" in record) record.cwd = cwd;
  return session;
}

export function madeUpSessions() {
  const main = rich();
  const source = compacted();
  const pilot = piloted();
  return {
    sessions: {
      rich: main,
      compacted: source,
      forked: forkOf(source),
      piloted: pilot.session,
      unpriced: inProject("/made/other", unpriced()),
      damaged: inProject("/made/other", ordinary("damaged", NOW - 26 * HOUR_MS)),
    },
    subagent: subagent(main),
    ledger: pilot.ledger,
  };
}
