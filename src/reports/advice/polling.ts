// Loops that only poll: each look carries the whole window, to learn that nothing has changed.
import { plural } from "../../base/text.ts";
import type { Lever } from "./lever.ts";

const FEWEST_REQUESTS = 10;
const INSTRUCTION = "To wait, use one blocking or background command. Never poll.";

export const polling: Lever = ({ forecast }) =>
  [...forecast.byClient].flatMap(([{ name, levers }, { polls, pollsUsd }]) => {
    if (!levers || polls < FEWEST_REQUESTS) return [];
    const title = `Have the model wait once: ${plural(polls, "request")} only slept, or looked again`;
    const command = `echo "${INSTRUCTION}" >> ${levers.instructionsFile}`;
    return { title, usd: pollsUsd, basis: "at-stake", command, client: name };
  });
