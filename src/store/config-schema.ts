// Checks config.json. It is apart from config.ts so that the schema library loads only when there is a config.
import * as z from "zod/mini";
import { unlessFault } from "../base/errors.ts";
import { asObject } from "../base/json.ts";
import { parseBudget, type Budget } from "../core/billing/budget.ts";
import { parseMeter } from "../core/billing/meter.ts";
import { EFFORTS } from "../core/cut/effort.ts";
import { SHARE, type ValueKind } from "../core/inputs.ts";
import { OPTION_NAMES, OPTIONS } from "../core/options.ts";
import { parseHandEdited } from "../system/hand-edited.ts";
import type { Config } from "./config.ts";
import { defineFormat, isNewer, upgradeDocument } from "./formats/format.ts";

const CONFIG = defineFormat({
  name: "lagan-config",
  version: 2,
  upgrades: { 1: ({ shorten: _dropped, ...settings }) => settings },
});

const whole = z.int("must be a whole number");
const toggle = z.boolean("must be true or false");
const count = whole.check(z.gte(0, "must not be negative"));
const amount = z.number("must be a number").check(z.gte(0, "must not be negative"));
const object = <Shape extends z.core.$ZodLooseShape>(shape: Shape): z.ZodMiniObject<Shape, z.core.$strict> =>
  z.strictObject(shape, "must be an object");
const prices = object({ input: amount, output: amount, write5m: amount, write1h: amount, read: amount });

const choice = <Value extends string>(choices: readonly Value[]): z.ZodMiniType<Value> =>
  z.pipe(
    z.transform((typed) => (typeof typed === "string" ? typed.trim().toLowerCase() : typed)),
    z.enum(choices, `must be one of ${choices.join(", ")}`),
  );

const NOT_A_METER = 'must be "api", "subscription", or weights such as "read=1/7"';
const NOT_A_SHARE = 'must be from 0 to 1, such as 0.2 or "20%"';
const NOT_A_BUDGET =
  'must be US dollars above 0 for a day, a week or a month, such as {"day": 20, "month": 300} or "$100 a week"';

const CHECKS: Record<ValueKind, (choices: readonly string[]) => z.ZodMiniType> = {
  choice,
  count: () => count,
  positiveCount: () => whole.check(z.gte(1, "must be at least 1; leave it out for no limit")),
  port: () => count.check(z.lte(65_535, "must be at most 65535")),
  share: () =>
    z.pipe(
      z.transform((typed) => (typeof typed === "string" ? unlessFault(() => SHARE.read(typed)) : typed)),
      z.number(NOT_A_SHARE).check(z.gte(0, NOT_A_SHARE), z.lte(1, NOT_A_SHARE)),
    ),
  meter: () =>
    z
      .string(NOT_A_METER)
      .check(z.refine((typed) => unlessFault(() => parseMeter(typed)) !== undefined, NOT_A_METER)),
  switch: () => toggle,
  text: () => z.string("must be text in quotes").check(z.trim()),
  url: () => z.string("must be a URL"),
};
const options = OPTION_NAMES.filter((name) => name !== "unattended").map((name) => {
  const { kind, choices = [] } = OPTIONS[name];
  return [name, z.optional(CHECKS[kind](choices))] as const;
});

const command = z
  .string("must be a name")
  .check(z.regex(/^\/?[^\s,/][^\s,]*$/, "must be the name of one skill or command, with no arguments"));
const phase = object({ commands: z.array(command, "must be a list of names"), effort: choice(EFFORTS) });
const budget = z.custom<Budget>((parsed) => parsed !== null, NOT_A_BUDGET);
const model = z.partial(
  object({
    prices,
    longContext: object({ aboveTokens: count, prices }),
    fastFactor: amount,
    regionalFactor: amount,
    windowTokens: count,
    tokenizer: choice(["current", "legacy"] as const),
    tokenScale: amount.check(z.gt(0, "must be above 0")),
    keepsThinking: toggle,
  }),
);

const schema = object({
  version: z.optional(z.literal(CONFIG.version, `must be ${CONFIG.version}`)),
  dirs: z.optional(z.array(z.string("must be a path"), "must be a list of paths")),
  ...Object.fromEntries(options),
  budget: z.optional(z.pipe(z.transform(parseBudget), budget)),
  phases: z.optional(z.array(phase, "must be a list of rules")),
  models: z.optional(z.record(z.string(), model, "must be an object")),
});

export function parseConfig(file: string, bytes: Buffer): Config {
  const { value, fail } = parseHandEdited(file, bytes);
  if (isNewer(CONFIG, asObject(value)?.version)) fail([], "this config is for a newer lagan");
  const result = schema.safeParse(upgradeDocument(CONFIG, value, file));
  if (result.success) return result.data;

  const issue =
    result.error.issues.find(({ code }) => code === "unrecognized_keys") ?? result.error.issues[0]!;
  const unknown = issue.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [];
  const keys = [...issue.path.filter((key) => typeof key !== "symbol"), ...unknown];
  const problem = unknown.length > 0 ? "is not a setting" : issue.message;
  return fail(keys, `${keys.join(".") || "the config"} ${problem}`);
}
