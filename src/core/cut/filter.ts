// The options of the proxy's `--filter`, which sends a result whole once and as a pointer from then on.
import { cutOptions } from "./cut.ts";

/** What the send-once filter takes: results that are spent as soon as they are read. */
export const FILTER = cutOptions({
  level: "safe",
  keep: 0,
  minChars: 256,
  withoutRules: ["duplicate", "superseded-read"],
});
