// One proxied request: its parts, and what changed since the request before.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { percent, shortBytes, shortCount } from "../../../base/figures.ts";
import { sumBy } from "../../../base/lists.ts";
import { MISS_CAUSES } from "../../../core/billing/misses.ts";
import { formatThousands, inert, plural } from "../../../base/text.ts";
import type { ShownText } from "../../../reports/context/part-text.ts";
import type { RequestDetail, RequestPart } from "../../../reports/requests/request-parts.ts";
import { describeFailure } from "../../../recordings/failures.ts";
import { formatPrice, shortId, shortModel } from "../../../reports/words.ts";
import { Card, Empty, Tile } from "../parts/layout.tsx";
import { Loaded, Problem } from "../parts/states.tsx";
import { More, Table } from "../parts/table.tsx";
import { Text } from "../parts/text.tsx";
import { useReport } from "../report.ts";
import { hrefWith, href, type Route } from "../route.ts";
import { toSecond } from "../time.ts";
import { RequestNotes } from "./requests.tsx";

interface RequestProps {
  readonly route: Route;
  readonly id: string;
  readonly number: string;
}

const SECTIONS = [
  ["tools", "Tools"],
  ["system", "System prompt"],
  ["messages", "Messages"],
  ["settings", "Settings"],
] as const;
const TONES = { new: "good", changed: "warn", removed: "bad" };
/** A section with more parts shows only the changed and marked ones, until the rest are asked for. */
const MAX_PARTS_SHOWN_WHOLE = 6;
const MOST_ROWS = 100;

const sentTokens = (parts: readonly RequestPart[]): number =>
  sumBy(parts, ({ tokens, change }) => (change === "removed" ? 0 : tokens));

function PartText({ id, number, path }: Omit<RequestProps, "route"> & { path: string }): VNode {
  const version = (text: ShownText, caption: string | null): VNode => (
    <figure>
      {caption && <figcaption>{caption}</figcaption>}
      <Text {...text} />
    </figure>
  );
  return (
    <Loaded report={useReport("requestPart", { id, number, path }, { everyMs: Infinity })} doing="Reading it">
      {({ now, before }) => (
        <div class="versions">
          {before && version(before, "Before")}
          {now && version(now, before && "Now")}
        </div>
      )}
    </Loaded>
  );
}

interface SectionProps extends RequestProps {
  readonly title: string;
  readonly parts: readonly RequestPart[];
  /** There is an earlier request to set the parts against. */
  readonly compared: boolean;
}

function Section({ title, parts, compared, ...props }: SectionProps): VNode {
  const [all, setAll] = useState(false);
  const open = props.route.query.part;
  const notable = parts.filter(({ change }) => change !== "same").slice(0, MOST_ROWS);
  const shown =
    all || parts.length <= MAX_PARTS_SHOWN_WHOLE
      ? parts
      : parts.filter((part) => notable.includes(part) || part.markers.length > 0 || part.path === open);
  const link = ({ path }: RequestPart): VNode => (
    <a
      href={hrefWith(props.route, { part: path === open ? undefined : path })}
      aria-expanded={path === open}
      data-row
    >
      <code>{inert(path)}</code>
    </a>
  );
  const badges = ({ markers, change }: RequestPart): ComponentChildren => [
    markers.map((ttl) => <span class="badge">cache marker, {ttl}</span>),
    compared && change !== "same" && <span class={`badge ${TONES[change]}`}>{change}</span>,
  ];
  const size = sentTokens(parts) > 0 ? `, ~${shortCount(sentTokens(parts))} tokens` : "";
  return (
    <Card title={title} note={formatThousands(parts.length) + size} aria-label={title}>
      <Table
        rows={shown}
        rowKey={({ path }) => path}
        columns={[
          ["", "place", link],
          ["", "wide", ({ what }) => <span class="few-lines">{inert(what)}</span>],
          ["", "number", badges],
          ["", "number faint size", ({ tokens }) => tokens > 0 && `~${shortCount(tokens)}`],
        ]}
        below={({ path }) => path === open && <PartText key={props.number} {...props} path={path} />}
      />
      {shown.length < parts.length && (
        <More
          show={() => setAll(true)}
          label={`Show the other ${formatThousands(parts.length - shown.length)}`}
        />
      )}
    </Card>
  );
}

function Change({ detail }: { detail: RequestDetail }): VNode {
  const { row, previous, divergence, parts, retryOf, switchedFrom, cutsLifted } = detail;
  const label = previous === null ? "What changed" : `What changed since #${previous}`;
  if (row.kind === "refresh")
    return (
      <Tile title="What changed" value="It is a refresh">
        It reads the cache through a pause so that it stays warm, and adds nothing to the conversation.
      </Tile>
    );
  if (retryOf !== null)
    return (
      <Tile title="What changed" value="It is a retry">
        It repeats request #{retryOf}.
      </Tile>
    );
  if (switchedFrom !== null)
    return (
      <Tile title={label} value={MISS_CAUSES["model-switch"]}>
        From {shortModel(switchedFrom)} to {shortModel(row.model)}, which has a cache of its own.
      </Tile>
    );
  if (cutsLifted)
    return (
      <Tile title={label} value={MISS_CAUSES["cuts-lifted"]}>
        The proxy was restarted without <code>--optimize</code>, so the history went out whole again.
      </Tile>
    );
  if (row.miss && !divergence)
    return (
      <Tile title={label} value={MISS_CAUSES[row.miss.cause]}>
        {shortCount(row.miss.tokens)} cached tokens were written again.
      </Tile>
    );
  if (previous === null || !parts)
    return <Tile title="What changed" value={parts ? "First request" : "Unknown"} />;
  const added = parts.filter(({ section, change }) => section === "messages" && change === "new");
  return divergence ? (
    <Tile title={label} value={MISS_CAUSES[divergence.toPointer ? "lagan-cut" : divergence.cause]}>
      It stops repeating that request at <code>{inert(divergence.path)}</code> ({inert(divergence.what)}).
    </Tile>
  ) : (
    <Tile title={label} value="It only adds">
      {plural(added.length, "message")}, ~{shortCount(sentTokens(added))} tokens.
    </Tile>
  );
}

function Detail({ detail, ...props }: RequestProps & { detail: RequestDetail }): VNode {
  const { row, total, parts, previous, withheld } = detail;
  const failure = describeFailure(row);
  const { session, number, promptTokens, cacheReadTokens, outputTokens, firstByteMs } = row;
  const evidence = [
    ...(row.miss?.detail ? [`cache miss: ${row.miss.detail}`] : []),
    ...row.findings.map(({ name, detail: text }) => `${name}: ${text}`),
  ];
  return (
    <>
      <div class="heading">
        <div class="titles">
          <h1>
            Request {formatThousands(number)} of{" "}
            <a href={href(["sessions", session, "requests"])} aria-keyshortcuts="u">
              {shortId(session)}
            </a>
          </h1>
          <p class="faint">
            {toSecond(row.at)} · {row.kind} · {shortModel(row.servedModel ?? row.model)} ·{" "}
            {shortBytes(row.sentBytes)} sent <RequestNotes row={row} />
          </p>
        </div>
        <nav class="segments" aria-label="Neighbours">
          {number > 1 && <a href={href(["requests", session, number - 1])}>← #{number - 1}</a>}
          {number < total && <a href={href(["requests", session, number + 1])}>#{number + 1} →</a>}
        </nav>
      </div>
      {failure && (
        <Problem text={`This request failed (${failure}). ${row.error ?? "No message was recorded."}`} />
      )}
      <div class="tiles">
        <Change detail={detail} />
        {withheld && (
          <Tile title="Kept out by lagan" value={`~${shortCount(withheld.tokens)} tokens`}>
            The client sent {shortBytes(row.sizeBytes)}.{" "}
            {withheld.newTokens > 0 && `${shortCount(withheld.newTokens)} tokens were cut just now. `}
            {withheld.usd !== null && `Reading them would have cost ${formatPrice(withheld.usd)}. `}
            <a href={href(["savings"])}>The net saving</a>
          </Tile>
        )}
        <Tile title="Billed" value={promptTokens === null ? "Nothing" : formatPrice(row.usd)}>
          {promptTokens !== null &&
            `${formatThousands(promptTokens)} tokens in, ${percent(cacheReadTokens ?? 0, promptTokens)} from the cache, and ${formatThousands(outputTokens ?? 0)} out.`}
        </Tile>
        <Tile title="Took" value={`${formatThousands(row.totalMs)} ms`}>
          {firstByteMs !== null && `The first byte came after ${formatThousands(firstByteMs)} ms.`}
        </Tile>
      </div>
      {evidence.length > 0 && (
        <ul class="card marks">
          {evidence.map((text) => (
            <li>{inert(text)}</li>
          ))}
        </ul>
      )}
      {parts ? (
        SECTIONS.map(([name, title]) => {
          const own = parts.filter(({ section }) => section === name);
          return (
            own.length > 0 && (
              <Section key={name} {...props} title={title} parts={own} compared={previous !== null} />
            )
          );
        })
      ) : (
        <Empty title="No parts to show">
          <p>The proxy kept only its figures, or its body is not JSON.</p>
        </Empty>
      )}
    </>
  );
}

export function RequestView(props: RequestProps): VNode {
  const { id, number } = props;
  return (
    <Loaded report={useReport("request", { id, number })} doing="Reading the request">
      {(detail) => <Detail {...props} detail={detail} />}
    </Loaded>
  );
}
