// A `claude` with only the plugin commands. Like the real one, each command that changes something writes the
// whole of settings.json again: in its own order and layout, with `env` as strings, leaving empty objects behind.
import { chmodSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import type { Home } from "../../../support/lagan.ts";

const REWRITE = String.raw`
const fs = require("node:fs");
const [, , , first, second, folder] = process.argv;
const home = process.env.HOME;
const file = home + "/.claude/settings.json";
const text = fs.existsSync(file) ? fs.readFileSync(file, "utf8").trim() : "";
const settings = JSON.parse(text || "{}");
const list = (name, entries) => fs.writeFileSync(home + "/bin/" + name, JSON.stringify(entries));
if (second === "add") {
  (settings.extraKnownMarketplaces ??= {}).lagan = { source: { source: "directory", path: folder } };
  list("marketplaces", [{ name: "lagan", path: folder }]);
} else if (second === "remove") {
  delete settings.extraKnownMarketplaces?.lagan;
  delete settings.enabledPlugins?.["lagan@lagan"];
  list("marketplaces", []);
  list("plugins", []);
} else {
  (settings.enabledPlugins ??= {})["lagan@lagan"] = first !== "disable";
  list("plugins", [{ id: "lagan@lagan", enabled: first !== "disable" }]);
}
for (const name in settings.env) settings.env[name] = String(settings.env[name]);
Object.assign(settings, JSON.parse(process.env.SET_MEANWHILE ?? "{}"));
fs.mkdirSync(home + "/.claude", { recursive: true });
fs.writeFileSync(file, JSON.stringify(Object.fromEntries(Object.entries(settings).sort()), null, 2) + "\n");
`;

/** Puts it on the home's PATH, and returns its path. */
export function addFakeClaude(home: Home): string {
  const script = `#!/bin/sh
case "$*" in
  --version) echo "2.1.358 (Claude Code)" ;;
  "plugin validate "*) ;;
  "plugin list --json") cat "$HOME/bin/plugins" ;;
  "plugin marketplace list --json") cat "$HOME/bin/marketplaces" ;;
  "plugin marketplace add "*|"plugin marketplace remove "*|"plugin install "*|"plugin enable "*|"plugin disable "*)
    exec "${process.execPath}" "${home.write("bin/rewrite.cjs", REWRITE)}" "$@" ;;
  *) exit 1 ;;
esac
`;
  home.write("bin/plugins", "[]");
  home.write("bin/marketplaces", "[]");
  const file = home.write("bin/claude", script);
  chmodSync(file, 0o755);
  home.env.PATH = dirname(file) + delimiter + home.env.PATH;
  return file;
}
