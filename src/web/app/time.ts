import { duration } from "../../base/figures.ts";
import { Calendar } from "../../base/calendar.ts";

const calendar = new Calendar();

export function minute(at: string | number | null): string {
  const ms = new Date(at ?? 0).getTime();
  return ms > 0 ? calendar.minute(ms) : "undated";
}

export const second = (at: string): string => `${minute(at)}:${at.slice(17, 19)}`;

export const ago = (at: string | null): string =>
  at === null ? "" : `${duration(Date.now() - Date.parse(at))} ago`;
