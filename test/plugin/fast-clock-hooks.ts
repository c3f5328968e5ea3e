// A plugin that gives the other plugins the time and their timers from a test's `FastClock`.
// The hooks that it needs are not among those that lagan declares.
async function ask($: any, path: string): Promise<number> {
  const { text } = await $.http.fetch(`${await $.env.get("FAST_CLOCK")}/${path}`, { timeoutMs: 600_000 });
  return Number(text);
}

export function register(on: any): void {
  on("clock.now", async ($: any) => ({ value: await ask($, "now") }));
  on("clock.after", async ($: any, event: { ms: number }, next: any) =>
    event.ms === 0 ? next(event) : (await ask($, `after/${event.ms}`), { value: undefined }),
  );
  // The client's own idea of the cache goes by the real clock.
  on("session.usage", async (_: unknown, event: object, next: any) => {
    const { promptCache: _promptCache, ...value } = (await next(event)).value;
    return { value };
  });
}
