// Takes the README's picture of the dashboard, on the samples.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bareEnv, here, lagan } from "../bench/measure.mjs";
import { start } from "../bench/servers.mjs";
import { launchChromium, settled } from "../test/support/chromium.mjs";

const home = mkdtempSync(join(tmpdir(), "lagan-screenshot-"));
const stops = [];
try {
  const { url } = await start([lagan, "ui", "--demo", "--json"], home, stops);
  const browser = await launchChromium(bareEnv(home));
  stops.push(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1240, height: 1100 }, deviceScaleFactor: 1.5 });
  await page.goto(`${url}#/sessions?search=permits`);
  await page.click("[data-row]");
  await page.waitForSelector(".treemap");
  await settled(page);
  const { y, height } = await page.locator(".treemap").boundingBox();
  await page.screenshot({
    path: here("../docs/dashboard.png"),
    fullPage: true,
    clip: { x: 0, y: 0, width: 1240, height: y + height + 12 },
  });
} finally {
  await Promise.all(stops.map((stop) => stop()));
  rmSync(home, { recursive: true, force: true });
}
