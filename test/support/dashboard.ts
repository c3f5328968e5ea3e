// A running `lagan ui`, and a real browser on it.
import { expect, onTestFinished } from "vitest";
import { chromiumPath, launchChromium, settled } from "./chromium.mjs";
import { startServing, type Home } from "./lagan.ts";

/** True whenever it is required, so that its absence fails. */
export const browserAvailable = chromiumPath !== undefined || process.env.LAGAN_TEST_REQUIRE_CLIENT === "1";
if (!browserAvailable) process.stderr.write("Skipping browser tests: Chromium is not on the PATH.\n");

export async function startUi(home: Home, ...flags: string[]) {
  const { output, stop } = await startServing(home, ["ui", "--json", ...flags]);
  return { url: String(JSON.parse(output()).url), stop };
}

/** Fails the test if the page throws, breaks its security policy, opens a dialog or calls another address. */
export async function browse(
  home: Home,
  url: string,
  { alsoAt = url, hasTouch = false, onEnd = onTestFinished as (end: () => Promise<void>) => void } = {},
) {
  const browser = await launchChromium(home.env);
  const context = await browser.newContext({
    viewport: { width: 1280, height: 900 },
    hasTouch,
    permissions: ["clipboard-read", "clipboard-write"],
  });
  const page = await context.newPage();
  page.setDefaultTimeout(30_000);
  const faults: string[] = [];
  page.on("pageerror", (error: Error) => faults.push(String(error)));
  page.on("dialog", () => faults.push("a dialog"));
  page.on(
    "console",
    (line: { text(): string }) => line.text().startsWith("Failed to load") || faults.push(line.text()),
  );
  page.on(
    "request",
    (request: { url(): string }) =>
      [url, alsoAt].some((own) => request.url().startsWith(own)) || faults.push(request.url()),
  );
  onEnd(async () => {
    await browser.close();
    expect(faults).toEqual([]);
  });
  const text = (selector = "main"): Promise<string> => page.locator(selector).innerText();
  return {
    page,
    text,
    async open(view: string) {
      await page.goto(`${url}#/${view}`);
      await settled(page);
    },
    async click(selector: string) {
      await page.locator(selector).first().click();
      await settled(page);
    },
    async press(...keys: string[]) {
      for (const key of keys) {
        await page.keyboard.press(key);
        await settled(page);
      }
    },
    /** The cells of a table, row by row. */
    rows: async (label: string): Promise<string[][]> =>
      (await page.locator(`table[aria-label="${label}"] tbody tr`).allInnerTexts()).map((row: string) =>
        row.split("\t").map((cell) => cell.trim()),
      ),
    tile: (label: string) => text(`section[aria-label="${label}"] strong`),
    shows: (wanted: string) => expect.poll(text).toContain(wanted),
  };
}

export const usd = (amount: number) => amount.toLocaleString("en-US", { style: "currency", currency: "USD" });
