// The button under a list that lengthens it. The focus goes on to the first new row, since the button may go.
import type { VNode } from "preact";

const ROWS = "tbody > tr, .hits > li";

function focusFirstNew(list: Element): void {
  const known = new Set(list.querySelectorAll(ROWS));
  const observer = new MutationObserver(() => {
    const row = [...list.querySelectorAll<HTMLElement>(ROWS)].find((each) => !known.has(each));
    if (!row) return;
    observer.disconnect();
    const link = row.querySelector<HTMLElement>("a, button");
    if (!link) row.tabIndex = -1;
    (link ?? row).focus();
  });
  observer.observe(list, { childList: true, subtree: true });
}

export function More({ show, label = "Show more" }: { show: () => void; label?: string }): VNode {
  return (
    <button
      onClick={({ currentTarget }) => {
        focusFirstNew(currentTarget.parentElement!);
        show();
      }}
    >
      {label}
    </button>
  );
}
