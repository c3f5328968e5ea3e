// For each thing that sessions were offered: its size, its use, and what carrying it cost.
import { unlessFault } from "../../base/errors.ts";
import { serverKey, type Offer, type OfferKind, type Offers } from "../../clients/offers.ts";
import { weighted, type Meter } from "../../core/billing/meter.ts";
import { promptTokens, writtenTtl } from "../../core/billing/usage.ts";
import { ratesOf, recallUsd, type Rates } from "../../core/cut/cost.ts";
import type { ScannedFile } from "../../clients/client.ts";
import { Extracts } from "../../sessions/billing/extracts.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { offersIn } from "../../sessions/open.ts";
import { matchesProject } from "../../sessions/projects.ts";

export interface Usage {
  readonly kind: OfferKind;
  name: string;
  /** As the latest session had it. */
  latest: Offer | undefined;
  tokens: number;
  nameTokens: number;
  /** Offered in the chosen projects. Its sessions and uses are of all projects, since a change holds for all. */
  inScope: boolean;
  /** The latest session of some project has it. */
  isCurrent: boolean;
  readonly sessions: Set<string>;
  readonly usedIn: Set<string>;
  readonly useIds: Set<string>;
  lastUsedAt: number;
  usd: number;
  /** What sending only its name would have saved, less a request to load it wherever it was used. */
  savedUsd: number;
}

interface Request {
  readonly at: number;
  readonly tokens: number;
  readonly read: number;
  /** Undefined if it is unpriced, or outside the report's dates and projects. */
  readonly rates: Rates | undefined;
  readonly tokenScale: number;
}

function requestsByFile(spending: Spending, meter: Meter): Map<string, Request[]> {
  const byFile = new Map<string, Request[]>();
  const { range, project, models } = spending.scope;
  const all = spending.narrowed({ range: { since: -Infinity, until: Infinity }, project: undefined });
  all.each(({ at, usage, request, secondHand, model }, prices, { path, folder }) => {
    if (!request || secondHand) return;
    const counts = prices && at >= range.since && at < range.until && matchesProject(folder, project);
    const rates = counts
      ? ratesOf(weighted(prices, meter), writtenTtl({ passes: [usage] }) ?? "5m")
      : undefined;
    const entry = {
      at,
      tokens: promptTokens(usage),
      read: usage.read,
      rates,
      tokenScale: models(model).tokenScale,
    };
    if (!byFile.get(path)?.push(entry)) byFile.set(path, [entry]);
  });
  return byFile;
}

/** Gives what one token of an offer cost, over all the requests that carried it. */
function carrying(requests: readonly Request[]): (offer: Offer) => number {
  const opening = requests[0]?.tokens ?? 0;
  const known = new Map<string, number>();
  return ({ from, until, isDefinition }) => {
    const key = `${from} ${until} ${isDefinition}`;
    // Tools open the prompt, so any read holds them. The listings come at the end of the first request.
    const least = isDefinition ? 1 : opening * 0.9;
    if (!known.has(key)) {
      const carried = requests.filter(({ at }) => at >= from && at < until);
      const usd = carried.map(({ rates, read }, i) =>
        read >= least && (i > 0 || isDefinition) ? rates?.read : rates?.write,
      );
      known.set(
        key,
        usd.reduce<number>((sum, each) => sum + (each ?? 0), 0),
      );
    }
    return known.get(key)!;
  };
}

/** Tokens for each of the estimator's units: by the first request's bill, if that is near the model's usual scale. */
function scaleOf({ firstRequestUnits }: Offers, first: Request | undefined): number {
  const [usual, billed] = [first?.tokenScale ?? 1, (first?.tokens ?? 0) / firstRequestUnits];
  return billed > usual / 2 && billed < usual * 2 ? billed : usual;
}

class Tallies {
  readonly all = new Map<string, Usage>();

  of(kind: OfferKind, name: string): Usage {
    const key = `${kind} ${kind === "mcp" ? serverKey(name) : name}`;
    let usage = this.all.get(key);
    if (!usage) {
      const sets = { sessions: new Set<string>(), usedIn: new Set<string>(), useIds: new Set<string>() };
      const sums = { tokens: 0, nameTokens: 0, lastUsedAt: 0, usd: 0, savedUsd: 0 };
      this.all.set(
        key,
        (usage = { kind, name, latest: undefined, inScope: false, isCurrent: false, ...sets, ...sums }),
      );
    }
    // Its tools' names spell a server's name without its spaces and colons.
    if (kind === "mcp" && name !== serverKey(name)) usage.name = name;
    return usage;
  }

  add(
    found: Offers,
    { origin, forkOf }: ScannedFile,
    requests: readonly Request[],
    inScope: boolean,
  ): Set<Usage> {
    const [used, offered] = [new Set<Usage>(), new Set<Usage>()];
    for (const { kind, name, id, at } of found.uses) {
      const usage = this.of(kind, name);
      used.add(usage);
      usage.useIds.add(id);
      usage.usedIn.add(forkOf ?? origin.session);
      usage.lastUsedAt = Math.max(usage.lastUsedAt, at);
    }
    const [costOf, scale] = [carrying(requests), scaleOf(found, requests[0])];
    const middle = requests[requests.length >> 1];
    const firstEnd = found.offers.reduce((end, { until }) => Math.min(end, until), Infinity);
    for (const offer of found.offers) {
      const usage = this.of(offer.kind, offer.name);
      const [tokens, nameTokens] = [offer.units * scale, offer.nameUnits * scale];
      const isFirst = offered.size < offered.add(usage).size;
      usage.usd += tokens * costOf(offer);
      if (!used.has(usage)) usage.savedUsd += (tokens - nameTokens) * costOf(offer);
      else if (isFirst && middle?.rates) usage.savedUsd -= recallUsd(middle.rates, 1, middle.tokens, tokens);
      usage.inScope ||= inScope;
      usage.sessions.add(forkOf ?? origin.session);
      if (isFirst && (origin.main || !usage.latest))
        Object.assign(usage, { latest: offer, tokens, nameTokens });
      // A server has an entry for its instructions, and one for each tool's name.
      else if (offer.kind === "mcp" && origin.main && offer.from < firstEnd) usage.tokens += tokens;
    }
    return offered;
  }
}

/** `files` are oldest first. */
export function tallyOffers(
  home: string,
  spending: Spending,
  files: readonly ScannedFile[],
  meter: Meter,
  { progress, faults }: { readonly progress?: Progress; readonly faults?: string[] } = {},
): Usage[] {
  const [tallies, requests] = [new Tallies(), requestsByFile(spending, meter)];
  const offers = new Extracts(home, { kind: "offers", read: offersIn });
  const latestOf = new Map<string, Set<Usage>>();
  for (const [i, file] of files.entries()) {
    const { path, project, main } = file.origin;
    const found = unlessFault(() => offers.of(path), faults);
    const offered =
      found &&
      tallies.add(found, file, requests.get(path) ?? [], matchesProject(project, spending.scope.project));
    if (offered?.size && main) latestOf.set(project, offered);
    progress?.(i + 1, files.length);
  }
  offers.save();
  for (const offered of latestOf.values()) for (const usage of offered) usage.isCurrent = true;
  return [...tallies.all.values()].filter(({ latest }) => latest);
}
