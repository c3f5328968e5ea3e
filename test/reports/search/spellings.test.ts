// A word finds its other Unicode spellings, wherever lagan looks for text.
import fc from "fast-check";
import { expect, test } from "vitest";
import { SearchTerms } from "../../../src/base/terms.ts";
import { withFile } from "../../../src/system/files.ts";
import { fileMatches } from "../../../src/system/sieve.ts";
import { scratchHome } from "../../support/lagan.ts";
import { Builder, bulk } from "../../support/transcript.ts";

const asAscii = (json: string) =>
  json.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** Each row is one letter. */
const LETTERS = [
  ["r", "R"],
  ["s"],
  ["\u00e9", "e\u0301", "\u00c9", "E\u0301"],
  ["\u1ec7", "e\u0323\u0302", "e\u0302\u0323", "\u00ea\u0323", "\u1eb9\u0302", "\u1ec6"],
  ["\ud55c", "\u1112\u1161\u11ab", "\ud558\u11ab"],
  ["\u304c", "\u304b\u3099"],
  ["\u0439", "\u0438\u0306", "\u0418\u0306"],
  ["\u095b", "\u091c\u093c"],
  ["\u03ac", "\u1f71", "\u03b1\u0301"],
];

test("any spelling of a word finds any other, through the sieve, in plain and in escaped JSON", async () => {
  const home = await scratchHome();
  const twoSpellings = fc
    .constantFrom(...LETTERS)
    .chain((row) => fc.tuple(fc.constantFrom(...row), fc.constantFrom(...row)));
  fc.assert(
    fc.property(fc.array(twoSpellings, { minLength: 1, maxLength: 6 }), (letters) => {
      const terms = new SearchTerms([letters.map(([typed]) => typed).join("")]);
      const word = letters.map(([, written]) => written).join("");
      const text = `1 ${word} 2`;
      expect(terms.find(text)).toMatchObject({ at: 2, wholeWords: true });
      expect(terms.findMarks(text)).toEqual([[2, 2 + word.length]]);
      for (const json of [JSON.stringify(text), asAscii(JSON.stringify(text))]) {
        expect(terms.mayMatchBytes(Buffer.from(json).toString("latin1"))).toBe(true);
        expect(withFile(home.write("raw", json), (fd) => fileMatches(fd, terms.sieves[0]!))).toBe(true);
      }
    }),
    { seed: 7, numRuns: 200 },
  );
});

test.for([
  ["か", "が"],
  ["하", "한"],
  ["é", "è"],
])("%s is not found in %s, in either form", ([typed, other]) => {
  for (const form of ["NFC", "NFD"])
    expect(new SearchTerms([typed!]).find(other!.normalize(form))).toBeUndefined();
});

test.for([
  ["NFC", "NFD"],
  ["NFD", "NFC"],
])("what is typed in %s finds what is written in %s", async ([typedForm, writtenForm]) => {
  const home = await scratchHome();
  const session = new Builder();
  const listing = `${bulk("row")}\nViệt 한글 がぎ\n${"x ".repeat(200)}crème`;
  session.user("Sort the résumés.");
  session.tool("Read", { file_path: "/made/up/résumés.csv" }, listing);
  home.save(session, session.age(14).text().replaceAll("/made/up", "/made/café").normalize(writtenForm));
  const typed = (args: string[]) => args.map((arg) => arg.normalize(typedForm));
  const json = (...args: string[]) => home.json(typed(args));
  const recalled = async (...args: string[]) => (await home.run(typed(["recall", ...args]))).stdout;

  const { hits } = await json("search", "việt", "한글", "がぎ", "--project", "CAFÉ");
  expect(hits[0].snippet).toContain("Việt".normalize(writtenForm));
  expect((await json("search", "--file", "café/résumés.csv")).hits).toHaveLength(1);
  expect((await json("sessions", "résumés")).total).toBe(1);

  const { cuts, forkId } = await json("trim", session.id, "--no-fold", "--level", "max");
  expect(await recalled("résumés.csv", "--session", forkId)).toBe(listing.normalize(writtenForm));
  for (const from of [[cuts[0].id], ["--session", forkId]]) {
    expect(await recalled(...from, "--grep", "^vi[ệê]t 한.")).toContain("Việt 한글".normalize(writtenForm));
    expect((await recalled(...from, "--grep", "crème")).normalize()).toContain("x crème");
  }
});
