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
}

export function Field({ route, name, type, label, onEnter }: FieldProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  const own = useRef({ sent: "", isEditing: false }).current;
  const given = route.query[name] ?? "";
  useLayoutEffect(() => {
    if (given === own.sent) return;
    Object.assign(own, { sent: given, isEditing: false });
    input.current!.value = type === "search" || /^\d{4}-\d\d-\d\d$/.test(given) ? given : "";
  }, [given]);

  function send(): void {
    const { value, validity } = input.current!;
    // A date that lacks a part, or a digit of its year, is still being typed.
    if (value === own.sent || validity.badInput || (type === "date" && value.startsWith("0"))) return;
    own.sent = value;
    changeQuery({ [name]: value }, own.isEditing);
    own.isEditing = !onEnter;
  }

  return (
    <input
      ref={input}
      onInput={onEnter ? undefined : send}
      onKeyDown={({ key }) => key === "Enter" && send()}
      onBlur={() => (own.isEditing = false)}
      {...(type === "date"
        ? { type, max: "9999-12-31" }
        : { type, "aria-label": "Search", "aria-keyshortcuts": "/", placeholder: label })}
    />
  );
}
