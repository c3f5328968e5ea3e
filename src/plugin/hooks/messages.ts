// Tells the user each thing once, since a fault repeats at every prompt.
import type { Host } from "./host.ts";

const told = new Set<string>();

export function tellOnce($: Host, text: string, topic = text): void {
  if (!told.has(topic)) $.ui.log(text);
  told.add(topic);
}

export function mayTellAgain(topic: string): void {
  told.delete(topic);
}
