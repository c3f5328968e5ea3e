// Loads plugins, and passes an event through their hooks as the client does.
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

export const LAGAN_HOOKS = new URL("../../../src/plugin/hooks/register.ts", import.meta.url);

const bundles = new Map<string, string>();

/** A plugin as one file that needs no Node, which is all that the client loads. */
export function bundle(source: URL, format: "esm" | "iife") {
  const key = `${format} ${source.href}`;
  if (!bundles.has(key)) {
    const { outputFiles } = buildSync({
      entryPoints: [fileURLToPath(source)],
      bundle: true,
      write: false,
      format,
      globalName: "plugin",
      platform: "neutral",
      mainFields: ["module", "main"],
    });
    bundles.set(key, outputFiles[0]!.text);
  }
  return bundles.get(key)!;
}

type Event = Record<string, any>;
type Handler = (api: object, event: Event, next: any) => any;

interface Hook {
  name: string;
  matcher: object;
  run: Handler;
  onError?: Handler;
}

const matches = (matcher: object, event: Event) =>
  Object.entries(matcher).every(([field, wanted]) => [wanted].flat().includes(event[field]));

export class Hooks {
  readonly #hooks: Hook[] = [];
  readonly #api: object;

  /** `api` is what a hook gets as `$`. */
  constructor(api: object) {
    this.#api = api;
  }

  /** Each load starts the plugin's variables afresh, as a new process does. Its `Date.now` is `now`. */
  load(source: URL, now: () => number) {
    class HostDate extends Date {
      static override now = now;
    }
    // oxlint-disable-next-line typescript/no-implied-eval
    const plugin = new Function("Date", `${bundle(source, "iife")}\nreturn plugin;`)(HostDate);
    plugin.register((name: string, ...rest: [Handler] | [object, Handler]) => {
      const hook: Hook = { name, matcher: rest.length > 1 ? rest[0] : {}, run: rest.at(-1) as Handler };
      this.#hooks.push(hook);
      return { catch: (handler: Handler) => void (hook.onError = handler) };
    });
  }

  #matching(name: string, event: Event) {
    return this.#hooks.filter((hook) => hook.name === name && matches(hook.matcher, event));
  }

  /**
   * The first hook loaded is outermost, and `last` is what the client itself does. An error that a hook leaves
   * uncaught fails the test, where the client would go on without that hook.
   */
  fire(name: string, event: Event, last: (event: Event) => unknown = () => ({})): Promise<any> {
    const chain = this.#matching(name, event).reduceRight(
      (next: (event: Event) => unknown, { run, onError }) =>
        async (given: Event) => {
          let called = false;
          try {
            return await run(this.#api, given, (passed: Event) => ((called = true), next(passed)));
          } catch (error) {
            if (!onError) throw error;
            const failure = { called, error: { kind: "throw", message: (error as Error).message } };
            const goOn = (passed: Event) => next(passed);
            return onError(this.#api, given, Object.assign(goOn, failure));
          }
        },
      last,
    );
    return Promise.resolve(chain(event));
  }

  /** As `fire`, for a hook that is a generator. */
  async stream(name: string, event: Event, last: (event: Event) => Promise<object>) {
    const chain = this.#matching(name, event).reduceRight(
      (next: (event: Event) => AsyncGenerator, { run }) =>
        (given: Event) =>
          run(this.#api, given, next),
      async function* (given: Event) {
        const result = await last(given);
        yield result;
        return result;
      },
    );
    for await (const _chunk of chain(event));
  }
}
