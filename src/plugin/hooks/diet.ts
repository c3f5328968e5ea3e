// The hooks of the plugin that `lagan diet --apply` loads. It is apart from the autopilot, so it cannot cut.
import { DIET_FILE, type DietSetup } from "../../clients/claude-code/plugin-files.ts";
import { parseSkillListing } from "../../clients/claude-code/skill-listing.ts";
import type { Host, On } from "./host.ts";

const state = {
  setup: undefined as Promise<DietSetup> | undefined,
  /** The client also asks about the listings of a session that it resumes, and a new answer would miss the cache. */
  isNewSession: false,
  hasNamedTools: false,
};

function loadSetup($: Host): Promise<DietSetup> {
  return (state.setup ??= $.fs
    .read(`${$.plugin.root}/${DIET_FILE}`)
    .then((text) => JSON.parse(text) as DietSetup));
}

const attachmentText = (answer: unknown): string | null => (answer as { readonly text: string | null }).text;

export function register(on: On): void {
  on("classic.SessionStart", (_, event, next) => {
    if (event.source !== "compact") {
      state.isNewSession = event.source === "startup" || event.source === "clear";
      state.hasNamedTools = false;
    }
    return next(event);
  });

  // The client itself holds this back from a conversation that has already sent the tool.
  on("tool.describe", async ($, event, next) => {
    const answer = (await next(event)) as object;
    return (await loadSetup($)).deferred.includes(event.tool) ? { ...answer, isDeferred: true } : answer;
  });

  // Without this, the model would not hear of those tools until its second request.
  on("prompt.attachment", { type: "deferred_tools_delta" }, async ($, event, next) => {
    const text = attachmentText(await next(event));
    if (!state.isNewSession || state.hasNamedTools || text === null || event.agentId !== undefined)
      return { text };
    state.hasNamedTools = true;
    const { deferred } = await loadSetup($);
    const tools = await $.tool.list();
    const lines = text.split("\n");
    const missing = tools
      .map(({ name }) => name)
      .filter((name) => deferred.includes(name) && !lines.includes(name));
    // The names go at the end of the first paragraph, which is the list.
    const end = text.includes("\n\n") ? text.indexOf("\n\n") : text.length;
    return { text: [text.slice(0, end), ...missing].join("\n") + text.slice(end) };
  });

  on("prompt.attachment", { type: "skill_listing" }, async ($, event, next) => {
    const listing = attachmentText(await next(event));
    const { shortened } = await loadSetup($);
    if (!state.isNewSession || listing === null) return { text: listing };
    const entries = parseSkillListing(listing).filter(({ name }) => shortened.includes(name));
    return { text: entries.reduce((rest, { name, text }) => rest.replace(text, () => `- ${name}`), listing) };
  });
}
