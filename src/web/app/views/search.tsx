// Words in any past session, with the command that goes on from there.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inert } from "../../../base/text.ts";
import type { Hit } from "../../../reports/search/search.ts";
import { hitPlace, lastSegment, markedParts, shortId } from "../../../reports/words.ts";
import { Command } from "../parts/command.tsx";
import { Field } from "../parts/field.tsx";
import { More } from "../parts/more.tsx";
import { Caveats, Empty, Loaded } from "../parts/states.tsx";
import { Recalled } from "../parts/text.tsx";
import { useReport } from "../report.ts";
import { changeQuery, href, type Route } from "../route.ts";
import { toMinute } from "../time.ts";

const PAGE = 30;

function Found({ hit, words }: { hit: Hit; words: string }): VNode {
  const [open, setOpen] = useState(false);
  const { sessionId, title, at, project, snippet, marks, id, command } = hit;
  return (
    <li class="card">
      <h2>
        <a href={href(["sessions", sessionId])} data-row>
          {inert(title) || shortId(sessionId)}
        </a>{" "}
        <small>
          {[toMinute(at), inert(lastSegment(project)), hitPlace(hit)].filter(Boolean).join(" · ")}
        </small>
      </h2>
      <p>
        {markedParts(snippet, marks).map((part, i) => (i % 2 === 1 ? <mark>{part}</mark> : part))}{" "}
        <button class="link" aria-expanded={open} onClick={() => setOpen(!open)}>
          Whole text
        </button>
      </p>
      {open && <Recalled id={id} session={sessionId} words={words} />}
      <Command text={command} />
    </li>
  );
}

function Hits({ words, limit }: { words: string; limit: number }): VNode {
  // A search reads every session, so it is not done again as they grow.
  const report = useReport("search", { words, limit: String(limit) }, { everyMs: Infinity });
  return (
    <Loaded report={report} doing="Searching">
      {(found) => (
        <>
          {found.hits.length === 0 && (
            <Empty title="Nothing matches">
              <p>Try fewer words. All of them must be in one prompt, reply or result.</p>
            </Empty>
          )}
          <ul class="hits" aria-label="Hits">
            {found.hits.map((hit) => (
              <Found key={`${hit.sessionId} ${hit.id} ${hit.at}`} hit={hit} words={words} />
            ))}
          </ul>
          {found.more && <More show={() => changeQuery({ limit: String(limit * 2) }, true)} />}
          <Caveats of={found} />
        </>
      )}
    </Loaded>
  );
}

export function Search({ route }: { route: Route }): VNode {
  const { words = "", limit } = route.query;
  return (
    <>
      <div class="heading">
        <h1>Search</h1>
        <Field route={route} name="words" type="search" label="Words, then Enter" onEnter />
      </div>
      {words.trim() ? (
        <Hits words={words} limit={Number(limit) || PAGE} />
      ) : (
        <Empty title="Find anything in past sessions">
          <p>
            Type words in any order, or a phrase in quotes. It also finds what was cut, summarised or rewound.
          </p>
        </Empty>
      )}
    </>
  );
}
