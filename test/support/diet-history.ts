// Sessions that carry tools, skills, an agent and a server which they never use.
import { join } from "node:path";
import { scratchHome } from "./lagan.ts";
import { Builder, bulk } from "./transcript.ts";

export const NOW = Date.UTC(2026, 11, 20);
const DAY = 86_400_000;
const tool = (name: string) => ({ name, description: bulk(name, 40), input_schema: {} });

export async function history(count: number, work: (session: Builder, i: number) => void = () => undefined) {
  const home = await scratchHome();
  for (let i = 0; i < count; i++) {
    const session = new Builder(`s${i}`, NOW - (count - i) * 2 * DAY);
    session.user("Hello.");
    const content = `- deploy: ${bulk("deploy", 3)}\n- step: not a skill\n- chart: ${bulk("chart", 9)}\n- kit:pack: Packs.`;
    session.attach({ type: "skill_listing", names: ["deploy", "chart", "kit:pack"], content });
    session.attach({
      type: "agent_listing_delta",
      addedTypes: ["critic"],
      addedLines: ["- critic: Finds fault."],
    });
    session.attach({
      type: "mcp_instructions_delta",
      addedNames: ["my jira"],
      addedBlocks: [bulk("jira", 5)],
    });
    session.attach({
      type: "deferred_tools_delta",
      addedNames: ["mcp__my_jira__find"],
      addedLines: ["mcp__my_jira__find"],
    });
    session.attach({
      type: "instructions",
      files: [{ path: "/made/up/CLAUDE.md", content: bulk("rule", 7) }],
    });
    session.attach({ type: "prompt_snapshot", tools: ["Bash", "ToolSearch", "Sketch", "Timer"].map(tool) });
    session.say("Hello.");
    work(session, i);
    home.save(session.age(3));
  }
  const actions = async () =>
    Object.fromEntries(
      (await home.json(["diet"], { now: NOW })).items.map(({ name, action }) => [name, action]),
    );
  return { home, actions, settings: join(home.home, ".claude", "settings.json") };
}
