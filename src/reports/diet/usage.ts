// For each thing that sessions were offered: its size, its use, and what carrying it cost.
import { unlessFault } from "../../base/errors.ts";
import { rememberLast } from "../../base/remember.ts";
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

function requestsByFile(
  spending: Spending,
  files: readonly ScannedFile[],
  meter: Meter,
): Map<string, Request[]> {
  const byFile = new Map(files.map(({ origin }): [string, Request[]] => [origin.path, []]));
  const isInProject = rememberLast<boolean>();
  const { range, project, models } = spending.scope;
  const all = spending.narrowed({ range: { since: -Infinity, until: Infinity }, project: undefined });
  all.each(({ at, usage, request, secondHand, model }, prices, { path, folder }) => {
    const requests = byFile.get(path);
    if (!requests || !request || secondHand) return;
    const counts =
      prices &&
      at >= range.since &&
      at < range.until &&
      isInProject(folder, () => matchesProject(folder, project));
    const rates = counts
      ? ratesOf(weighted(prices, meter), writtenTtl({ passes: [usage] }) ?? "5m")
      : undefined;
    const { tokenScale } = models(model);
    requests.push({ at, tokens: promptTokens(usage), read: usage.read, rates, tokenScale });
  });
  return byFile;
}

/** Gives what one token of an offer cost, over all the requests that carried it. */
function carrying(requests: readonly Request[]): (offer: Offer) => number {
  const opening = requests[0]?.tokens ?? 0;
  const usdOf = ({ from, until, isDefinition }: Offer): number => {
    // Tools open the prompt, so any read holds them. The listings come at the end of the first request.
    const least = isDefinition ? 1 : opening * 0.9;
    let usd = 0;
    let isFirst = true;
    for (const { at, rates, read } of requests) {
      if (at < from || at >= until) continue;
      usd += (read >= least && (!isFirst || isDefinition) ? rates?.read : rates?.write) ?? 0;
      isFirst = false;
    }
    return usd;
  };
  // A listing's entries come together, and were all carried by the same requests.
  let last: { readonly offer: Offer; readonly usd: number } | undefined;
  return (offer) => {
    const { from, until, isDefinition } = offer;
    if (last?.offer.from !== from || last.offer.until !== until || last.offer.isDefinition !== isDefinition)
      last = { offer, usd: usdOf(offer) };
    return last.usd;
  };
}

/** Tokens for each of the estimator's units: by the first request's bill, if that is near the model's usual scale. */
function scaleOf({ firstRequestUnits }: Offers, first: Request | undefined): number {
  const usual = first?.tokenScale ?? 1;
  const billed = (first?.tokens ?? 0) / firstRequestUnits;
  return billed > usual / 2 && billed < usual * 2 ? billed : usual;
}

class Tallies {
  readonly all = new Map<string, Usage>();

  /** Saves spelling out a key for each of a history's offers and uses. */
  readonly #named = new Map<
    OfferKind,
    Map<string, { readonly usage: Usage; readonly isFullName: boolean }>
  >();

  of(kind: OfferKind, name: string): Usage {
    let named = this.#named.get(kind);
    if (!named) {
      named = new Map();
      this.#named.set(kind, named);
    }
    let found = named.get(name);
    if (!found) {
      // Its tools' names spell a server's name without its spaces and colons.
      const key = kind === "mcp" ? serverKey(name) : name;
      named.set(
        name,
        (found = { usage: this.#withKey(`${kind} ${key}`, kind, name), isFullName: name !== key }),
      );
    }
    if (found.isFullName) found.usage.name = name;
    return found.usage;
  }

  #withKey(key: string, kind: OfferKind, name: string): Usage {
    let usage = this.all.get(key);
    if (!usage) {
      usage = {
        kind,
        name,
        latest: undefined,
        inScope: false,
        isCurrent: false,
        sessions: new Set(),
        usedIn: new Set(),
        useIds: new Set(),
        tokens: 0,
        nameTokens: 0,
        lastUsedAt: 0,
        usd: 0,
        savedUsd: 0,
      };
      this.all.set(key, usage);
    }
    return usage;
  }

  add(
    found: Offers,
    { origin, forkOf }: ScannedFile,
    requests: readonly Request[],
    inScope: boolean,
  ): Set<Usage> {
    const used = new Set<Usage>();
    const offered = new Set<Usage>();
    for (const { kind, name, id, at } of found.uses) {
      const usage = this.of(kind, name);
      used.add(usage);
      usage.useIds.add(id);
      usage.usedIn.add(forkOf ?? origin.session);
      usage.lastUsedAt = Math.max(usage.lastUsedAt, at);
    }
    const costOf = carrying(requests);
    const scale = scaleOf(found, requests[0]);
    const middle = requests[requests.length >> 1];
    const firstEnd = found.offers.reduce((end, { until }) => Math.min(end, until), Infinity);
    for (const offer of found.offers) {
      const usage = this.of(offer.kind, offer.name);
      const tokens = offer.units * scale;
      const nameTokens = offer.nameUnits * scale;
      const isFirst = offered.size < offered.add(usage).size;
      usage.usd += tokens * costOf(offer);
      if (!used.has(usage)) usage.savedUsd += (tokens - nameTokens) * costOf(offer);
      else if (isFirst && middle?.rates) usage.savedUsd -= recallUsd(middle.rates, 1, middle.tokens, tokens);
      usage.inScope ||= inScope;
      usage.sessions.add(forkOf ?? origin.session);
      if (isFirst && (origin.main || !usage.latest)) {
        usage.latest = offer;
        usage.tokens = tokens;
        usage.nameTokens = nameTokens;
      } else if (offer.kind === "mcp" && origin.main && offer.from < firstEnd) {
        // A server has an entry for its instructions, and one for each tool's name.
        usage.tokens += tokens;
      }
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
  const tallies = new Tallies();
  const requests = requestsByFile(spending, files, meter);
  const offers = new Extracts(home, { kind: "offers", read: offersIn });
  const latestOf = new Map<string, Set<Usage>>();
  for (const [i, file] of files.entries()) {
    const { path, project, main } = file.origin;
    const found = unlessFault(() => offers.of(path), faults);
    const offered =
      found && tallies.add(found, file, requests.get(path)!, matchesProject(project, spending.scope.project));
    if (offered?.size && main) latestOf.set(project, offered);
    progress?.(i + 1, files.length);
  }
  offers.save();
  for (const offered of latestOf.values()) for (const usage of offered) usage.isCurrent = true;
  return [...tallies.all.values()].filter(({ latest }) => latest);
}
