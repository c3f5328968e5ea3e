// Text from a session, in which each pointer opens what it stands for.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { grouped, showControls } from "../../../base/text.ts";
import { INDEX_END } from "../../../core/cut/old-cuts.ts";
import type { ShownText } from "../../../reports/context/part-text.ts";
import { useReport } from "../report.ts";
import { Command } from "./command.tsx";
import { Loaded } from "./states.tsx";

const POINTER = /(\[lagan:[0-9a-f]{12}(?= ))/;
/** A log starts its lines with the start of an id, and an index of version 0.1.0 ends them with one. */
const IN_LOG = /(\[lagan:[0-9a-f]{12}(?= )|^[0-9a-f]{8}(?= ))/m;
const IN_INDEX = /(\[lagan:[0-9a-f]{12}(?= )|(?<= )[0-9a-f]{8}(?=$|[ ;,]))/m;

export function Text({ text, moreChars }: ShownText): VNode {
  const [open, setOpen] = useState<string | undefined>(undefined);
  const pieces = text.split(
    text.includes(INDEX_END) ? IN_INDEX : /^\[lagan:\w+ end\]/m.test(text) ? IN_LOG : POINTER,
  );
  return (
    <>
      <pre tabIndex={0}>
        {pieces.map((piece, i) =>
          i % 2 === 0 ? (
            piece
          ) : (
            <button
              class="link"
              aria-expanded={piece === open}
              onClick={() => setOpen(piece === open ? undefined : piece)}
            >
              {piece}
            </button>
          ),
        )}
        {moreChars > 0 && <em class="faint">{`\n… and ${grouped(moreChars)} more characters`}</em>}
      </pre>
      {open && <Recalled key={open} id={open.replace("[lagan:", "")} />}
    </>
  );
}

/** `session` is for a passage that is still in that session's own file. */
export function Recalled({ id, session }: { id: string; session?: string }): VNode {
  return (
    <div class="recalled">
      <Loaded report={useReport("passage", { id, session }, { everyMs: Infinity })} doing="Recalling">
        {({ text, chars }) =>
          text === null ? (
            <>
              <p class="faint">It is an image or a document. To save it:</p>
              <Command text={`lagan recall ${id} > recalled`} here />
            </>
          ) : (
            <Text text={showControls(text)} moreChars={chars - text.length} />
          )
        }
      </Loaded>
    </div>
  );
}
