// Files that tell the model what to do: standing instructions, plans, and the documents that a prompt names.

const INSTRUCTIONS =
  /(?:^|[/\\:])(?:(?:CLAUDE(?:\.local)?|AGENTS(?:\.override)?|SKILL)\.md|\.claude[/\\]rules[/\\].+)$/;
const PLAN = /[/\\]\.claude[/\\]plans[/\\]/;

/** Whether a file holds standing instructions, as CLAUDE.md and a skill do. */
export const isInstructions = (file = ""): boolean => INSTRUCTIONS.test(file);

export const isPlanFile = (file: string): boolean => PLAN.test(file);

/** A document that a prompt names. */
export interface NamedDocument {
  /** In lower case: the end of a path, a URL, `issue 12`, or a bare word such as "spec". */
  readonly name: string;
  /** The prompt, or the name itself, says that the work is to follow it. */
  readonly toFollow: boolean;
}

/** What follows in a longer prompt is pasted material. */
const PROMPT_CHARS = 8000;
const MOST_NAMES = 8;
const PROSE_FILE = /\.(?:mdx?|txt|rst|adoc|org)$/;
/** Data files count only in a prompt that says to follow something. */
const FILE_NAME = /[^\s"'`@()<>[\],;:*]{1,120}\.(?:mdx?|txt|rst|adoc|org|ya?ml|json|proto|html)(?![a-z\d])/g;
const LINK = /https?:\/\/[^\s"'`<>()]*[^\s"'`<>().,;:!?]/g;
const ISSUE = /(?:\bissue #?|\/issues\/)(\d+)/g;
const KIND_OF_DOCUMENT =
  /(?<![a-z])(spec|prd|requirements|plan|design|rfc|brief|task|instructions)(?:s|ifications?)?(?![a-z])/g;
const DIRECTS =
  /\b(?:follow(?:s|ing)?|implement|according to|as (?:per|described|specified|written|laid out|set out)|adhere|conform|comply|stick to|execute|carry out|work (?:on|from|through)|do what|based on|source of truth|is the spec)/;

/** The documents that a user's prompt names. It cannot know whether they exist: only those that get read matter. */
export function findNamedDocuments(prompt: string): NamedDocument[] {
  const text = prompt.slice(0, PROMPT_CHARS).toLowerCase().normalize();
  // Its words for "follow" are English, so a prompt in another script gets the benefit of the doubt.
  const directs = DIRECTS.test(text) || /(?!\p{Script=Latin})\p{L}/u.test(text);
  const files = (text.match(FILE_NAME) ?? []).flatMap((name) => {
    const toFollow = directs || name.search(KIND_OF_DOCUMENT) >= 0;
    return PROSE_FILE.test(name) || directs ? { name, toFollow } : [];
  });
  if (!directs) return files.slice(0, MOST_NAMES);
  const others = [
    ...(text.match(LINK) ?? []),
    ...Array.from(text.matchAll(ISSUE), ([, number]) => `issue ${number}`),
    ...(files.length > 0 ? [] : Array.from(text.matchAll(KIND_OF_DOCUMENT), ([, word]) => word!)),
  ];
  const followed = Array.from(new Set(others), (name) => ({ name, toFollow: true }));
  return [...files, ...followed].slice(0, MOST_NAMES);
}

/** Whether `name`, as `findNamedDocuments` gives it, means what a call read. */
export function isNamedBy(name: string, read: string): boolean {
  const path = read.toLowerCase().normalize();
  if (name === path) return true;
  const file = path.slice(Math.max(path.lastIndexOf("/"), path.lastIndexOf("\\")) + 1);
  if (/^[a-z]+$/.test(name)) return PROSE_FILE.test(file) && file.includes(name);
  // Some scripts put no space before a file's name.
  return file.includes(".") && name.endsWith(file) && !/[a-z\d_-]/.test(name.at(-file.length - 1) ?? "");
}
