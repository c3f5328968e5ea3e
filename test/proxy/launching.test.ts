// What the proxy must take over from the client's settings, to reach what the client can.
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { shimTarget } from "../../src/system/programs.ts";
import { scratchHome, type Home } from "../support/lagan.ts";

const canSign = process.platform !== "win32" && spawnSync("openssl", ["version"]).status === 0;

/** Runs a stand-in for the client that asks its base URL once, and prints the status. */
function runThroughProxy(home: Home, settings: object, env = {}) {
  home.write(".claude/settings.json", JSON.stringify({ env: settings }));
  const client = home.write(
    "bin/claude",
    `#!${process.execPath}\nfetch(process.env.ANTHROPIC_BASE_URL + "/v1/models").then((r) => console.log(r.status));`,
  );
  chmodSync(client, 0o755);
  return home.spawn(["run", "--proxy", "claude"], {
    env: { ...env, PATH: `${dirname(client)}:${home.env.PATH}` },
  });
}

describe.runIf(canSign)("run --proxy claude", () => {
  test("trusts the certificates that the client does, and presents the client's own", async () => {
    const home = await scratchHome();
    const cert = join(home.home, "cert.pem");
    const key = join(home.home, "key.pem");
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
    const pem = readFileSync(cert);
    const server = createServer(
      { cert: pem, key: readFileSync(key), ca: pem, requestCert: true },
      (_, response) => response.end(),
    );
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => server.close().closeAllConnections());
    const base = { ANTHROPIC_BASE_URL: `https://127.0.0.1:${(server.address() as AddressInfo).port}` };
    const own = { ...base, CLAUDE_CODE_CLIENT_CERT: cert, CLAUDE_CODE_CLIENT_KEY: key };
    const statusWith = async (settings: object, env = {}) =>
      (await runThroughProxy(home, settings, env)).stdout.trim();
    expect(await statusWith({ ...own, NODE_EXTRA_CA_CERTS: cert })).toBe("200");
    expect(await statusWith(own, { SSL_CERT_FILE: cert })).toBe("200");
    expect(await statusWith(own)).toBe("502");
    expect(await statusWith({ ...base, NODE_EXTRA_CA_CERTS: cert })).toBe("502");
  });

  test("refuses a platform that would bypass it", async () => {
    const settings = {
      ANTHROPIC_BASE_URL: "http://127.0.0.1:9",
      CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD: "1",
    };
    expect((await runThroughProxy(await scratchHome(), settings)).code).toBe(3);
  });
});

test.each([
  ['"%dp0%\\node_modules\\client\\bin\\claude.exe"   %*', ["C:\\npm\\node_modules\\client\\bin\\claude.exe"]],
  [
    'IF EXIST "%dp0%\\node.exe" (\r\n"%_prog%"  "%dp0%\\node_modules\\client\\cli.js" %*',
    [process.execPath, "C:\\npm\\node_modules\\client\\cli.js"],
  ],
  ["call other.cmd %*", undefined],
])("the .cmd file %j starts %j", (text, target) => {
  expect(shimTarget("C:\\npm\\claude.cmd", text)).toEqual(target);
});
