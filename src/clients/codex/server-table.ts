// Adds lagan's MCP server to the text of Codex's config.toml, updates it, and takes it out. `install` adds this:
//
//   # (a comment, the "mark", which says that lagan added what follows)
//   [mcp_servers.lagan]
//   command = "/usr/bin/node"
//   args = ["/home/me/.lagan/program/0.2.0-1a2b3c4d5e6f/lagan.js", "mcp", "--home", "/home/me/.lagan"]
//
// The file is the user's, so it is never parsed and printed again. Each edit is a splice, which replaces the characters
// of one node of the syntax tree, and all else stays byte for byte.
//
// The user, or Codex itself, may since have respelled the server with dotted keys, or as an inline table such as
// `lagan = { command = "node" }`. So the tree is first flattened into entries, each with its whole path of keys, and
// the server is every entry whose path begins with mcp_servers.lagan.
import { getStaticTOMLValue, type AST } from "toml-eslint-parser";
import { LaganError } from "../../base/errors.ts";
import { MADE, MARK } from "../setup/settings-file.ts";
import { parseTomlTree, serverSettings } from "./config.ts";
import { widenToLines, withLinesAdded } from "./toml-lines.ts";

const SERVER = ["mcp_servers", "lagan"];
/** A copy of the program in lagan's folder, which only `install` puts in a config. */
const PROGRAM_COPY = /[/\\]program[/\\][^/\\]+-[0-9a-f]{12}[/\\]lagan\.js$/;

/** A table, or a key with its value. */
interface TomlEntry {
  /** Its path from the root of the file. */
  readonly keys: readonly (string | number)[];
  readonly node: AST.TOMLTable | AST.TOMLKeyValue;
}

interface TomlSplice {
  readonly range: AST.Range;
  readonly text: string;
}

/** The nodes and all that they hold, in the order of the text. `outer` is the path of the table that holds them. */
function flattenEntries(nodes: readonly TomlEntry["node"][], outer: TomlEntry["keys"]): TomlEntry[] {
  return nodes.flatMap((node) => {
    if (node.type === "TOMLTable")
      return [{ keys: node.resolvedKey, node }, ...flattenEntries(node.body, node.resolvedKey)];
    const keys = [...outer, ...getStaticTOMLValue(node.key)];
    const inner = node.value.type === "TOMLInlineTable" ? node.value.body : [];
    return [{ keys, node }, ...flattenEntries(inner, keys)];
  });
}

/** Works from the end of the text, so that no splice moves the range of another. */
function applySplices(text: string, splices: readonly TomlSplice[]): string {
  return splices
    .toSorted((a, b) => b.range[0] - a.range[0])
    .reduce((rest, { range, text: put }) => rest.slice(0, range[0]) + put + rest.slice(range[1]), text);
}

/** One reading of the config's text. It never changes: each edit returns a new text. */
export class CodexServer {
  readonly #file: string;
  readonly #text: string;
  readonly #tree: AST.TOMLProgram;
  readonly #entries: readonly TomlEntry[];
  /** The server's tables and keys. */
  readonly #own: readonly TomlEntry[];
  readonly #mark: AST.Comment | undefined;

  constructor(file: string, text: string) {
    this.#file = file;
    this.#text = text;
    this.#tree = parseTomlTree(file, text);
    this.#entries = flattenEntries(this.#tree.body[0].body, []);
    this.#own = this.#entries.filter(({ keys }) => SERVER.every((key, i) => keys[i] === key));
    this.#mark = this.#tree.comments.find(({ value }) => value.startsWith(` ${MARK}`));
  }

  #findValue(...wanted: string[]): AST.TOMLContentNode | undefined {
    const { node } = this.#entries.find(({ keys }) => JSON.stringify(keys) === JSON.stringify(wanted)) ?? {};
    return node?.type === "TOMLKeyValue" ? node.value : undefined;
  }

  #args(): AST.TOMLStringValue[] {
    const args = this.#findValue(...SERVER, "args");
    if (args?.type !== "TOMLArray") return [];
    return args.elements.flatMap((each) => (each.type === "TOMLValue" && each.kind === "string" ? each : []));
  }

  /** Whether its first argument is the copy of lagan that `install` made. */
  #runsCopy(): boolean {
    return PROGRAM_COPY.test(this.#args()[0]?.value ?? "");
  }

  /**
   * Whether the server is one that `install` added: it runs lagan's copy, or it stands right after the mark. Either
   * will do, since Codex's own commands can drop the mark and the user can change the command.
   */
  get isInstalled(): boolean {
    const next = this.#mark && this.#entries.find(({ node }) => node.range[0] > this.#mark!.range[0]);
    return this.#runsCopy() || (next !== undefined && this.#own.includes(next));
  }

  get isDisabled(): boolean {
    const enabled = this.#findValue(...SERVER, "enabled");
    return enabled?.type === "TOMLValue" && enabled.value === false;
  }

  /** Whether the mark says that `install` created the file, which `uninstall` may then delete. */
  get madeFile(): boolean {
    return this.#mark?.value.includes(MADE) === true;
  }

  /** The names of the settings that the user has given the server. */
  get addedKeys(): string[] {
    const names = new Set(this.#own.flatMap(({ keys }) => keys[SERVER.length]?.toString() ?? []));
    return [...names].filter((name) => name !== "command" && name !== "args");
  }

  /** The text with a server that runs this command. Throws if the user has a server of their own by that name. */
  installed(command: readonly string[], isNewFile: boolean): string {
    if (this.isInstalled) return this.#checked(applySplices(this.#text, this.#updates(command)));
    if (this.#own.length > 0)
      throw new LaganError(`${this.#file} has an MCP server named lagan already, which stays.`, "refused");
    // The user has removed the server and left its mark, so take that out and start again.
    if (this.#mark) return new CodexServer(this.#file, this.removed()).installed(command, this.madeFile);
    const settings = serverSettings(command);
    const servers = this.#findValue("mcp_servers");
    // TOML cannot add a table to one that is written inline, so there the server goes just inside the opening brace.
    if (servers?.type === "TOMLInlineTable") {
      const at = servers.range[0] + 1;
      const text = ` lagan = { ${settings.join(", ")} }${servers.body.length > 0 ? "," : ""}`;
      return this.#checked(applySplices(this.#text, [{ range: [at, at], text }]));
    }
    const mark = `# ${MARK}${isNewFile ? MADE : ""}.`;
    return this.#checked(withLinesAdded(this.#text, mark, `[${SERVER.join(".")}]`, ...settings));
  }

  /**
   * Renews three paths: Node's, the program's and that of lagan's folder. Other arguments, or another command, are
   * the user's.
   */
  #updates(command: readonly string[]): TomlSplice[] {
    if (!this.#runsCopy()) return [];
    const args = this.#args();
    const update = (node: AST.TOMLContentNode | undefined, value: string | undefined): TomlSplice[] =>
      node && getStaticTOMLValue(node) !== value ? [{ range: node.range, text: JSON.stringify(value) }] : [];
    const home = args.find((_, i) => args[i - 1]?.value === "--home");
    return [
      ...update(this.#findValue(...SERVER, "command"), command[0]),
      ...update(args[0], command[1]),
      ...update(home, command.at(-1)),
    ];
  }

  /** The text without the server. Its settings go too, since Codex refuses a server with no command. Comments stay. */
  removed(): string {
    // Each entry of an inline table takes a comma with it, so those go one at a time, and the text is read again.
    const { node: first } = this.#own[0] ?? {};
    if (first?.type === "TOMLKeyValue" && first.parent.type === "TOMLInlineTable")
      return new CodexServer(this.#file, applySplices(this.#text, this.#inlineRemoval(first))).removed();
    const ranges = this.#own
      .filter(({ node }) => node.parent.type !== "TOMLInlineTable")
      .map(({ node }) => (node.type === "TOMLTable" ? this.#headerRange(node) : node.range));
    if (this.#mark) ranges.push(this.#mark.range);
    // Ranges with only white space between them become one, so that the line breaks within it go too.
    const runs: AST.Range[] = [];
    for (const [from, to] of ranges.toSorted((a, b) => a[0] - b[0])) {
      const last = runs.at(-1);
      if (last && this.#text.slice(last[1], from).trim() === "") last[1] = to;
      else runs.push([from, to]);
    }
    const markAt = this.#mark?.range[0];
    const splices = runs.map((run) => ({
      range: widenToLines(this.#text, run, run[0] === markAt),
      text: "",
    }));
    return this.#checked(applySplices(this.#text, splices));
  }

  /** A table's `[name]` or `[[name]]` alone. Its keys are entries of their own, and the comments between them stay. */
  #headerRange({ range, key, kind }: AST.TOMLTable): AST.Range {
    return [range[0], this.#text.indexOf("]", key.range[1]) + (kind === "array" ? 2 : 1)];
  }

  /** Takes one key out of an inline table, with the comma after it, or else the one before it. */
  #inlineRemoval({ range: [from, to] }: AST.TOMLKeyValue): TomlSplice[] {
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
