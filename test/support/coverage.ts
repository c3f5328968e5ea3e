import { expect } from "vitest";

/**
 * Counts the cases that reach a property's checks. A property whose check sits behind a condition, or compares lists
 * that may be empty, would otherwise still pass after its generator or the code had stopped producing such cases.
 */
export function coverage<Name extends string>(least: Record<Name, number>) {
  const counts = new Map<string, number>();
  return {
    count: (name: Name, times: number | boolean = 1) =>
      void counts.set(name, (counts.get(name) ?? 0) + Number(times)),
    expectEnough() {
      for (const [name, wanted] of Object.entries<number>(least))
        expect.soft(counts.get(name) ?? 0, `cases of "${name}"`).toBeGreaterThanOrEqual(wanted);
    },
  };
}
