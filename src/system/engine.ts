// Sets V8's flags to suit a short job or a long-running server.
import v8 from "node:v8";

const WORTH_TUNING_BYTES = 4 << 20;
const HUGE_SESSION_BYTES = 256 << 20;

/**
 * V8 optimises for programs that run for minutes. On a job of a second or two its compiler threads
 * use a third of the CPU time, mostly inlining code that then barely runs, so they are told to do less.
 */
export function tuneFor(inputBytes: number): void {
  if (inputBytes < WORTH_TUNING_BYTES) return;
  v8.setFlagsFromString("--no-turbo-inlining");
}

/** V8 lets a heap grow fourfold between collections, which matters once one session fills hundreds of megabytes. */
export function tuneForSession(sizeBytes: number): void {
  tuneFor(sizeBytes);
  if (sizeBytes >= HUGE_SESSION_BYTES) v8.setFlagsFromString("--heap-growing-percent=20");
}

/** A proxy's garbage is mostly buffers, which V8 frees only as it collects: a small heap keeps them from piling up. */
export function tuneForServing(): void {
  v8.setFlagsFromString("--semi-space-growth-factor=1");
  v8.setFlagsFromString("--heap-growing-percent=10");
}

/** A report makes many objects that live on, and a young heap that starts small copies them again and again. */
export function tuneForReports(): void {
  tuneFor(Infinity);
  v8.setFlagsFromString("--min-semi-space-size=16");
}
