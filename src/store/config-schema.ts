import {
  findNodeAtLocation,
  getNodeValue,
  parseTree,
  printParseErrorCode,
  type ParseError,
} from "jsonc-parser";
import * as z from "zod/mini";
import { LaganError } from "../core/errors.ts";
import { asObject } from "../core/json.ts";
import { LEVELS } from "../core/rules.ts";
import type { Config } from "./config.ts";

const VERSION = 1;

const count = z.int("must be a whole number").check(z.gte(0, "must not be negative"));
const amount = z.number("must be a number").check(z.gte(0, "must not be negative"));
const object = <Shape extends z.core.$ZodLooseShape>(shape: Shape): z.ZodMiniObject<Shape, z.core.$strict> =>
  z.strictObject(shape, "must be an object");
const prices = object({ input: amount, output: amount, write5m: amount, write1h: amount, read: amount });

const schema = object({
  version: z.optional(z.literal(VERSION, `must be ${VERSION}`)),
  dirs: z.optional(z.array(z.string("must be a path"), "must be a list of paths")),
  level: z.optional(z.enum(LEVELS, `must be one of ${LEVELS.join(", ")}`)),
  keep: z.optional(count),
  minSize: z.optional(count),
  models: z.optional(
    z.record(
      z.string(),
      object({
        prices: z.optional(prices),
        longContext: z.optional(object({ aboveTokens: count, prices })),
        windowTokens: z.optional(count),
        tokenizer: z.optional(z.enum(["current", "legacy"], "must be current or legacy")),
        tokenScale: z.optional(amount.check(z.gt(0, "must be above 0"))),
        keepsThinking: z.optional(z.boolean("must be true or false")),
      }),
      "must be an object",
    ),
  ),
});

/** Windows PowerShell saves UTF-16 by default. The decoder drops the byte order mark. */
function decode(bytes: Buffer): string {
  const mark = bytes.toString("hex", 0, 2);
  return new TextDecoder(mark === "fffe" ? "utf-16le" : mark === "feff" ? "utf-16be" : "utf-8").decode(bytes);
}

export function parseConfig(file: string, bytes: Buffer): Config {
  const text = decode(bytes);
  const fail = (offset: number, cause: string): never => {
    throw new LaganError(`${file}:${text.slice(0, offset).split(/\r\n?|\n/).length}: ${cause}.`);
  };
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  // The parser returns half an object for broken input.
  if (errors[0]) {
    fail(
      errors[0].offset,
      printParseErrorCode(errors[0].error)
        .replace(/\B[A-Z]/g, " $&")
        .toLowerCase(),
    );
  }
  if (!tree) return {};
  const value: unknown = getNodeValue(tree);
  if (Number(asObject(value)?.version) > VERSION) fail(0, "this config is for a newer lagan");
  const result = schema.safeParse(value);
  if (result.success) return result.data;

  const issue =
    result.error.issues.find(({ code }) => code === "unrecognized_keys") ?? result.error.issues[0]!;
  const unknown = issue.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [];
  const keys = [...issue.path.filter((key) => typeof key !== "symbol"), ...unknown];
  const node = findNodeAtLocation(tree, keys) ?? findNodeAtLocation(tree, keys.slice(0, -1));
  return fail(
    node?.offset ?? 0,
    `${keys.join(".") || "the config"} ${unknown.length > 0 ? "is not a setting" : issue.message}`,
  );
}
