// Whole-number shares that add up exactly, so that the parts of a report never differ from its total.

/** Splits `total` into whole numbers in proportion to `weights`, so that they add up exactly. */
export function apportion(total: number, weights: readonly number[]): number[] {
  const sum = weights.reduce((a, b) => a + b, 0);
  let running = 0;
  let given = 0;
  // Rounding the running total, and not each share, leaves no remainder to hand out.
  return weights.map((weight, i) => {
    running += sum > 0 ? weight / sum : 1 / weights.length;
    const upTo = i === weights.length - 1 ? total : Math.min(total, Math.round(running * total));
    const share = upTo - given;
    given = upTo;
    return share;
  });
}
