// The text of one part of a window, shown at the treemap's last level.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { shortCount } from "../../../base/figures.ts";
import { formatThousands, inert } from "../../../base/text.ts";
import { PASSAGES_PER_PAGE } from "../../../reports/words.ts";
import { Loaded } from "../parts/states.tsx";
import { Text } from "../parts/text.tsx";
import { useReport } from "../report.ts";

/** `trail` names the part at each level of the treemap. */
export function Passages({ id, trail }: { id: string; trail: readonly string[] }): VNode {
  const [part0, part1, part2] = trail;
  const [from, setFrom] = useState(0);
  const to = from + PASSAGES_PER_PAGE;
  const report = useReport("text", { id, part0, part1, part2, from: String(from) });
  return (
    <Loaded report={report} doing="Reading the text">
      {({ passages, total }) => (
        <>
          {total === 0 && (
            <p class="faint">
              lagan knows the size of this part, but has no text for it. A proxied request shows all that is
              sent.
            </p>
          )}
          {passages.map(({ kind, label, step, tokens, ...text }) => (
            <figure key={`${from} ${step} ${kind} ${text.text.length}`}>
              <figcaption>
                <b>{kind}</b> {label !== kind && inert(label)}{" "}
                <span class="faint">
                  after response {formatThousands(step)} · ~{shortCount(tokens)} tokens
                </span>
              </figcaption>
              <Text {...text} />
            </figure>
          ))}
          {total > PASSAGES_PER_PAGE && (
            <p class="faint">
              <button disabled={from === 0} onClick={() => setFrom(from - PASSAGES_PER_PAGE)}>
                Earlier
              </button>{" "}
              {formatThousands(from + 1)} to {formatThousands(Math.min(total, to))} of{" "}
              {formatThousands(total)}{" "}
              <button disabled={to >= total} onClick={() => setFrom(to)}>
                Later
              </button>
            </p>
          )}
        </>
      )}
    </Loaded>
  );
}
