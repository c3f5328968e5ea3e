// Going back returns the focus to the link that was followed, once the view has been drawn again.
/** For each entry of the browser's history, which scroll.ts names, the address of the link that last had the focus. */
const links = new Map<unknown, string | undefined>();
let wanted: string | undefined;

function restore(): void {
  if (wanted === undefined || document.activeElement !== document.body) return;
  const all = [...document.querySelectorAll<HTMLAnchorElement>("main a")];
  all.find(({ href }) => href === wanted)?.focus({ preventScroll: true });
}

function note({ target }: Event): void {
  const link = target instanceof Element ? target.closest<HTMLAnchorElement>("main a") : null;
  links.set(history.state, link?.href);
}

export function keepFocus(): void {
  // Safari does not focus a link that is clicked.
  for (const name of ["focusin", "click"]) addEventListener(name, note, { capture: true });
  for (const name of ["pointerdown", "keydown"])
    addEventListener(name, () => (wanted = undefined), { capture: true });
  addEventListener("popstate", () => (wanted = links.get(history.state)));
  new MutationObserver(restore).observe(document.body, { childList: true, subtree: true });
}
