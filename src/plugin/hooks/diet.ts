// The hooks of the plugin that `lagan diet --apply` loads. It is apart from the autopilot, so it cannot cut.
import { DIET_FILE, type DietSetup } from "../../clients/claude-code/plugin-files.ts";
import { skillEntries } from "../../clients/claude-code/skill-listing.ts";
import type { Host, On } from "./host.ts";

let loading: Promise<DietSetup> | undefined;
/** The client also asks about the listings of a session that it resumes, and a new answer would miss the cache. */
let isNew = false;
let named = false;

function setupOf($: Host): Promise<DietSetup> {
  return (loading ??= $.fs
    .read(`${$.plugin.root}/${DIET_FILE}`)
    .then((text) => JSON.parse(text) as DietSetup));
}

const textIn = (answer: unknown): string | null => (answer as { readonly text: string | null }).text;

export function register(on: On): void {
  on("classic.SessionStart", (_, event, next) => {
    if (event.source !== "compact") {
      isNew = event.source === "startup" || event.source === "clear";
      named = false;
    }
    return next(event);
  });

  // The client itself holds this back from a conversation that has already sent the tool.
  on("tool.describe", async ($, event, next) => {
    const answer = (await next(event)) as object;
    return (await setupOf($)).deferred.includes(event.tool) ? { ...answer, isDeferred: true } : answer;
  });

  // Without this, the model would not hear of those tools until its second request.
  on("prompt.attachment", { type: "deferred_tools_delta" }, async ($, event, next) => {
    const text = textIn(await next(event));
    if (!isNew || named || text === null || event.agentId !== undefined) return { text };
    named = true;
    const { deferred } = await setupOf($);
    const tools = await $.tool.list();
    const lines = text.split("\n");
    const missing = tools.flatMap(({ name }) =>
      deferred.includes(name) && !lines.includes(name) ? name : [],
    );
    const end = text.includes("\n\n") ? text.indexOf("\n\n") : text.length;
    return { text: [text.slice(0, end), ...missing].join("\n") + text.slice(end) };
  });

  on("prompt.attachment", { type: "skill_listing" }, async ($, event, next) => {
    const listing = textIn(await next(event));
    const { shortened } = await setupOf($);
    if (!isNew || listing === null) return { text: listing };
    const entries = skillEntries(listing).filter(({ name }) => shortened.includes(name));
    return { text: entries.reduce((rest, { name, text }) => rest.replace(text, () => `- ${name}`), listing) };
  });
}
