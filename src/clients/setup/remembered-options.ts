// The options that an installed plugin or extension keeps from one `install` to the next.
import { unlessFault } from "../../base/errors.ts";
import { asObject, parseJson } from "../../base/json.ts";
import { OPTIONS, PLUGIN_OPTIONS, type OptionName, type Options } from "../../core/options.ts";

/** The options of a `Setup`, given as JSON. Undefined if it is damaged. An option that this lagan lacks is left out. */
export function parseSetupOptions(setup: string): Options | undefined {
  const stored = asObject(asObject(parseJson(setup.trim()))?.options);
  if (!stored) return undefined;
  const entries = unlessFault(() =>
    PLUGIN_OPTIONS.filter((name) => stored[name] !== undefined).map((name) => {
      const value = stored[name];
      return [name, typeof value === "string" ? OPTIONS[name].read(value) : value] as const;
    }),
  );
  return entries && Object.fromEntries(entries);
}

/** A flag that was given wins. Any other option stays as it was, unless it is reset. */
export function mergeOptions(earlier: Options, flags: Options, reset: readonly OptionName[]): Options {
  // Someone who turns the autopilot off does not expect it to go on spending.
  const forgotten = flags.policy === "off" ? [...reset, "keepWarm"] : reset;
  return Object.fromEntries(
    PLUGIN_OPTIONS.flatMap((name) => {
      const value = flags[name] ?? (forgotten.includes(name) ? undefined : earlier[name]);
      return value === undefined ? [] : [[name, value]];
    }),
  );
}
