// A shell command with a button that copies it.
import { createContext, type VNode } from "preact";
import { useContext, useRef, useState } from "preact/hooks";
import { inert } from "../../../base/text.ts";
import type { Answers } from "../../../reports/index.ts";

export const About = createContext<Answers["about"] | undefined>(undefined);

/** `here` adds the flags that point the command at the same sessions as the page. */
export function Command({ text, here }: { text: string; here?: boolean }): VNode {
  const flags = useContext(About)?.flags;
  const whole = inert(here && flags ? `${text} ${flags}` : text);
  const code = useRef<HTMLElement>(null);
  const [label, setLabel] = useState("Copy");
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(whole);
      setLabel("Copied");
    } catch {
      getSelection()?.selectAllChildren(code.current!);
      setLabel("Selected");
    }
    setTimeout(() => setLabel("Copy"), 1500);
  }
  return (
    <div class="command">
      <code ref={code}>{whole}</code>
      <button onClick={() => void copy()} aria-live="polite">
        {label}
      </button>
    </div>
  );
}
