// What is worth doing on a selection.
import type { VNode } from "preact";
import { dollars } from "../../../base/figures.ts";
import { inert } from "../../../base/text.ts";
import { adviceBasis, sizeWords } from "../../../reports/advice/words.ts";
import { Command } from "../parts/command.tsx";
import { Card } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { useReport } from "../report.ts";
import type { Query } from "../route.ts";

export const REPLAY_EVERY_MS = 10_000;

export function WorthDoing({ title, filters }: { title: string; filters: Query }): VNode {
  const report = useReport("week", filters, { everyMs: REPLAY_EVERY_MS });
  return (
    <Card title={title} data-aside>
      <Loaded report={report} doing="Weighing the sessions">
        {({ advice, autopilot, from, to }) => (
          <>
            <p class="faint">
              From {from} to {to}
              {advice.length > 0
                ? ` (${adviceBasis(autopilot.meter)}).`
                : ". Nothing would have saved a cent."}
            </p>
            {advice.map((each) => (
              <div class="action">
                <p>
                  <b class={each.basis === "saving" ? "good" : "warn"}>{dollars(each.usd)}</b>{" "}
                  {inert(each.title)}
                  <br />
                  <span class="faint">{sizeWords(each)}</span>
                </p>
                <Command text={each.command} />
              </div>
            ))}
          </>
        )}
      </Loaded>
    </Card>
  );
}
