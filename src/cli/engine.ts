import v8 from "node:v8";

const WORTH_TUNING_BYTES = 4 << 20;

/**
 * V8 optimises for programs that run for minutes. On a job of a second or two its compiler threads
 * use a third of the CPU time, mostly inlining code that then barely runs, so they are told to do less.
 */
export function tuneFor(inputBytes: number): void {
  if (inputBytes < WORTH_TUNING_BYTES) return;
  v8.setFlagsFromString("--no-turbo-inlining");
}

/** V8 would grow its young generation step by step over thousands of requests, which looks like a leak. */
export function tuneForServing(): void {
  v8.setFlagsFromString("--semi-space-growth-factor=16");
}
