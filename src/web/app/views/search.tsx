// Words in any past session, with the command that goes on from there.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inert } from "../../../base/text.ts";
import type { Hit } from "../../../reports/search/search.ts";
import { hitPlace, lastSegment, shortId } from "../../../reports/words.ts";
import { Command } from "../parts/command.tsx";
import { Field } from "../parts/field.tsx";
import { Empty, Heading } from "../parts/layout.tsx";
import { LoadedWithNotes } from "../parts/states.tsx";
import { More, RowLink } from "../parts/table.tsx";
import { highlight, Recalled } from "../parts/text.tsx";
import { useReport } from "../report.ts";
import { doubleLimit, href, type Route } from "../route.ts";
import { toMinute } from "../time.ts";

const PAGE = 30;

function Found({ hit, words }: { hit: Hit; words: string }): VNode {
  const [open, setOpen] = useState(false);
  const { sessionId, title, at, project, snippet, marks, id, command } = hit;
  return (
    <li class="card">
      <h2>
        <RowLink to={href(["sessions", sessionId])}>{inert(title) || shortId(sessionId)}</RowLink>{" "}
        <small>
          {[toMinute(at), inert(lastSegment(project)), hitPlace(hit)].filter(Boolean).join(" · ")}
        </small>
      </h2>
      <p>
        {highlight(snippet, marks)}{" "}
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
    <LoadedWithNotes report={report} doing="Searching">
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
          {found.more && <More show={() => doubleLimit(limit)} />}
        </>
      )}
    </LoadedWithNotes>
  );
}

export function Search({ route }: { route: Route }): VNode {
  const { words = "", limit } = route.query;
  return (
    <>
      <Heading title="Search">
        <Field route={route} name="words" type="search" label="Words, then Enter" onEnter />
      </Heading>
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
