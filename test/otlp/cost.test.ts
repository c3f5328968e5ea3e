import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bill, prompted } from "../support/billing.ts";
import {
  answering,
  expectTotalsOnce,
  hanging,
  IMPATIENT,
  scratchCollector,
  taking,
  total,
  type Fault,
} from "../support/collector.ts";
import { filesUnder, read, scratchHome } from "../support/lagan.ts";
import { cutSession, running } from "../support/proxied.ts";
import { Builder, ordinary } from "../support/transcript.ts";

async function team(...sessions: Builder[]) {
  const home = await scratchHome();
  const collector = await scratchCollector();
  for (const session of sessions) home.save(session);
  const args = ["cost", "--otlp", collector.url];
  return {
    home,
    collector,
    args,
    send: (flags: string[] = [], env: Record<string, string> = {}) => home.json([...args, ...flags], { env }),
    fail: async (env: Record<string, string> = {}) => {
      const { code, stdout, stderr } = await home.run([...args, "--json"], { env: { ...IMPATIENT, ...env } });
      expect(code, stderr).toBe(1);
      return { stderr, otlp: JSON.parse(stdout).otlp };
    },
  };
}

function withCalls(count: number) {
  const session = prompted();
  for (let i = 0; i < count; i++) bill(session, { input: i + 1, output: 7 });
  return session;
}

const streamed = (session: Builder, output: number) =>
  bill(
    session,
    { input: 10, output },
    { message: { id: "msg_long", stop_reason: output > 1 ? "end_turn" : null } },
  );

test("a call is one span in the GenAI conventions, with nothing of the conversation", async () => {
  const session = bill(prompted(), { input: 3, output: 50, write5m: 20_000, read: 100 });
  session.clock += 3_600_000;
  session.user("The secret plan.");
  bill(session, { input: 4, output: 60, write5m: 20_500 });
  const { collector, send } = await team(session);
  const { totals, otlp } = await send([], {
    OTEL_RESOURCE_ATTRIBUTES: "user.name=user-1,team=core%2Cweb",
    OTEL_EXPORTER_OTLP_COMPRESSION: "gzip",
    OTEL_TRACES_SAMPLER: "always_off",
    OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT: "1",
    OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT: "2",
  });
  expect(otlp).toMatchObject({ sentSpans: 2, sentRequests: 2, pendingSpans: 0, error: null });
  expectTotalsOnce(collector.spans, totals);
  const [span] = collector.spans;
  expect(span).toMatchObject({
    name: "chat claude-opus-5-6",
    at: session.clock,
    resource: { "service.name": "lagan", "user.name": "user-1", team: "core,web" },
  });
  expect(span!.attributes).toEqual({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.request.model": "claude-opus-5-6",
    "gen_ai.response.model": "claude-opus-5-6",
    "gen_ai.agent.name": "main",
    "gen_ai.conversation.id": session.id,
    "gen_ai.usage.input_tokens": 20_504,
    "gen_ai.usage.output_tokens": 60,
    "gen_ai.usage.cache_creation.input_tokens": 20_500,
    "gen_ai.usage.cache_write.input_tokens": 20_500,
    "gen_ai.usage.cache_read.input_tokens": 0,
    "lagan.usage.uncached_input_tokens": 4,
    "lagan.requests": 1,
    "lagan.revision": 0,
    "lagan.basis": "billed",
    "lagan.cost.usd": expect.any(Number),
    "lagan.miss.cause": "idle",
    "lagan.miss.tokens": 20_100,
    "lagan.miss.usd": expect.any(Number),
  });
  expect(collector.posts.map(({ path }) => path)).toEqual(["/v1/traces"]);
  expect(collector.posts[0]!.body.toString()).not.toMatch(/secret|Work on|Done|made/);
});

test("each destination gets what it lacks, of the selection only", async () => {
  const early = ordinary("early");
  const late = ordinary("late", Date.UTC(2026, 10, 20));
  const { home, collector, send } = await team(early, late);
  await send(["--project", "elsewhere"]);
  expect(collector.posts).toEqual([]);
  const some = await send(["--since", "2026-11-10", "--otlp-projects"]);
  expectTotalsOnce(collector.spans, some.totals);
  expect(collector.spans[0]!.attributes["lagan.project"]).toBe("up");
  const { totals } = await send();
  expect(totals.requests).toBe(2 * some.totals.requests);

  await home.json(["delete", "--session", early.id, "--yes"]);
  const again = await home.json(["cost", "--otlp", `${collector.url}/v1/traces/`]);
  expect(again.otlp).toMatchObject({ sentSpans: 0, pendingSpans: 0, error: null });
  expectTotalsOnce(collector.spans, totals);

  const other = await scratchCollector();
  await home.json(["cost", "--otlp", other.url]);
  expect(other.spans.map(({ id }) => id).toSorted()).toEqual(collector.spans.map(({ id }) => id).toSorted());
});

test("a call that grows is corrected, and an earlier copy of it changes nothing", async () => {
  const session = streamed(prompted(), 1);
  const { home, collector, send } = await team(session);
  home.write("old/project/copy.jsonl", session.text());
  await send();
  home.save(streamed(session, 900));
  const { totals, otlp } = await send();
  expect(otlp).toMatchObject({ sentSpans: 1, sentRequests: 0 });
  expect((await send(["--dir", join(home.home, "old")])).otlp.sentSpans).toBe(0);
  expect(totals.outputTokens).toBe(900);
  expectTotalsOnce(collector.spans, totals);
});

test("after a lost acknowledgement the same span comes again, even if the call has grown", async () => {
  const session = streamed(prompted(), 1);
  const { home, collector, send, fail } = await team(session);
  collector.answer = (response, { spans }, kept) => (kept.push(...spans), response.destroy());
  await fail();
  collector.answer = taking;
  home.save(streamed(session, 900));
  const { totals } = await send();
  const [first, ...rest] = collector.spans;
  expect(rest[0]).toEqual(first);
  expectTotalsOnce(rest, totals);
});

test("an unpriced call has no cost until its price is set", async () => {
  const session = prompted();
  session.model = "house-model";
  const { home, collector, send } = await team(bill(session, { input: 1e6 }));
  await send();
  expect(collector.spans[0]!.attributes).toMatchObject({ "lagan.basis": "unpriced", "lagan.requests": 1 });
  expect(collector.spans[0]!.attributes).not.toHaveProperty(["lagan.cost.usd"]);
  home.write(
    ".lagan/config.json",
    JSON.stringify({
      models: { "house-model": { prices: { input: 2, output: 8, write5m: 2, write1h: 2, read: 1 } } },
    }),
  );
  const { totals } = await send();
  expect(totals.usd).toBe(2);
  expectTotalsOnce(collector.spans, totals);
});

test.each<[string, Fault | undefined, RegExp]>([
  ["is down", undefined, /ECONNREFUSED/],
  ["hangs", hanging, /timed out/],
  ["is busy", answering(503, "", { "retry-after": "60" }), /503 Service Unavailable/],
  ["wants a key", answering(401), /401.*OTEL_EXPORTER_OTLP_HEADERS/],
  ["redirects", answering(307, "", { location: "/login" }), /redirects are not followed/],
  ["is a web page", answering(200, "<p>Sign in", { "content-type": "text/html" }), /not as an OTLP/],
  ["is another API", answering(200, '{"error":"no such route"}'), /not as an OTLP/],
  [
    "rejects all",
    answering(200, '{"partialSuccess":{"rejectedSpans":"3","errorMessage":"too old"}}'),
    /too old/,
  ],
])("nothing is lost to a collector that %s", async (_, fault, message) => {
  const { collector, send, fail } = await team(withCalls(3));
  if (fault) collector.answer = fault;
  else collector.down();
  const { stderr, otlp } = await fail();
  expect(stderr).toMatch(message);
  expect(stderr).toMatch(/\b3\.$/m);
  expect(otlp).toMatchObject({ sentSpans: 0, pendingSpans: 3, error: expect.stringMatching(message) });
  collector.answer = taking;
  if (!fault) await collector.up();
  const { totals } = await send();
  expectTotalsOnce(collector.spans, totals);
});

test("a 429 is waited out, and a 413 makes the batches smaller", async () => {
  const { collector, send } = await team(withCalls(9));
  collector.answer = (response, post, kept) => {
    const limit = post.spans.length > 3 ? answering(413) : taking;
    (collector.posts.length === 1 ? answering(429, "", { "retry-after": "1" }) : limit)(response, post, kept);
  };
  const { totals } = await send();
  expectTotalsOnce(collector.spans, totals);
});

test("a batch that was taken in part is reported, and not repeated", async () => {
  const { collector, send, fail } = await team(withCalls(3));
  // partial_success { rejected_spans: 1, error_message: "old" }
  collector.answer = answering(200, Buffer.from("0a07080112036f6c64", "hex"), {
    "content-type": "application/x-protobuf",
  });
  const { stderr, otlp } = await fail({ OTEL_EXPORTER_OTLP_PROTOCOL: "http/protobuf" });
  expect(stderr).toMatch(/dropped 1 of 3 spans.*: old/);
  expect(otlp).toMatchObject({ sentSpans: 2, rejectedSpans: 1 });
  expect((await send()).otlp).toMatchObject({ sentSpans: 0, rejectedSpans: 1 });
  expect(collector.posts.map(({ headers }) => headers["content-type"])).toEqual(["application/x-protobuf"]);
});

test("credentials reach the collector, and neither the output nor the disk", async () => {
  const { home, collector } = await team(withCalls(1));
  const echo = { partialSuccess: { rejectedSpans: 1, errorMessage: "bad token-4711 or hunter22" } };
  collector.answer = answering(200, JSON.stringify(echo));
  const { stdout, stderr } = await home.run(
    ["cost", "--json", "--otlp", collector.url.replace("//", "//ada:hunter22@")],
    {
      env: { OTEL_EXPORTER_OTLP_HEADERS: "x-team-key=Key%20token-4711" },
    },
  );
  expect(collector.posts[0]!.headers).toMatchObject({
    "x-team-key": "Key token-4711",
    authorization: `Basic ${btoa("ada:hunter22")}`,
  });
  expect([stdout, stderr, ...filesUnder(home.store).map(read)].join()).not.toMatch(/hunter22|token-4711/);
});

test("a torn line is survived, a newer format is refused, and without the file all goes again", async () => {
  const { home, collector, send, fail } = await team(withCalls(2));
  await send();
  const [file] = filesUnder(join(home.store, "exported"));
  appendFileSync(file!, '{"v":1,"offe');
  expect((await send()).otlp).toMatchObject({ sentSpans: 0, warnings: [expect.stringContaining("damaged")] });
  appendFileSync(file!, '\n{"v":2}\n');
  expect((await fail()).stderr).toContain("newer lagan");
  rmSync(file!);
  await send();
  expect(collector.spans.slice(2)).toEqual(collector.spans.slice(0, 2));
});

test("bad settings are named, and nothing is sent", async () => {
  const { home, collector, args } = await team(withCalls(1));
  const cases: [string[], Record<string, string>, string][] = [
    [["cost", "--otlp", "ada:hunter22@host"], {}, "http or https URL"],
    [["cost", "--otlp", `${collector.url}?key=hunter22`], {}, "no ? or #"],
    [["cost", "--otlp", `${collector.url}/v1/metrics`], {}, "sends spans"],
    [["cost", "--otlp-projects"], {}, "needs --otlp"],
    [[...args, "--demo"], {}, "made-up calls"],
    [args, { OTEL_RESOURCE_ATTRIBUTES: "no-value" }, "OTEL_RESOURCE_ATTRIBUTES must be"],
    [args, { OTEL_EXPORTER_OTLP_HEADERS: "Authorization: hunter22" }, "OTEL_EXPORTER_OTLP_HEADERS must be"],
  ];
  for (const [given, env, message] of cases) {
    const { code, stderr } = await home.run(given, { env });
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
    expect(stderr).not.toContain("hunter22");
  }
  await home.json(["cost"], { env: { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url } });
  expect(collector.posts).toEqual([]);
});

test("savings add up to those of lagan savings as a session goes on", async () => {
  const { home, proxy, turn } = await cutSession();
  const collector = await scratchCollector();
  const cuts = () => collector.spans.filter(({ name }) => name === "lagan cut");
  await home.json(["cost", "--otlp", collector.url, "--project", "elsewhere"]);
  expect(collector.spans).toEqual([]);
  for (const spans of [1, 2]) {
    await turn([running(2), { text: "Done." }]);
    await proxy.settle();
    const cost = await home.json(["cost", "--otlp", collector.url]);
    const { totals } = await home.json(["savings"]);
    expect(totals.savedUsd).not.toBe(0);
    expect(total(cuts(), "lagan.savings.usd")).toBeCloseTo(totals.savedUsd, 10);
    expect([cuts().length, total(cuts(), "lagan.cuts")]).toEqual([spans, totals.cuts]);
    expectTotalsOnce(collector.spans, cost.totals);
  }
  expect(cuts()[0]!.attributes).toMatchObject({ "lagan.basis": "modelled", "lagan.cut.kind": "proxy" });
});

test("cache writes go under both their names, and an empty answer from just any server is no receipt", async () => {
  const { collector, send, fail } = await team(bill(prompted(), { write5m: 900 }));
  const answer = collector.answer;
  collector.answer = (response) => response.end();
  expect((await fail()).stderr).toContain("not as an OTLP collector");
  collector.answer = answer;
  await send();
  expect(collector.spans[0]!.attributes).toMatchObject({
    "gen_ai.usage.cache_creation.input_tokens": 900,
    "gen_ai.usage.cache_write.input_tokens": 900,
  });
});
