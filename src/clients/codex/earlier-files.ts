// A fork of Codex's, or a thread that went back, names the rollout that holds its earlier history.
import { asString, parseJson, valueAt } from "../../base/json.ts";
import { firstRecord } from "../translated/records.ts";
import { rolloutId, rolloutsAround, unpacked } from "./files.ts";

function baseIdOf(file: string): string | undefined {
  const whole = unpacked(file);
  const record = whole ? parseJson(whole.toString("utf8", 0, whole.indexOf(0x0a))) : firstRecord(file);
  return asString(valueAt(record, ["payload", "history_base", "thread_id"]));
}

/** The nearest comes first. */
export function goesOnFrom(file: string): { found: string[]; isWhole: boolean } {
  const found: string[] = [];
  let around: string[] | undefined;
  for (let id = baseIdOf(file); id !== undefined; id = baseIdOf(found.at(-1)!)) {
    around ??= rolloutsAround(file);
    const base = around.find((each) => rolloutId(each) === id);
    if (base === undefined || found.includes(base)) return { found, isWhole: false };
    found.push(base);
  }
  return { found, isWhole: true };
}
