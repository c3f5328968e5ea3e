// Assembles src/system/sieve.wat into sieve-bytes.ts, which is written only when it changes.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import loadWabt from "wabt";

const [source, target] = ["sieve.wat", "sieve-bytes.ts"].map(
  (name) => new URL(`../src/system/${name}`, import.meta.url),
);
const { buffer } = (await loadWabt())
  .parseWat("sieve.wat", readFileSync(source, "utf8"), { simd: true })
  .toBinary({});
const text = `// Generated from sieve.wat by scripts/generate-sieve.mjs.
export const SIEVE_BASE64 =
  "${Buffer.from(buffer).toString("base64")}";
`;
if (!existsSync(target) || readFileSync(target, "utf8") !== text) writeFileSync(target, text);
