// Apart from passages.ts, so that the command line's parser loads none of that.

/** From the best kind of hit to the least. */
export const PASSAGE_KINDS = ["prompt", "title", "reply", "summary", "input", "result"] as const;
