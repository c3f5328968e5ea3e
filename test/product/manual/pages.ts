// The commands and code in the README and the manual.
import { readdirSync, readFileSync } from "node:fs";

const root = new URL("../../../", import.meta.url);

export const pages = [
  "README.md",
  ...readdirSync(new URL("docs", root)).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
export const urlOf = (page: string) => new URL(page, root);
export const textOf = (page: string) => readFileSync(urlOf(page), "utf8");

export const anchorsOf = (url: URL) =>
  [...readFileSync(url, "utf8").matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
    title!
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

export function blocksIn(page: string, language: string) {
  return [...textOf(page).matchAll(/^```(\w*)\n([^]*?)^```$/gm)].flatMap(([, name, code]) =>
    name === language ? code! : [],
  );
}

/** Those of npm are run by scripts/check-install.mjs and by CI. */
export function commandsIn(page: string) {
  return blocksIn(page, "sh")
    .flatMap((block) => block.trim().split(/(?<!\\)\n/))
    .filter((line) => !line.startsWith("npm "));
}
