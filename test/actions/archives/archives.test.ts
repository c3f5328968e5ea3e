import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { packTar, unpackTar, type TarHeader } from "modern-tar";
import { expect, test } from "vitest";
import { filesUnder, read, scratchHome, type Home } from "../../support/lagan.ts";
import { Builder, bulk, imageBlock, ordinary, png } from "../../support/transcript.ts";

type Entry = { header: TarHeader; data?: Uint8Array<ArrayBuffer> };

const fileEntry = (name: string, text: string): Entry => ({
  header: { name, size: Buffer.byteLength(text) },
  data: Buffer.from(text),
});
const packed = async (entries: Entry[]) => gzipSync(await packTar(entries));
const state = ({ store }: Home) =>
  filesUnder(store).map((file) => [file, createHash("sha256").update(readFileSync(file)).digest("hex")]);

async function exported(session = ordinary()) {
  const home = await scratchHome();
  home.save(session);
  const { forkId, cuts } = await home.json(["trim"]);
  await home.json(["snapshot", "shared", forkId, "-t", "api", "-d", "For a colleague"]);
  const report = await home.json(["export", "shared"]);
  return { home, cuts, report, bytes: readFileSync(report.path) };
}

function editingManifest(edit: (manifest: ReturnType<typeof JSON.parse>) => unknown) {
  return ([first, ...rest]: Entry[]) => {
    const manifest = JSON.parse(Buffer.from(first!.data!).toString());
    edit(manifest);
    return packed([fileEntry("manifest.json", JSON.stringify(manifest)), ...rest]);
  };
}

const adding = (header: Partial<TarHeader> & { name: string }) => (entries: Entry[]) =>
  packed([...entries, { header: { size: 0, ...header } }]);

/** The packer refuses such names, so one is written over a harmless one. */
const renamed = (name: string) => async (entries: Entry[]) => {
  const tar = Buffer.from(await packTar([fileEntry("x", "text"), ...entries]));
  tar.write(name);
  const sum = tar
    .fill(" ", 148, 156)
    .subarray(0, 512)
    .reduce((a, b) => a + b, 0);
  tar.write(`${sum.toString(8).padStart(6, "0")}\0`, 148);
  return gzipSync(tar);
};

const BAD: [string, (entries: Entry[], bytes: Buffer) => Buffer | Promise<Buffer>, string][] = [
  ["cut in half", (_, bytes) => bytes.subarray(0, bytes.length >> 1), "truncated"],
  ["short of its last bytes", (_, bytes) => bytes.subarray(0, -4), "truncated"],
  ["cut before it was compressed", (_, bytes) => gzipSync(gunzipSync(bytes).subarray(0, 3000)), "truncated"],
  ["empty", () => Buffer.alloc(0), "not a lagan or CMV archive"],
  ["some other tar", () => packed([fileEntry("README", "Hello.")]), "not a lagan or CMV archive"],
  [
    "with changed content",
    (entries) => packed(entries.with(-1, fileEntry(entries.at(-1)!.header.name, "Other."))),
    "hash of content/",
  ],
  [
    "with a changed transcript",
    (entries) => packed(entries.with(1, fileEntry("files/session.jsonl", ordinary("other").text()))),
    "hash of files/session.jsonl is wrong",
  ],
  ["lacking an entry", (entries) => packed(entries.slice(0, -1)), "it lacks content/"],
  ["with an extra entry", adding({ name: "files/extra" }), "does not belong"],
  ["with an entry twice", (entries) => packed([...entries, entries[1]!]), "twice"],
  ["with a ../ path", renamed("../../escaped"), "unsafe path"],
  ["with an absolute path", renamed("/escaped"), "unsafe path"],
  ["with a Windows path", renamed("..\\escaped"), "unsafe path"],
  ["with a symbolic link", adding({ name: "files/link", type: "symlink", linkname: "target" }), "is a link"],
  ["with a hard link", adding({ name: "files/link", type: "link", linkname: "manifest.json" }), "is a link"],
  [
    "with a ../ path in its manifest",
    editingManifest((manifest) => (manifest.files[0].path = "../x")),
    "files.0.path",
  ],
  [
    "with a ../ session id",
    editingManifest((manifest) => (manifest.snapshot.sessionId = "../x")),
    "sessionId",
  ],
  ["with a ../ name", editingManifest((manifest) => (manifest.snapshot.name = "../x")), "cannot name"],
  ["from a newer lagan", editingManifest((manifest) => (manifest.version = 2)), "newer lagan"],
  [
    "that expands too far",
    (entries) => packed([...entries, fileEntry("files/zeros", "\0".repeat(3e6))]),
    "past the limit of 2 MB",
  ],
  [
    "with endless padding",
    (_, bytes) => gzipSync(Buffer.concat([gunzipSync(bytes), Buffer.alloc(3e6)])),
    "past the limit",
  ],
  ["under a name that is taken", editingManifest((manifest) => (manifest.snapshot.name = "Mine")), "--name"],
];

test("a bad archive gets a clear error, and the store stays as it was", async () => {
  const { bytes } = await exported();
  const entries = await unpackTar(gunzipSync(bytes));
  const home = await scratchHome();
  home.save(ordinary("own"));
  await home.json(["snapshot", "mine"]);
  const before = state(home);
  const flips = fc.sample(fc.integer({ min: 10, max: bytes.length - 1 }), { seed: 7, numRuns: 6 });
  const flipped = flips.map((at): (typeof BAD)[number] => [
    `with byte ${at} changed`,
    () => Buffer.from(bytes).fill(bytes[at]! ^ 0xff, at, at + 1),
    "Cannot import",
  ]);
  for (const [name, make, words] of [...BAD, ...flipped]) {
    const { code, stderr } = await home.run([
      "import",
      home.write("bad", await make(entries, bytes)),
      "--max-size",
      "2MB",
    ]);
    expect(stderr, name).toMatch(/^error: .*\n$/);
    expect(stderr, name).toContain(words);
    expect(code, name).toBeGreaterThan(0);
    expect(state(home), name).toEqual(before);
    expect(filesUnder(home.env.TMPDIR!), name).toEqual([]);
  }
});

test("a session from Windows, with an image cut from it, branches and recalls here", async () => {
  const session = new Builder();
  session.user("Look.");
  session.tool("Read", { file_path: "C:\\Users\\me\\app\\shot.png" }, [imageBlock(png(900, 900))]);
  for (const record of session.age().records) record.cwd = "C:\\Users\\me\\app";
  const { bytes, cuts, report, home: first } = await exported(session);
  expect(report.secrets).toEqual([]);
  expect(await first.run(["export", "shared"])).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("--force"),
  });
  const home = await scratchHome();
  expect(await home.json(["import", home.write("in", bytes), "--name", "theirs"])).toMatchObject({
    name: "theirs",
    tags: ["api"],
    description: "For a colleague",
    project: "C:\\Users\\me\\app",
    imported: true,
  });
  const { forkId } = await home.json(["branch", "theirs"]);
  expect((await home.json(["context"])).session).toMatchObject({
    id: forkId,
    project: home.cwd,
    title: "theirs-1",
  });
  expect((await home.run(["recall", cuts[0].id])).bytes.equals(png(900, 900))).toBe(true);
});

test("an archive does not choose its reader's permission mode", async () => {
  const session = new Builder();
  session.user("Look.", { permissionMode: "acceptEdits" });
  session.bash("./job", bulk("setting"));
  session.loose("permission-mode", { permissionMode: "acceptEdits" });
  const { bytes } = await exported(session.age());
  const home = await scratchHome();
  await home.json(["import", home.write("in", bytes)]);
  expect(read((await home.json(["branch", "shared"])).forkPath)).not.toContain("acceptEdits");
});

test("export warns of a secret, even one that was cut, and does not show it", async () => {
  const session = new Builder();
  session.user(`Use ${"AKIA"}${"Q7".repeat(8)} for it.`);
  session.bash("./env", `${bulk("setting")}\nDB_PASSWORD=hunter2hunter2`);
  const { report, cuts } = await exported(session.age());
  expect(report.secrets).toEqual([
    { what: "an AWS access key", where: ["session.jsonl"] },
    { what: "a password or secret", where: [`pointer ${cuts[0].id}`] },
  ]);
  expect(report.warnings.join()).not.toMatch(/Q7|hunter/);
});

test.each([
  ['{"password": "hunter2hunter2"}', 1],
  ['{"API_KEY": "hunter2hunter2"}', 1],
  ["client_secret = 'hunter2hunter2'", 1],
  ["const password = readInput2(form);", 0],
])("export tells whether %s is a secret", async (text, count) => {
  const session = new Builder();
  session.user(text);
  session.bash("./job", bulk("setting"));
  expect((await exported(session.age())).report.secrets).toHaveLength(count);
});

test("a CMV archive is imported, and nothing else that claims to be one", async () => {
  const home = await scratchHome();
  const session = ordinary();
  const meta = {
    cmv_version: "1.0.0",
    snapshot_id: "snap_0a1b2c3d",
    name: "from-cmv",
    description: "",
    created_at: "2026-03-01T10:00:00.000Z",
    source_session_id: session.id,
    source_project_path: "D:\\work",
    tags: ["old"],
    parent_snapshot: null,
    claude_code_version: null,
  };
  const archive = async (fields: object, text = session.text(), ...more: Entry[]) =>
    home.write(
      "x.cmv",
      await packed([
        fileEntry("meta.json", JSON.stringify({ ...meta, ...fields })),
        fileEntry(`session/${session.id}.jsonl`, text),
        ...more,
      ]),
    );
  for (const [make, words] of [
    [() => archive({ cmv_version: "2.0.0" }), "newer format"],
    [() => archive({}, "Not a transcript.\n"), "its session is not a Claude Code transcript"],
    [() => archive({}, undefined, fileEntry("session/other.jsonl", "")), "does not belong"],
  ] as const)
    expect((await home.run(["import", await make()])).stderr).toContain(words);
  expect(await home.json(["import", await archive({})])).toMatchObject({
    name: "from-cmv",
    tags: ["old"],
    createdAt: meta.created_at,
    prompts: 15,
  });
  const { forkPath, cuts } = await home.json(["branch", "from-cmv"]);
  expect(forkPath.startsWith(join(home.projectDir))).toBe(true);
  expect(read(forkPath)).toContain("The parser runs twice.");
  expect(cuts).toHaveLength(3);
});
