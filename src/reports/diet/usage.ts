// Adds up, for each thing that sessions were offered, its size, its use and what carrying it cost.
//
// An offer is something that the client puts before the model unasked: a tool's definition, or an entry in a list of
// skills, agents or MCP servers. Every request carries it, so it costs its tokens at that request's price: the read
// price if it was in the cache, and otherwise the write price. A skill of 200 tokens in a session of 50 requests,
// none of which missed the cache, costs 200 tokens written once and read 49 times.
//
// The same walk models the diet, which sends only the item's name. That saves the rest of its tokens in each session
// that did not use the item, and costs one more request, to load it, in each session that did.
import { unlessFault } from "../../base/errors.ts";
import { addIfNew } from "../../base/lists.ts";
import { rememberLast } from "../../base/remember.ts";
import { serverKey, type Offer, type OfferKind, type Offers } from "../../clients/offers.ts";
import { weighted, type Meter } from "../../core/billing/meter.ts";
import { promptTokens, writtenTtl } from "../../core/billing/usage.ts";
import { toRates, recallUsd, type Rates } from "../../core/cut/cost.ts";
import type { ScannedFile } from "../../clients/client.ts";
import { Extracts } from "../../sessions/billing/extracts.ts";
import type { Progress } from "../../sessions/billing/scan-queue.ts";
import type { Spending } from "../../sessions/billing/spending.ts";
import { readFileOffers } from "../../sessions/open.ts";
import { matchesProject } from "../../sessions/projects.ts";

/** One item, over all sessions. A fork counts as the session that it was made from. */
export interface ItemUsage {
  readonly kind: OfferKind;
  name: string;
  /** The offer in the latest main session that had it, and the tokens of all of it and of its name alone. */
  latest: Offer | undefined;
  tokens: number;
  nameTokens: number;
  /** Offered in the chosen projects. Its sessions and uses are of all projects, since a change holds for all. */
  inScope: boolean;
  /** The latest session of some project has it. */
  isCurrent: boolean;
  /** The sessions that were offered it, those that used it, and the ids of the uses. */
  readonly sessions: Set<string>;
  readonly usedIn: Set<string>;
  readonly useIds: Set<string>;
  lastUsedAt: number;
  usd: number;
  /** What sending only its name would have saved, less a request to load it wherever it was used. */
  savedUsd: number;
}

interface PricedRequest {
  readonly at: number;
  /** The whole prompt, and how much of it was read from the cache. */
  readonly tokens: number;
  readonly read: number;
  /** Undefined if it is unpriced, or outside the report's dates and projects. */
  readonly rates: Rates | undefined;
  /** The model's usual tokens for each of the estimator's units. */
  readonly tokenScale: number;
}

function requestsByFile(
  spending: Spending,
  files: readonly ScannedFile[],
  meter: Meter,
): Map<string, PricedRequest[]> {
  const byFile = new Map(files.map(({ origin }): [string, PricedRequest[]] => [origin.path, []]));
  const isInProject = rememberLast<boolean>();
  const { range, project, models } = spending.scope;
  const all = spending.narrowed({ range: { since: -Infinity, until: Infinity }, project: undefined });
  all.each(({ at, usage, request, secondHand, model }, prices, { path, folder }) => {
    const requests = byFile.get(path);
    if (!requests || !request || secondHand) return;
    const isSelected =
      prices &&
      at >= range.since &&
      at < range.until &&
      isInProject(folder, () => matchesProject(folder, project));
    const rates = isSelected
      ? toRates(weighted(prices, meter), writtenTtl({ passes: [usage] }) ?? "5m")
      : undefined;
    const { tokenScale } = models(model);
    requests.push({ at, tokens: promptTokens(usage), read: usage.read, rates, tokenScale });
  });
  return byFile;
}

/** A request that read this share of the first prompt from the cache is taken to have read the listings in it. */
const LISTINGS_READ_SHARE = 0.9;

/** What one token of an offer cost, over all of a session's requests that carried it. */
function usdPerToken({ from, until, isDefinition }: Offer, requests: readonly PricedRequest[]): number {
  // Definitions open the prompt, so any cache read includes them, even a first request's.
  // Listings come at the end of the first prompt, so the first request that carries one always writes it.
  const leastRead = isDefinition ? 1 : (requests[0]?.tokens ?? 0) * LISTINGS_READ_SHARE;
  let mayBeCached = isDefinition === true;
  let usd = 0;
  for (const { at, rates, read } of requests) {
    if (at < from || at >= until) continue;
    usd += (mayBeCached && read >= leastRead ? rates?.read : rates?.write) ?? 0;
    mayBeCached = true;
  }
  return usd;
}

const areCarriedAlike = (a: Offer, b: Offer): boolean =>
  a.from === b.from && a.until === b.until && a.isDefinition === b.isDefinition;

/** Tokens for each of the estimator's units: by the first request's bill, if that is near the model's usual scale. */
function tokensPerUnit({ firstRequestUnits }: Offers, first: PricedRequest | undefined): number {
  const usual = first?.tokenScale ?? 1;
  const billed = (first?.tokens ?? 0) / firstRequestUnits;
  return billed > usual / 2 && billed < usual * 2 ? billed : usual;
}

const newUsage = (kind: OfferKind, name: string): ItemUsage => ({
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
});

class Tallies {
  readonly all: ItemUsage[] = [];
  /** By kind and then by name, which saves building a key for each of a history's offers and uses. */
  readonly #named: Partial<Record<OfferKind, Map<string, ItemUsage>>> = {};

  #find(kind: OfferKind, name: string): ItemUsage {
    // A server's tools spell its name without spaces and colons. Both spellings are one item, shown under the full one.
    const key = kind === "mcp" ? serverKey(name) : name;
    const named = (this.#named[kind] ??= new Map<string, ItemUsage>());
    let usage = named.get(key);
    if (!usage) {
      usage = newUsage(kind, name);
      named.set(key, usage);
      this.all.push(usage);
    }
    if (name !== key) usage.name = name;
    return usage;
  }

  /** Adds one transcript, and returns the items that it was offered. */
  add(
    found: Offers,
    file: ScannedFile,
    requests: readonly PricedRequest[],
    inScope: boolean,
  ): Set<ItemUsage> {
    const session = file.forkOf ?? file.origin.session;
    const isMain = file.origin.main;
    const used = new Set<ItemUsage>();
    for (const { kind, name, id, at } of found.uses) {
      const usage = this.#find(kind, name);
      used.add(usage);
      usage.useIds.add(id);
      usage.usedIn.add(session);
      usage.lastUsedAt = Math.max(usage.lastUsedAt, at);
    }
    const scale = tokensPerUnit(found, requests[0]);
    // The request that would load a deferred item is priced like the one in the middle of the session.
    const middle = requests[requests.length >> 1];
    // After a compaction everything is offered again, which must not add to an item's size.
    const firstEnd = found.offers.reduce((end, { until }) => Math.min(end, until), Infinity);
    const offered = new Set<ItemUsage>();
    let previous: Offer | undefined;
    let tokenUsd = 0;
    for (const offer of found.offers) {
      // A listing's entries follow each other and were carried by the same requests, so one price serves them all.
      if (!previous || !areCarriedAlike(previous, offer)) tokenUsd = usdPerToken(offer, requests);
      previous = offer;
      const usage = this.#find(offer.kind, offer.name);
      const tokens = offer.units * scale;
      const nameTokens = offer.nameUnits * scale;
      const isFirstOffer = addIfNew(offered, usage);
      usage.usd += tokens * tokenUsd;
      if (!used.has(usage)) usage.savedUsd += (tokens - nameTokens) * tokenUsd;
      else if (isFirstOffer && middle?.rates)
        usage.savedUsd -= recallUsd(middle.rates, 1, middle.tokens, tokens);
      usage.inScope ||= inScope;
      usage.sessions.add(session);
      if (isFirstOffer && (isMain || !usage.latest)) {
        usage.latest = offer;
        usage.tokens = tokens;
        usage.nameTokens = nameTokens;
      } else if (offer.kind === "mcp" && isMain && offer.from < firstEnd) {
        // A server has an entry for its instructions, and one for each tool's name.
        usage.tokens += tokens;
      }
    }
    return offered;
  }
}

/** Returns every item that `files` were offered. They must be oldest first. Those that cannot be read join `faults`. */
export function tallyOffers(
  home: string,
  spending: Spending,
  files: readonly ScannedFile[],
  meter: Meter,
  faults: string[],
  progress?: Progress,
): ItemUsage[] {
  const tallies = new Tallies();
  const requests = requestsByFile(spending, files, meter);
  const offers = new Extracts(home, { kind: "offers", read: readFileOffers });
  const latestByProject = new Map<string, Set<ItemUsage>>();
  for (const [i, file] of files.entries()) {
    const { path, project, main } = file.origin;
    const found = unlessFault(() => offers.of(path), faults);
    const offered =
      found && tallies.add(found, file, requests.get(path)!, matchesProject(project, spending.scope.project));
    if (offered?.size && main) latestByProject.set(project, offered);
    progress?.(i + 1, files.length);
  }
  offers.save();
  for (const offered of latestByProject.values()) for (const usage of offered) usage.isCurrent = true;
  return tallies.all.filter(({ latest }) => latest);
}
