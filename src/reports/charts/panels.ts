// The list of charts, for both the SVG files and the dashboard.
import { BreakEven } from "./break-even.tsx";
import { ContextComposition } from "./composition.tsx";
import { CumulativeCost } from "./cumulative-cost.tsx";
import { Policies } from "./policies.tsx";
import { Reduction } from "./reduction.tsx";

/** `at` is the column and row on the sheet. */
export const PANELS = [
  { name: "policies", Panel: Policies, columns: 2, at: [0, 0] },
  { name: "cost", Panel: CumulativeCost, columns: 1, at: [0, 1] },
  { name: "composition", Panel: ContextComposition, columns: 1, at: [1, 1] },
  { name: "reduction", Panel: Reduction, columns: 1, at: [0, 2] },
  { name: "break-even", Panel: BreakEven, columns: 1, at: [1, 2] },
] as const;
