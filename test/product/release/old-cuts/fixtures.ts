// What the releases made of story.ts: each fixture is a session, and the store that they wrote for it.
import { chmodSync, cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { read, type Home } from "../../../support/lagan.ts";
import { recordsIn } from "../../../support/transcript.ts";

const FIXTURES = fileURLToPath(new URL("../../../fixtures/old-cuts", import.meta.url));

/** Gives `home` the fixture's store, and returns the text of one of its files. */
export function withFixture(home: Home, name: string, file = "session.jsonl") {
  cpSync(join(FIXTURES, name, "home"), home.store, { recursive: true });
  chmodSync(home.store, 0o700);
  const ledger = join(home.store, "ledger.jsonl");
  const folder = JSON.stringify(join(home.projectDir, "/")).slice(1, -1);
  writeFileSync(ledger, read(ledger).replaceAll("/made/up/sessions/", folder));
  return read(join(FIXTURES, name, file));
}

/** Saves a fork of a release's where it wrote it. */
export function savedFork(home: Home, name: string) {
  const text = withFixture(home, name);
  const id: string = recordsIn(text).at(-1).sessionId;
  writeFileSync(home.transcriptPath(id), text);
  return { id, text };
}
