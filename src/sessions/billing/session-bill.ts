// One session's whole bill, read afresh: its own requests, its subagents' and the proxy's.
import fs from "node:fs";
import { unlessFault } from "../../base/errors.ts";
import { clientOf } from "../../clients/index.ts";
import type { ModelTable } from "../../core/billing/models.ts";
import { listUsd } from "../../core/billing/pricing.ts";
import { isFolder } from "../../system/files.ts";
import { listBilledFiles } from "../find.ts";
import { pathsOf } from "../open.ts";
import { Bill } from "./bill.ts";

/** A price that is not known counts as nothing. */
export function billOf(
  home: string,
  file: string,
  models: ModelTable,
  since = -Infinity,
): { usd: number; requests: number } {
  const paths = pathsOf(home, file).filter((each) => fs.existsSync(each));
  const files = new Set([
    ...paths.filter((each) => !isFolder(each)),
    ...listBilledFiles(paths.filter(isFolder)).files,
  ]);
  const batches = [...files].flatMap(
    (each) => unlessFault(() => clientOf(each).scan(each, undefined).batch) ?? [],
  );
  const sum = { usd: 0, requests: 0 };
  new Bill(batches).each((charge) => {
    if (charge.at < since) return;
    sum.usd += listUsd(charge, models) ?? 0;
    sum.requests += Number(charge.request);
  });
  return sum;
}
