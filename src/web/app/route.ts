// Routing. A view's whole state is in the address, after the #, so that it can be linked to.
import { useEffect, useState } from "preact/hooks";

export type Query = Readonly<Record<string, string | undefined>>;

export interface Route {
  readonly path: readonly string[];
  readonly query: Query;
}

export function formatQuery(query: Query): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "";
}

/** Half of a surrogate pair cannot be put into an address, so it becomes the replacement character. */
export const wellFormed = (text: string): string => text.replace(/\p{Surrogate}/gu, "\ufffd");

export function href(path: readonly (string | number)[], query: Query = {}): string {
  const segments = path.map((segment) => encodeURIComponent(wellFormed(String(segment))));
  return `#/${segments.join("/")}${formatQuery(query)}`;
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function currentRoute(): Route {
  const [, path = "", search] = /^#?([^?]*)(.*)/s.exec(location.hash) ?? [];
  return {
    path: path.split("/").filter(Boolean).map(decodeSegment),
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = (): void => setRoute(currentRoute());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

/** The link to the current view with some of its query changed. */
export const hrefWith = ({ path, query }: Route, changes: Query): string =>
  href(path, { ...query, ...changes });

/** `replace` keeps it out of the browser's history, as for each further letter of a search. */
export function changeQuery(changes: Query, replace = false): void {
  const address = hrefWith(currentRoute(), changes);
  if (replace) history.replaceState(history.state, "", address);
  else history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** Doubles the length of a list whose `limit` is in the address. */
export const doubleLimit = (limit: number): void => changeQuery({ limit: String(limit * 2) }, true);
