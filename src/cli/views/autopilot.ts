import { autopilotWords } from "../../reports/words.ts";
import { paragraph } from "../terminal.ts";

export function autopilotNote(...about: Parameters<typeof autopilotWords>): string[] {
  const words = autopilotWords(...about);
  return words ? ["", paragraph(words)] : [];
}
