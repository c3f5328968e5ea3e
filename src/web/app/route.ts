// The view is all in the address, after the #, so that each can be linked to.
import { useEffect, useState } from "preact/hooks";
import type { Query } from "../contract.ts";

export interface Route {
  readonly path: readonly string[];
  readonly query: Query;
}

export function searchOf(query: Query): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "";
}

export function href(path: readonly (string | number)[], query: Query = {}): string {
  const segments = path.map((segment) =>
    encodeURIComponent(String(segment).replace(/\p{Surrogate}/gu, "\ufffd")),
  );
  return `#/${segments.join("/")}${searchOf(query)}`;
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function current(): Route {
  const [, path = "", search] = /^#?([^?]*)(.*)/s.exec(location.hash) ?? [];
  return {
    path: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = (): void => setRoute(current());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

/** The present view with some of its query changed. */
export const changed = ({ path, query }: Route, changes: Query): string =>
  href(path, { ...query, ...changes });

/** For a change that is no step of its own for the Back button, such as a letter of a search. */
export function refine(changes: Query): void {
  location.replace(changed(current(), changes));
}
