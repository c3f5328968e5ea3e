// Going back returns to the same place. The browser cannot do that itself, since a view loads after it is shown.
const places = new Map<unknown, number>();
/** Where to scroll to, once the page is long enough. */
let wanted: number | undefined;
let view = "";

function arrive(): void {
  const [before, now] = [view, /^#?\/*([^/?]*\/?[^/?]*)/.exec(location.hash)![1]!];
  view = now;
  wanted = places.get(history.state);
  if (history.state === null) history.replaceState(Math.random(), "");
  if (wanted === undefined && now !== before) scrollTo(0, 0);
  places.set(history.state, wanted ?? scrollY);
  requestAnimationFrame(restore);
}

function restore(): void {
  if (wanted === undefined) return;
  scrollTo(0, wanted);
  if (Math.abs(scrollY - wanted) < 1 && !document.querySelector(".loading")) wanted = undefined;
}

export function keepScroll(): void {
  history.scrollRestoration = "manual";
  arrive();
  addEventListener("hashchange", arrive);
  const note = (): void => {
    if (wanted === undefined && places.has(history.state)) places.set(history.state, scrollY);
  };
  addEventListener("scroll", note);
  for (const name of ["wheel", "touchstart", "pointerdown", "keydown"])
    addEventListener(name, () => ((wanted = undefined), note()), { passive: true, capture: true });
  new ResizeObserver(restore).observe(document.body);
}
