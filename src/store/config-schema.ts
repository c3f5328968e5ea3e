import * as z from "zod/mini";
import { EFFORTS } from "../core/cut/effort.ts";
import { asObject } from "../base/json.ts";
import { POLICIES } from "../core/cut/policy-names.ts";
import { LEVELS } from "../core/cut/rules.ts";
import type { Config } from "./config.ts";
import { parseHandEdited } from "../system/hand-edited.ts";
import { defineFormat, isNewer, upgradeDocument } from "./formats/format.ts";

const CONFIG = defineFormat({ name: "lagan-config", version: 1 });

const count = z.int("must be a whole number").check(z.gte(0, "must not be negative"));
const amount = z.number("must be a number").check(z.gte(0, "must not be negative"));
const object = <Shape extends z.core.$ZodLooseShape>(shape: Shape): z.ZodMiniObject<Shape, z.core.$strict> =>
  z.strictObject(shape, "must be an object");
const prices = object({ input: amount, output: amount, write5m: amount, write1h: amount, read: amount });

const schema = object({
  version: z.optional(z.literal(CONFIG.version, `must be ${CONFIG.version}`)),
  dirs: z.optional(z.array(z.string("must be a path"), "must be a list of paths")),
  level: z.optional(z.enum(LEVELS, `must be one of ${LEVELS.join(", ")}`)),
  keep: z.optional(count),
  minSize: z.optional(count),
  maxContext: z.optional(
    z.int("must be a whole number").check(z.gte(1, "must be at least 1; leave it out for no limit")),
  ),
  policy: z.optional(z.enum(POLICIES, `must be one of ${POLICIES.join(", ")}`)),
  midTurn: z.optional(z.boolean("must be true or false")),
  shorten: z.optional(z.boolean("must be true or false")),
  phases: z.optional(
    z.array(
      object({
        commands: z.array(
          z
            .string("must be a name")
            .check(
              z.regex(/^\/?[^\s,/][^\s,]*$/, "must be the name of one skill or command, with no arguments"),
            ),
          "must be a list of names",
        ),
        effort: z.enum(EFFORTS, `must be one of ${EFFORTS.join(", ")}`),
      }),
      "must be a list of rules",
    ),
  ),
  port: z.optional(count.check(z.lte(65_535, "must be at most 65535"))),
  upstream: z.optional(z.string("must be a URL")),
  recordingDays: z.optional(count),
  models: z.optional(
    z.record(
      z.string(),
      object({
        prices: z.optional(prices),
        longContext: z.optional(object({ aboveTokens: count, prices })),
        fastFactor: z.optional(amount),
        regionalFactor: z.optional(amount),
        windowTokens: z.optional(count),
        tokenizer: z.optional(z.enum(["current", "legacy"], "must be current or legacy")),
        tokenScale: z.optional(amount.check(z.gt(0, "must be above 0"))),
        keepsThinking: z.optional(z.boolean("must be true or false")),
      }),
      "must be an object",
    ),
  ),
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
  return fail(
    keys,
    `${keys.join(".") || "the config"} ${unknown.length > 0 ? "is not a setting" : issue.message}`,
  );
}
