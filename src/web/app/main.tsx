// The dashboard's entry point: the header and footer, and the choice of a view from the address.
import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { keepFocus } from "./focus.ts";
import { onKey } from "./keys.ts";
import { About } from "./parts/command.tsx";
import { Empty } from "./parts/layout.tsx";
import { Problem } from "./parts/states.tsx";
import { useReport } from "./report.ts";
import { href, useRoute, type Route } from "./route.ts";
import { nextTheme, startTheme, themeChoice } from "./theme.ts";
import { keepScroll } from "./scroll.ts";
import { Diet } from "./views/diet.tsx";
import { Quota } from "./views/quota.tsx";
import { Savings } from "./views/savings.tsx";
import { Search } from "./views/search.tsx";
import { Overview } from "./views/overview.tsx";
import { Replay } from "./views/replay.tsx";
import { RequestView } from "./views/request.tsx";
import { Requests } from "./views/requests.tsx";
import { SessionView } from "./views/session.tsx";
import { Sessions } from "./views/sessions.tsx";
import { Snapshots } from "./views/snapshots.tsx";

const SECTIONS = [
  ["", "Overview"],
  ["sessions", "Sessions"],
  ["requests", "Requests"],
  ["replay", "Replay"],
  ["snapshots", "Snapshots"],
  ["quota", "Quota"],
  ["savings", "Savings"],
  ["diet", "Diet"],
  ["search", "Search"],
] as const;

function View({ route }: { route: Route }): VNode {
  const [fault] = useErrorBoundary() as [unknown, unknown];
  const [section = "", id, rest] = route.path;
  const message = fault instanceof Error ? fault.message : "";
  if (fault) return <Problem text={`This view cannot be drawn, which is a bug in lagan. ${message}`} />;
  if (section === "") return <Overview route={route} />;
  if (section === "sessions")
    return id ? <SessionView route={route} id={id} tab={rest} /> : <Sessions route={route} />;
  if (section === "requests")
    return id && rest ? <RequestView route={route} id={id} number={rest} /> : <Requests route={route} />;
  if (section === "replay") return <Replay route={route} />;
  if (section === "snapshots") return <Snapshots />;
  if (section === "quota") return <Quota />;
  if (section === "savings") return <Savings />;
  if (section === "diet") return <Diet />;
  if (section === "search") return <Search route={route} />;
  return (
    <Empty title="There is no such view">
      <a href={href([])}>Go to the overview</a>
    </Empty>
  );
}

function App(): VNode {
  const route = useRoute();
  const { answer: about } = useReport("about", {}, { everyMs: Infinity });
  const [theme, setTheme] = useState(themeChoice);
  const [section = "", id] = route.path;
  useEffect(() => {
    document.title = `${SECTIONS.find(([name]) => name === section)?.[1] ?? "Not found"} · lagan`;
  }, [section]);
  return (
    <About.Provider value={about}>
      <header>
        <a class="brand" href={href([])}>
          <img src="dashboard.svg" alt="" width={22} height={22} /> lagan
        </a>
        <nav aria-label="Views">
          {SECTIONS.map(([name, title], i) => (
            <a
              href={href(name ? [name] : [])}
              aria-current={name === section ? "page" : undefined}
              aria-keyshortcuts={String(i + 1)}
            >
              {title}
            </a>
          ))}
        </nav>
        {about?.demo && <span class="badge warn">Made-up samples</span>}
        <button aria-keyshortcuts="t" onClick={() => setTheme(nextTheme())}>
          Theme: {theme}
        </button>
      </header>
      <main>
        <View key={`${section}/${id}`} route={route} />
      </main>
      <footer>
        <kbd>1</kbd>–<kbd>{SECTIONS.length}</kbd> views · <kbd>j</kbd> <kbd>k</kbd> rows · <kbd>←</kbd>{" "}
        <kbd>→</kbd> in a chart ·{" "}
        <span class="key-search">
          <kbd>/</kbd> search ·{" "}
        </span>
        <span class="key-up">
          <kbd>u</kbd> up ·{" "}
        </span>
        <kbd>t</kbd> theme
        {about && ` · lagan ${about.version}`}
      </footer>
    </About.Provider>
  );
}

startTheme();
keepScroll();
keepFocus();
addEventListener("keydown", onKey);
render(<App />, document.body.appendChild(document.createElement("div")));
