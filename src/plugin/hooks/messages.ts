// Tells the user each thing once, since a fault repeats at every prompt.
import { headline } from "../../base/text.ts";
import type { Host } from "./host.ts";

const told = new Set<string>();

export const messageOf = (error: unknown): string =>
  headline(error instanceof Error ? error.message : String(error), 300).replace(/\.$/, "");

export function tellOnce($: Host, text: string, topic = text): void {
  if (!told.has(topic)) $.ui.log(text);
  told.add(topic);
}

export function mayTellAgain(topic: string): void {
  told.delete(topic);
}
