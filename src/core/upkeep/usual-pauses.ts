// Written by `npm run measure`: the pauses of the public sessions that docs/measurements.md credits.
import type { Pauses } from "./pauses.ts";

export const USUAL_PAUSES: Pauses = {
  requests: 58795,
  lengths: {
    tool: [26, 20, 15, 6, 2, 1, 3, 4, 3, 3, 1, 1, 1, 2, 0],
    subagent: [15, 7, 13, 2, 4, 1, 1, 0, 0, 0, 1, 0, 1, 1, 3],
    question: [6, 3, 2, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0],
    prompt: [513, 202, 312, 134, 77, 70, 101, 149, 67, 42, 32, 25, 25, 79, 590],
    "follow-up": [268, 91, 219, 98, 24, 28, 24, 20, 11, 28, 10, 12, 4, 14, 201],
  },
};
