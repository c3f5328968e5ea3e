// Looks at what the real client sent.
import { onTestFinished } from "vitest";
import { startSimulatedApi, type SimulatedApi } from "./simulated-api/index.ts";

type Request = SimulatedApi["requests"][number];

export async function scratchApi(options?: Parameters<typeof startSimulatedApi>[0]) {
  const api = await startSimulatedApi(options);
  onTestFinished(() => api.close());
  return api;
}

export function sentBlocks({ body }: Request) {
  return body.messages.flatMap(({ role, content }) =>
    (typeof content === "string" ? [{ type: "text", text: content }] : content).map((block) => ({
      role,
      block,
    })),
  );
}

export function sentOfType(request: Request, type: string) {
  return sentBlocks(request).flatMap(({ block }) => (block.type === type ? [block] : []));
}

export const errorsOf = (requests: Request[]) => requests.flatMap(({ error }) => error ?? []);
