// The requests of a made-up Claude Code session, which grows by one tool round each time.
import { randomUUID } from "node:crypto";

const MARKER = { cache_control: { type: "ephemeral" } };

function listing(name, sizeBytes) {
  let text = "";
  for (let line = 1; text.length < sizeBytes; line++)
    text += `${line}\texport const ${name}_${line} = lookUp("${(line * 2654435761).toString(36)}", ${line});\n`;
  return text;
}

const TOOLS = ["Read", "Edit", "Write", "Bash", "Grep", "Glob", "Agent", "WebFetch"].map((name) => ({
  name,
  description: listing(name, 1500),
  input_schema: { type: "object", properties: { file_path: { type: "string" } } },
}));

export function startSession(resultBytes) {
  const id = randomUUID();
  const head = JSON.stringify({
    model: "claude-opus-5-6",
    max_tokens: 32_000,
    stream: true,
    metadata: { user_id: JSON.stringify({ session_id: id }) },
    system: [
      { type: "text", text: "You are a coding agent." },
      { type: "text", text: listing("rule", 8000), ...MARKER },
    ],
    tools: TOOLS,
    messages: [{ role: "user", content: [{ type: "text", text: `Review the project ${id}.` }] }],
  });
  let history = Buffer.from(head.slice(0, -"]}".length));
  let rounds = 0;
  let sentBytes = 0;

  /** Adds a round to the history, and gives it as it looks while it is the last, with the marker. */
  function grow() {
    const name = `file_${id.slice(0, 8)}_${rounds++}`;
    const use = {
      type: "tool_use",
      id: `toolu_${name}`,
      name: "Read",
      input: { file_path: `/project/${name}.ts` },
    };
    const result = { type: "tool_result", tool_use_id: use.id, content: listing(name, resultBytes) };
    const round = (marker) => {
      const call = { role: "assistant", content: [{ type: "text", text: "Reading on." }, use] };
      return `,${JSON.stringify(call)},${JSON.stringify({ role: "user", content: [{ ...result, ...marker }] })}`;
    };
    const body = Buffer.concat([history, Buffer.from(`${round(MARKER)}]}`)]);
    history = Buffer.concat([history, Buffer.from(round({}))]);
    return body;
  }

  return {
    id,
    /** Adds rounds that were never sent, as when a session is resumed. */
    growTo(sizeBytes) {
      while (history.length < sizeBytes) grow();
    },
    next() {
      const body = grow();
      const headers = {
        "content-type": "application/json",
        "content-length": body.length,
        "anthropic-version": "2023-06-01",
        "user-agent": "claude-cli/2.1.358 (external, cli)",
        "x-api-key": "dummy",
        "x-claude-code-session-id": id,
        "x-cached-bytes": sentBytes,
      };
      sentBytes = body.length;
      return { headers, body };
    },
  };
}
