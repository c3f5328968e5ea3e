// The options that an installed autopilot goes by.
import { unlessFault } from "../../base/errors.ts";
import { inert } from "../../base/text.ts";
import { OPTIONS, PLUGIN_OPTIONS, POLICY_OPTIONS, resolveOption, type Options } from "../../core/options.ts";
import { paragraph } from "../layout.ts";

function asFlag(name: (typeof PLUGIN_OPTIONS)[number], value: string | number | boolean): string {
  const flag = OPTIONS[name].flag.replace(/ .*/, "");
  if (typeof value !== "boolean") return `${flag} ${inert(String(value))}`;
  return value === flag.startsWith("--no-") ? `not ${flag}` : flag;
}

/** A variable overrides what `install` remembers, which overrides the config. */
export function optionsView(remembered: Options, config: Options, client?: string): string[] {
  // Only the usual client's plugin keeps the cache warm.
  const rows = (client ? POLICY_OPTIONS : PLUGIN_OPTIONS).flatMap((name) => {
    const variable = unlessFault(() => resolveOption(name, { variables: process.env }));
    const own = remembered[name];
    const lasting = own ?? config[name];
    return [
      ...(lasting === undefined
        ? []
        : [`  ${asFlag(name, lasting)}${own === undefined ? " (from config.json)" : ""}`]),
      ...(variable?.value === undefined
        ? []
        : [`  ${asFlag(name, variable.value)} (wherever ${variable.source} is set as here)`]),
    ];
  });
  if (rows.length === 0) return ["Options in force: the defaults."];
  const command = `lagan install${client ? ` --client ${client}` : ""} --reset NAME`;
  const hint = Object.keys(remembered).length > 0 ? [paragraph(`"${command}" forgets one.`)] : [];
  return ["Options in force:", ...rows, ...hint];
}
