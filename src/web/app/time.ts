// Formats times in the browser's time zone.
import { duration } from "../../base/figures.ts";
import { Calendar } from "../../base/calendar.ts";

const calendar = new Calendar();

export function toMinute(at: string | number | null): string {
  const ms = new Date(at ?? 0).getTime();
  return ms > 0 ? calendar.minute(ms) : "undated";
}

export const toSecond = (at: string): string => `${toMinute(at)}:${at.slice(17, 19)}`;

export const ago = (at: string | null): string =>
  at === null ? "" : `${duration(Date.now() - Date.parse(at))} ago`;
