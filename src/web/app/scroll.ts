// Going back returns to the same place. The browser cannot do that itself, since a view loads after it is shown.
/** How far each entry of the browser's history was scrolled. An entry is named by a random number, kept as its state. */
const places = new Map<unknown, number>();
/** Where to scroll to, once the page is long enough. */
let wanted: number | undefined;
/** The first two segments of the address. A change of tab or filter within one view keeps the place. */
let lastView = "";

function arrive(): void {
  const view = /^#?\/*([^/?]*\/?[^/?]*)/.exec(location.hash)![1]!;
  wanted = places.get(history.state);
  if (history.state === null) history.replaceState(Math.random(), "");
  if (wanted === undefined && view !== lastView) scrollTo(0, 0);
  lastView = view;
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
  const yieldToUser = (): void => {
    wanted = undefined;
    note();
  };
  for (const name of ["wheel", "touchstart", "pointerdown", "keydown"])
    addEventListener(name, yieldToUser, { passive: true, capture: true });
  new ResizeObserver(restore).observe(document.body);
}
