// Who may read the dashboard.
import { once } from "node:events";
import { request } from "node:http";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { startUi } from "../support/dashboard.ts";
import { scratchHome } from "../support/lagan.ts";
import { proxied } from "../support/proxied.ts";
import { ordinary } from "../support/transcript.ts";

async function get(url: string, headers: Record<string, string> = {}, method = "GET") {
  const [response] = await once(request(url, { headers, method }).end(), "response");
  return {
    status: response.statusCode,
    headers: response.headers,
    body: (await response.toArray()).join(""),
  };
}

async function expectGuarded(url: string) {
  const { origin, host } = new URL(url);
  const report = `${url}api/sessions`;
  const wrongToken = report.replace(/.\/api/, (end) => `${end[0] === "A" ? "B" : "A"}/api`);
  const refused = await Promise.all([
    get(wrongToken),
    get(`${origin}/lagan/`),
    get(`${origin}/lagan/api/sessions`),
    get(report, { host: `rebound.example:${host.split(":")[1]}` }),
    get(report, { origin: "http://elsewhere.example" }),
    get(report, { origin: "null" }),
    get(report, { "sec-fetch-site": "same-site", "sec-fetch-dest": "script" }),
  ]);
  expect(refused.map(({ status }) => status)).toEqual(refused.map(() => 403));
  expect((await get(report, { origin })).status).toBe(200);
  expect((await get(report, {}, "POST")).status).toBe(404);
  const { status, headers } = await get(url, {
    "sec-fetch-site": "cross-site",
    "sec-fetch-dest": "document",
  });
  expect([status, headers["referrer-policy"], headers["cache-control"]]).toEqual([
    200,
    "no-referrer",
    "no-store",
  ]);
  expect(headers["content-security-policy"]).toMatch(
    /^default-src 'none'; script-src 'self'; .*frame-ancestors 'none'/,
  );
  expect(headers["content-security-policy"]).not.toContain("unsafe");
}

test("ui takes only its own token, host and origin, on 127.0.0.1 alone", async () => {
  const home = await scratchHome();
  const first = await startUi(home);
  const second = await startUi(home);
  await expectGuarded(first.url);
  const one = new URL(first.url);
  const other = new URL(second.url);
  expect((await get(other.origin + one.pathname)).status).toBe(403);
  expect((await get(`${one.origin}/`)).status).toBe(403);
  // A listener on every interface would answer on this loopback address too.
  if (process.platform === "linux")
    expect(
      await new Promise((done) =>
        connect(Number(one.port), "127.0.0.2").on("error", done).on("connect", done),
      ),
    ).toMatchObject({ code: "ECONNREFUSED" });
  expect(await home.run(["ui", "--port", one.port])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already in use"),
  });
  expect((await first.stop()).code).toBe(0);
});

test("beside the proxy it is guarded alike, and none of its requests go upstream", async () => {
  const { api, proxy, turn } = await proxied();
  await expectGuarded(proxy.dashboard);
  await turn([]);
  expect(api.requests).toHaveLength(1);
});

test("a report takes a listed session's id and never a path, and is sent again only once it changes", async () => {
  const home = await scratchHome();
  const session = ordinary();
  home.save(session);
  const outside = home.write("elsewhere/private.jsonl", session.text());
  const { url } = await startUi(home);
  for (const query of [
    `session?id=${outside}`,
    "session?id=../../../elsewhere/private",
    "session",
    "audit",
    `audit?file=${outside}`,
    `cost?id=${outside}`,
    "spend?since=someday",
    "sessions?limit=-1",
    "request?id=../x&number=1",
  ])
    expect(await get(`${url}api/${query}`), query).toMatchObject({
      status: 400,
      body: expect.not.stringContaining("bug"),
    });
  expect((await get(`${url}api/constructor`)).status).toBe(404);

  const text = `${url}api/text?id=${session.id}&part0=conversation`;
  const known = { "if-none-match": String((await get(text)).headers.etag) };
  expect((await get(text, known)).status).toBe(304);
  home.save(session.age(1));
  expect((await get(text, known)).status).toBe(200);
});

test("a URL's switches and choices mean what they say", async () => {
  const home = await scratchHome();
  const older = ordinary("older", Date.UTC(2026, 9, 1));
  const newer = ordinary("newer");
  for (const session of [older, newer]) home.save(session);
  const { url } = await startUi(home);
  const answer = (query: string) => get(`${url}api/sessions?${query}`);
  const first = async (query: string) => JSON.parse((await answer(query)).body).sessions[0].id;
  for (const no of ["", "false", "0", "No", "off"]) expect(await first(`reverse=${no}`), no).toBe(newer.id);
  for (const yes of ["1", "TRUE", "yes&sort=AGE"]) expect(await first(`reverse=${yes}`), yes).toBe(older.id);
  for (const query of ["reverse=maybe", "sort=colour"]) expect((await answer(query)).status, query).toBe(400);
});
