import { expect, test } from "vitest";
import { openTranscript } from "../../../src/clients/claude-code/open.ts";
import { modelTable } from "../../../src/core/billing/models.ts";
import { scratchHome } from "../../support/lagan.ts";
import { ordinary } from "../../support/transcript.ts";

test.for([true, false])("an audit finds the same after a replay (announced: %s)", async (willAudit) => {
  const session = ordinary();
  session.compact("So far, so good.");
  session.say("Going on.");
  const file = (await scratchHome()).save(session);
  const alone = openTranscript(file, modelTable(), willAudit).audit!();
  expect(alone.events.map(({ kind }) => kind)).toContain("compaction");

  const replayed = openTranscript(file, modelTable(), willAudit);
  replayed.replay(() => true);
  expect(replayed.audit!()).toEqual(alone);
});
