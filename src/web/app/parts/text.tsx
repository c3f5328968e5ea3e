// Text from a session, in which each pointer opens what it stands for.
import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { SearchTerms } from "../../../base/terms.ts";
import { formatThousands, showControls } from "../../../base/text.ts";
import { OLD_INDEX_END, OLD_INDEX_LINE_ID } from "../../../core/cut/old-cuts.ts";
import type { ShownText } from "../../../reports/context/part-text.ts";
import type { Hit } from "../../../reports/search/search.ts";
import { markedParts } from "../../../reports/words.ts";
import { useReport } from "../report.ts";
import { Command } from "./command.tsx";
import { Loaded } from "./states.tsx";

const POINTER = String.raw`\[lagan:[0-9a-f]{12}(?= )`;

/** The pattern that splits a text at its ids, and keeps them. */
function idPattern(text: string): RegExp {
  const forms = [POINTER];
  // A log starts each of its lines with an id, indented as its closing line is. Quoted output is indented further.
  const indent = /^( *)\[lagan:\w+ end\]/m.exec(text)?.[1];
  if (text.includes(OLD_INDEX_END)) forms.push(OLD_INDEX_LINE_ID);
  else if (indent !== undefined) forms.push(`(?<=^${indent})[0-9a-f]{8}(?= )`);
  return new RegExp(`(${forms.join("|")})`, "m");
}

export const highlight = (text: string, marks: Hit["marks"]): (VNode | string)[] =>
  markedParts(text, marks).map((part, i) => (i % 2 === 1 ? <mark>{part}</mark> : part));

interface TextProps extends ShownText {
  /** How many characters are left out at the start. */
  readonly skippedChars?: number;
  /** What was searched for. It is highlighted, and the text opens at its best match. */
  readonly words?: string;
}

/** Scrolls to the first highlight that ends after character `at`. */
function scrollToMatch(box: HTMLElement, at: number): void {
  const before = document.createRange();
  before.setStart(box, 0);
  let offset = 0;
  for (const mark of box.querySelectorAll("mark")) {
    before.setEndAfter(mark);
    offset += before.toString().length;
    before.collapse();
    if (offset <= at) continue;
    box.scrollTop +=
      mark.getBoundingClientRect().top - box.getBoundingClientRect().top - box.clientHeight / 3;
    return mark.scrollIntoView({ block: "nearest" });
  }
}

export function Text({ text, moreChars, skippedChars = 0, words = "" }: TextProps): VNode {
  const box = useRef<HTMLPreElement>(null);
  const terms = useMemo(() => new SearchTerms(words.split(/\s+/)), [words]);
  useLayoutEffect(() => scrollToMatch(box.current!, terms.find(text)?.at ?? 0), [terms, text]);
  const marked = (piece: string): (VNode | string)[] => highlight(piece, terms.findMarks(piece));
  const [open, setOpen] = useState<string | undefined>(undefined);
  const pieces = text.split(idPattern(text));
  return (
    <>
      {skippedChars > 0 && (
        <p class="faint">The first {formatThousands(skippedChars)} characters are left out.</p>
      )}
      <pre ref={box} tabIndex={0}>
        {pieces.map((piece, i) =>
          i % 2 === 0 ? (
            marked(piece)
          ) : (
            <button
              class="link"
              aria-expanded={piece === open}
              onClick={() => setOpen(piece === open ? undefined : piece)}
            >
              {marked(piece)}
            </button>
          ),
        )}
        {moreChars > 0 && <em class="faint">{`\n… and ${formatThousands(moreChars)} more characters`}</em>}
      </pre>
      {open && <Recalled key={open} id={open.replace("[lagan:", "")} />}
    </>
  );
}

/** `session` is for a passage that is still in that session's own file. */
export function Recalled({ id, session, words }: { id: string; session?: string; words?: string }): VNode {
  return (
    <div class="recalled">
      <Loaded report={useReport("passage", { id, session, words }, { everyMs: Infinity })} doing="Recalling">
        {({ text, chars, skippedChars }) =>
          text === null ? (
            <>
              <p class="faint">It is an image or a document. To save it:</p>
              <Command text={`lagan recall ${id} > recalled`} here />
            </>
          ) : (
            <Text
              text={showControls(text)}
              moreChars={chars - skippedChars - text.length}
              skippedChars={skippedChars}
              words={words}
            />
          )
        }
      </Loaded>
    </div>
  );
}
