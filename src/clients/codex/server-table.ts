// Adds lagan's MCP server to the text of Codex's config.toml, updates it and takes it out. Each edit is a
// splice at a node of the syntax tree, so all else stays byte for byte, however the server is spelled.
import { getStaticTOMLValue, type AST } from "toml-eslint-parser";
import { LaganError } from "../../base/errors.ts";
import { MADE, MARK } from "../setup/settings-file.ts";
import { parseTomlTree, serverSettings } from "./config.ts";

const SERVER = ["mcp_servers", "lagan"];
/** A copy of the program in lagan's folder, which only `install` puts in a config. */
const PROGRAM_COPY = /[/\\]program[/\\][^/\\]+-[0-9a-f]{12}[/\\]lagan\.js$/;

interface Entry {
  /** From the root of the file. */
  readonly keys: readonly (string | number)[];
  readonly node: AST.TOMLTable | AST.TOMLKeyValue;
}

interface Splice {
  readonly range: AST.Range;
  readonly text: string;
}

function entriesUnder(nodes: readonly Entry["node"][], outer: Entry["keys"]): Entry[] {
  return nodes.flatMap((node) => {
    if (node.type === "TOMLTable")
      return [{ keys: node.resolvedKey, node }, ...entriesUnder(node.body, node.resolvedKey)];
    const keys = [...outer, ...getStaticTOMLValue(node.key)];
    const inner = node.value.type === "TOMLInlineTable" ? node.value.body : [];
    return [{ keys, node }, ...entriesUnder(inner, keys)];
  });
}

function spliced(text: string, splices: readonly Splice[]): string {
  return splices
    .toSorted((a, b) => b.range[0] - a.range[0])
    .reduce((rest, { range, text: put }) => rest.slice(0, range[0]) + put + rest.slice(range[1]), text);
}

export class CodexServer {
  readonly #file: string;
  readonly #text: string;
  readonly #tree: AST.TOMLProgram;
  readonly #entries: readonly Entry[];
  /** The server's tables and keys. */
  readonly #own: readonly Entry[];
  readonly #mark: AST.Comment | undefined;

  constructor(file: string, text: string) {
    this.#file = file;
    this.#text = text;
    this.#tree = parseTomlTree(file, text);
    this.#entries = entriesUnder(this.#tree.body[0].body, []);
    this.#own = this.#entries.filter(({ keys }) => SERVER.every((key, i) => keys[i] === key));
    this.#mark = this.#tree.comments.find(({ value }) => value.startsWith(` ${MARK}`));
  }

  #valueAt(...wanted: string[]): AST.TOMLContentNode | undefined {
    const { node } = this.#entries.find(({ keys }) => JSON.stringify(keys) === JSON.stringify(wanted)) ?? {};
    return node?.type === "TOMLKeyValue" ? node.value : undefined;
  }

  #args(): AST.TOMLStringValue[] {
    const args = this.#valueAt(...SERVER, "args");
    if (args?.type !== "TOMLArray") return [];
    return args.elements.flatMap((each) => (each.type === "TOMLValue" && each.kind === "string" ? each : []));
  }

  #runsCopy(): boolean {
    return PROGRAM_COPY.test(this.#args()[0]?.value ?? "");
  }

  /** Codex's own commands can drop the mark, and the user can change the command, so either will do. */
  get isInstalled(): boolean {
    const next = this.#mark && this.#entries.find(({ node }) => node.range[0] > this.#mark!.range[0]);
    return this.#runsCopy() || (next !== undefined && this.#own.includes(next));
  }

  get isDisabled(): boolean {
    const enabled = this.#valueAt(...SERVER, "enabled");
    return enabled?.type === "TOMLValue" && enabled.value === false;
  }

  get madeFile(): boolean {
    return this.#mark?.value.includes(MADE) === true;
  }

  /** The names of the settings that the user has given the server. */
  get addedKeys(): string[] {
    const names = new Set(this.#own.flatMap(({ keys }) => keys[SERVER.length]?.toString() ?? []));
    return [...names].filter((name) => name !== "command" && name !== "args");
  }

  /** The text with a server that runs this command. */
  installed(command: readonly string[], isNewFile: boolean): string {
    if (this.isInstalled) return this.#checked(spliced(this.#text, this.#updates(command)));
    if (this.#own.length > 0)
      throw new LaganError(`${this.#file} has an MCP server named lagan already, which stays.`, "refused");
    // A mark whose table the user has removed.
    if (this.#mark) return new CodexServer(this.#file, this.removed()).installed(command, this.madeFile);
    const settings = serverSettings(command);
    const servers = this.#valueAt("mcp_servers");
    if (servers?.type === "TOMLInlineTable") {
      const at = servers.range[0] + 1;
      const text = ` lagan = { ${settings.join(", ")} }${servers.body.length > 0 ? "," : ""}`;
      return this.#checked(spliced(this.#text, [{ range: [at, at], text }]));
    }
    const lines = ["", `# ${MARK}${isNewFile ? MADE : ""}.`, `[${SERVER.join(".")}]`, ...settings, ""];
    return this.#checked(this.#text + lines.join(this.#text.includes("\r\n") ? "\r\n" : "\n"));
  }

  /** Only Node, the program and lagan's folder change. Other arguments, or another command, are the user's. */
  #updates(command: readonly string[]): Splice[] {
    if (!this.#runsCopy()) return [];
    const args = this.#args();
    const update = (node: AST.TOMLContentNode | undefined, value: string | undefined): Splice[] =>
      node && getStaticTOMLValue(node) !== value ? [{ range: node.range, text: JSON.stringify(value) }] : [];
    const home = args.find((_, i) => args[i - 1]?.value === "--home");
    return [
      ...update(this.#valueAt(...SERVER, "command"), command[0]),
      ...update(args[0], command[1]),
      ...update(home, command.at(-1)),
    ];
  }

  /** The text without the server. Its settings go too, since Codex refuses a server with no command. Comments stay. */
  removed(): string {
    // Each entry of an inline table takes a comma with it, so those go one at a time.
    const { node: first } = this.#own[0] ?? {};
    if (first?.type === "TOMLKeyValue" && first.parent.type === "TOMLInlineTable")
      return new CodexServer(this.#file, spliced(this.#text, this.#inlineRemoval(first))).removed();
    const ranges = this.#own
      .filter(({ node }) => node.parent.type !== "TOMLInlineTable")
      .map(({ node }) => (node.type === "TOMLTable" ? this.#headerOf(node) : node.range));
    if (this.#mark) ranges.push(this.#mark.range);
    const runs: AST.Range[] = [];
    for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
      const last = runs.at(-1);
      if (last && this.#text.slice(last[1], from).trim() === "") last[1] = to;
      else runs.push([from, to]);
    }
    const splices = runs.map((run) => ({ range: this.#withLineEnds(run), text: "" }));
    return this.#checked(spliced(this.#text, splices));
  }

  #headerOf({ range, key, kind }: AST.TOMLTable): AST.Range {
    return [range[0], this.#text.indexOf("]", key.range[1]) + (kind === "array" ? 2 : 1)];
  }

  /** Widens a range to whole lines, and to the line break that `installed` put before the mark. */
  #withLineEnds([from, to]: AST.Range): AST.Range {
    const [rest = "", lineEnd] = /^[ \t]*(\r?\n|$)?/.exec(this.#text.slice(to)) ?? [];
    const end = to + rest.length;
    if (lineEnd === undefined && end < this.#text.length) return [from, end];
    const before = this.#text.slice(0, from).replace(/[ \t]*$/, "");
    const followsBlankLine = /(?:^\ufeff?|\n)\r?\n$/.test(before);
    // Otherwise that break is all that keeps two of the user's lines apart.
    const isSpare = followsBlankLine || /^(?:\r?\n|$)/.test(this.#text.slice(end));
    const takesBreak = from === this.#mark?.range[0] && isSpare;
    return [(takesBreak ? before.replace(/\r?\n$/, "") : before).length, end];
  }

  #inlineRemoval({ range: [from, to] }: AST.TOMLKeyValue): Splice[] {
    const { tokens } = this.#tree;
    const neighbours = [
      tokens.find(({ range }) => range[0] >= to),
      tokens.findLast(({ range }) => range[1] <= from),
    ];
    const comma = neighbours.find((token) => token?.value === ",");
    return [
      { range: [this.#text[from - 1] === " " ? from - 1 : from, to], text: "" },
      ...(comma ? [{ range: comma.range, text: "" }] : []),
    ];
  }

  /** Never returns a text that Codex could not read. */
  #checked(text: string): string {
    parseTomlTree(`lagan cannot edit the mcp_servers of ${this.#file}`, text);
    return text;
  }
}
