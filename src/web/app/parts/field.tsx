// A box whose text is part of the address. The page redraws as files grow, and that must not touch what is being typed.
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { changeQuery, type Route } from "../route.ts";

interface FieldProps {
  readonly route: Route;
  readonly name: string;
  readonly type: "search" | "date";
  readonly label?: string;
  /** The address changes only at Enter, for a report that is slow. */
  readonly onEnter?: boolean;
  /** Told whether the box shows what is no date, such as June 31, so that the address does not follow it. */
  readonly onBadDate?: (isBad: boolean) => void;
}

export function Field({ route, name, type, label, onEnter, onBadDate }: FieldProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  // `shown` differs from `sent` for a date such as "7d", which the box cannot show.
  const own = useRef({ sent: "", shown: "", isEditing: false }).current;
  const given = route.query[name] ?? "";
  useLayoutEffect(() => {
    if (given === own.sent) return;
    const box = input.current!;
    box.value = type === "search" || /^\d{4}-\d\d-\d\d$/.test(given) ? given : "";
    Object.assign(own, { sent: given, shown: box.value, isEditing: false });
    onBadDate?.(false);
  }, [given]);

  function send(): void {
    const { value, validity } = input.current!;
    // A year that starts with 0 is still being typed.
    const isBad = validity.badInput || (type === "date" && value.startsWith("0"));
    onBadDate?.(isBad);
    if (value === own.shown || isBad) return;
    Object.assign(own, { sent: value, shown: value });
    changeQuery({ [name]: value }, own.isEditing);
    own.isEditing = !onEnter;
  }

  return (
    <input
      ref={input}
      onInput={onEnter ? undefined : send}
      onKeyDown={({ key }) => key === "Enter" && send()}
      // A date box has no input event between two states that are no date, as when its last part is emptied.
      onKeyUp={type === "date" ? send : undefined}
      onBlur={() => (own.isEditing = false)}
      {...(type === "date"
        ? { type, max: "9999-12-31" }
        : { type, "aria-label": "Search", "aria-keyshortcuts": "/", placeholder: label })}
    />
  );
}
