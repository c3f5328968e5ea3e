import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "jsonc-parser";
import { expect, test } from "vitest";
import { addSettings, undoSettings } from "../../../../src/clients/claude-code/setup/settings-edits.ts";
import { read, scratchHome } from "../../../support/lagan.ts";

const ADDED = [
  { keys: ["skillOverrides", "one"], value: "name-only" },
  { keys: ["skillOverrides", "two"], value: "name-only" },
  { keys: ["statusLine"], value: { type: "command" } },
];

async function edited(text: string) {
  const home = await scratchHome();
  const { store } = home;
  const file = home.write("settings.json", text);
  addSettings(store, "diet", file, ADDED);
  return { file, store, undo: () => (undoSettings(store), read(file)) };
}

test.each([
  "{}",
  '{"a":1.0}',
  '\ufeff{\r\n\t"a" : [1,\r\n2]\r\n}\r\n',
  "// mine\n{ /* none */ }\n\n",
  '{"skillOverrides": {}}',
  '{"skillOverrides": {"mine": "off",},}',
])("an untouched file comes back byte for byte: %j", async (text) => {
  const { file, undo } = await edited(text);
  expect(parse(read(file).replace("\ufeff", ""))).toMatchObject({
    skillOverrides: { one: "name-only", two: "name-only" },
  });
  expect(undo()).toBe(text);
});

test("the user's values stay, those from before and those from since", async () => {
  const { file, undo } = await edited('{"statusLine": {"type": "mine"}}');
  const settings = JSON.parse(read(file));
  Object.assign(settings.skillOverrides, { two: "off", three: "on" });
  writeFileSync(file, JSON.stringify({ ...settings, later: true }, undefined, 4));
  expect(JSON.parse(undo())).toEqual({
    statusLine: { type: "mine" },
    skillOverrides: { two: "off", three: "on" },
    later: true,
  });
});

test("a file that cannot be parsed is left alone, and one that lagan made goes again", async () => {
  const box = await scratchHome();
  const { store, home } = box;
  const broken = box.write("broken.json", '{"a":');
  expect(() => addSettings(store, "diet", broken, ADDED)).toThrow(broken);
  expect(read(broken)).toBe('{"a":');
  addSettings(store, "diet", join(home, "new.json"), ADDED);
  undoSettings(store);
  expect(existsSync(join(home, "new.json"))).toBe(false);
});
