// Moves a child's clock by the milliseconds in a file, and with it the timers that are set minutes ahead.
const { readFileSync } = require("node:fs");

const LONG_MS = 120_000;
const RealDate = Date;
const realTimeout = setTimeout;
const now = () => RealDate.now() + Number(readFileSync(process.env.CLOCK_FILE, "utf8"));

globalThis.Date = new Proxy(RealDate, {
  construct: (_, args) => new RealDate(...(args.length > 0 ? args : [now()])),
  get: (_, key) => (key === "now" ? now : RealDate[key]),
});

globalThis.setTimeout = (callback, ms, ...args) => {
  if (!(ms >= LONG_MS)) return realTimeout(callback, ms, ...args);
  const due = now() + ms;
  const timer = setInterval(() => {
    if (now() < due) return;
    clearInterval(timer);
    callback(...args);
  }, 50);
  return timer;
};
