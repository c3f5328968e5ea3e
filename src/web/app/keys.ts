// Keyboard shortcuts. An element gets one by its `aria-keyshortcuts` attribute.

function moveAmongRows(by: number): void {
  const links = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
  const at = links.findIndex((link) => link === document.activeElement);
  links[Math.max(0, Math.min(links.length - 1, at + by))]?.focus();
}

export function onKey(event: KeyboardEvent): void {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (ctrlKey || metaKey || altKey) return;
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    if (key !== "Escape") return;
    // The browser would empty a search box, and say nothing of it once the box has lost the focus.
    event.preventDefault();
    return target.blur();
  }
  if (key === "j" || key === "k") return moveAmongRows(key === "j" ? 1 : -1);
  const keyed = [...document.querySelectorAll<HTMLElement>("[aria-keyshortcuts]")].find(
    (element) => element.getAttribute("aria-keyshortcuts") === key,
  );
  if (!keyed) return;
  event.preventDefault();
  if (keyed instanceof HTMLInputElement) keyed.focus();
  else keyed.click();
}
