// An archive is a gzipped tar of `manifest.json`, each file of the snapshot as `files/PATH`, and each piece of its cut
// content as `content/SHA-256`. The manifest comes first, and gives the size and SHA-256 of every other entry.
import * as z from "zod/mini";
import { LaganError } from "../../base/errors.ts";
import { asObject, parseJson } from "../../base/json.ts";
import { TRANSCRIPT } from "../../store/content/snapshots.ts";
import { defineFormat, isNewer, upgradeDocument } from "../../store/formats/format.ts";
import { whyUnportable } from "../../system/names.ts";

export const MANIFEST = "manifest.json";
const FORMAT = defineFormat({ name: "lagan-archive", version: 1 });
export const ARCHIVE = { format: FORMAT.name, version: FORMAT.version };

const count = z.int().check(z.gte(0));
const sha256 = z.string().check(z.regex(/^[0-9a-f]{64}$/));
/** It becomes part of a file's name. */
export const sessionIdSchema = z.string().check(z.refine((id) => id.length <= 200 && !whyUnportable(id)));

export const isSafePath = (name: string): boolean =>
  name.length <= 1000 && !name.split("/").some(whyUnportable);

/** Only the transcript lies at the top. */
const filePath = z
  .string()
  .check(z.refine((name) => isSafePath(name) && (name === TRANSCRIPT || name.includes("/"))));

const schema = z.object({
  format: z.literal(ARCHIVE.format),
  version: z.literal(ARCHIVE.version),
  snapshot: z.object({
    name: z.string(),
    description: z.string(),
    tags: z.array(z.string()),
    createdAt: z.iso.datetime(),
    sessionId: sessionIdSchema,
    project: z.string(),
    gitCommit: z.nullable(z.string().check(z.regex(/^[0-9a-f]{40,64}$/))),
  }),
  files: z.array(z.object({ path: filePath, sizeBytes: count, sha256 })),
  content: z.array(z.object({ sha256, kind: z.enum(["text", "binary"]), sizeBytes: count })),
});

export type Manifest = z.infer<typeof schema>;

export function parseEntry<T>(name: string, bytes: Buffer, shape: z.ZodMiniType<T>): T {
  const value = parseJson(bytes.toString().replace(/^\ufeff/, ""));
  if (value === undefined) throw new LaganError(`its ${name} is not JSON`);
  const isManifest = asObject(value)?.format === FORMAT.name;
  if (isManifest && isNewer(FORMAT, asObject(value)?.version))
    throw new LaganError("it was written by a newer lagan; upgrade to read it");
  const parsed = shape.safeParse(isManifest ? upgradeDocument(FORMAT, value, name) : value);
  if (parsed.success) return parsed.data;
  const field = parsed.error.issues[0]?.path.join(".") || "the content";
  throw new LaganError(`in its ${name}, ${field} is missing, wrong or unsafe`);
}

export const parseManifest = (bytes: Buffer): Manifest => parseEntry(MANIFEST, bytes, schema);
