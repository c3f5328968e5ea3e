// Starts the system's Chromium with a home of its own and no background traffic.
import { chromium } from "playwright-core";
import which from "which";

export const chromiumPath =
  process.env.LAGAN_TEST_CHROMIUM ??
  ["chromium", "chromium-browser", "google-chrome"]
    .map((name) => which.sync(name, { nothrow: true }))
    .find(Boolean);

export function launchChromium(env) {
  if (!chromiumPath) throw new Error("Chromium is not on the PATH. Install it, or set LAGAN_TEST_CHROMIUM.");
  return chromium.launch({ executablePath: chromiumPath, env, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until nothing on the page is loading. With `asides` false, panels that replay sessions may still be. */
export async function settled(page, asides = true) {
  const busy = asides ? '[aria-busy="true"]' : '[aria-busy="true"]:not([data-aside], [data-aside] *)';
  await page.evaluate(async (selector) => {
    const frame = () => new Promise(requestAnimationFrame);
    const isCalm = () => document.querySelector("main *") && !document.querySelector(selector);
    const change = () =>
      new Promise((resolve) =>
        new MutationObserver((_, observer) => resolve(observer.disconnect())).observe(document, {
          subtree: true,
          childList: true,
          attributes: true,
        }),
      );
    // A view that has just loaded can start loading a part of itself.
    for (let calm = 0; calm < 3; await (calm > 0 ? frame() : change())) calm = isCalm() ? calm + 1 : 0;
  }, busy);
}
