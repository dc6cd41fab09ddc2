"""Turns hourly sums into amounts that can be added across any stretches of time. NaN is unknown, and spreads."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto

import numpy as np
from msgspec import Struct

from ptu_agent.accounting.billing.ledger import Ledger, Match, build_ledger
from ptu_agent.accounting.billing.timeline import Rates, Timeline
from ptu_agent.accounting.usage.spillover import spill_shares, spill_sources
from ptu_agent.accounting.usage.token_categories import CacheShares, by_token_category, cache_shares, weighted_sum
from ptu_domain.arrays import Floats, Ints, multiply_nonzero, ratio_or_zero
from ptu_domain.hourly_sums import Sum
from ptu_domain.periods import HOUR, Period


class Amount(IntEnum):
    """A deployment's amounts, which follow its `Sum`s in the same row. All but the bill count known minutes only."""

    UNIT_MINUTES = len(Sum)
    USED_UNIT_MINUTES = auto()
    METERED_UNIT_MINUTES = auto()  # those that are idle or have Azure's utilization
    REPORTED_USED_UNIT_MINUTES = auto()
    MODELLED_USED_UNIT_MINUTES = auto()
    UNRATED_MINUTES = auto()  # busy, with neither Azure's utilization nor tokens of a known weight
    UNRATED_UNIT_MINUTES = auto()
    TOKENLESS_MINUTES = auto()  # busy, in an hour for which Azure counted no token
    ASSUMED_SIZE_MINUTES = auto()
    CACHED_TOKENS = auto()
    WRITTEN_TOKENS = auto()
    ASSUMED_CACHE_INPUT_TOKENS = auto()
    VALUE = auto()
    FULL_LOAD_VALUE = auto()  # of all the plain input that the capacity could have served
    BILL = auto()
    COST = auto()
    SERVED_COST = auto()
    IDLE_COST = auto()
    PREMIUM_COST = auto()
    LOWER_BOUND_HOURS = auto()
    SPILLED_REQUESTS = auto()
    SPILLED_TOKENS = auto()
    SPILLED_COST = auto()
    ESTIMATED_SPILL_HOURS = auto()


class ReservationAmount(IntEnum):
    """A reservation's amounts."""

    UNIT_MINUTES = 0
    UNUSED_UNIT_MINUTES = auto()
    COST = auto()
    UNUSED_COST = auto()
    UNEXPLAINED_UNIT_MINUTES = auto()
    UNEXPLAINED_COST = auto()
    # The rest count the covered minutes whose traffic is known and priced.
    VALUED_UNIT_MINUTES = auto()
    VALUED_COST = auto()
    VALUE = auto()


WIDTH = len(Sum) + len(Amount)


class Tally(Struct, frozen=True):
    deployments: Floats  # a row for each deployment id
    reservations: dict[tuple[str, int], Floats]  # by `Cover.key`


def total(tallies: Iterable[Tally], deployments: int) -> Tally:
    """With a row for each id under `deployments`, which a tally made before some of them existed has not."""
    result = Tally(np.zeros((deployments, WIDTH)), {})
    for one in tallies:
        result.deployments[: len(one.deployments)] += one.deployments[:deployments]
        for key, amounts in one.reservations.items():
            result.reservations[key] = result.reservations.get(key, 0) + amounts
    return result


def tally(timeline: Timeline, rows: Ints, sums: Floats, period: Period) -> Tally:
    """`period` lies in one UTC day, `rows` are the segments in it, and `sums` theirs in each hour that it touches."""
    slots = list(period.split(HOUR))
    rates = timeline.rates(rows, slots)
    ledger = build_ledger(timeline, rows, slots, rates)
    existing = timeline.minutes_in(rows, slots)
    fallback, logged = timeline.fallback_cache_shares(rows, period.start)
    shares = cache_shares(sums, fallback[:, None])
    amounts = _usage(timeline, rows, sums, shares, rates)
    amounts[Amount.ASSUMED_CACHE_INPUT_TOKENS] = sums[Sum.INPUT_TOKENS] * (shares.assumed & ~logged[:, None])
    amounts |= _buckets(ledger, amounts, ratio_or_zero(sums[Sum.KNOWN_MINUTES], existing))
    amounts |= _spilled(timeline, rows, sums, existing, shares, rates)
    by_row = np.stack([*sums.sum(axis=2), *(amounts[name].sum(axis=1) for name in Amount)], axis=1)
    ids = timeline.ids[rows]
    deployments = np.zeros((ids.max(initial=-1) + 1, WIDTH))
    np.add.at(deployments, ids, by_row)
    return Tally(deployments, _reserved(ledger.matches, amounts, existing * timeline.units[rows, None]))


def _usage(timeline: Timeline, rows: Ints, sums: Floats, shares: CacheShares, rates: Rates) -> dict[Amount, Floats]:
    units, known = timeline.units[rows, None], sums[Sum.KNOWN_MINUTES]
    weights = timeline.units_per_token[:, rows, None]
    tokens = by_token_category(sums[Sum.INPUT_TOKENS], sums[Sum.OUTPUT_TOKENS], shares)
    unmetered = by_token_category(sums[Sum.UNMETERED_INPUT_TOKENS], sums[Sum.UNMETERED_OUTPUT_TOKENS], shares)
    reported_used = sums[Sum.UTILIZATION_PERCENT] * units / 100
    tokenless = sums[Sum.BUSY_MINUTES] * (sums[Sum.TOKEN_MINUTES] == 0)
    unrated = sums[Sum.UNMETERED_MINUTES] * np.isnan(weights[0]) + tokenless * (reported_used == 0)
    return {
        Amount.UNIT_MINUTES: known * units,
        Amount.USED_UNIT_MINUTES: reported_used + np.nan_to_num(weighted_sum(unmetered, weights)),
        Amount.METERED_UNIT_MINUTES: (known - sums[Sum.UNMETERED_MINUTES]) * units,
        Amount.REPORTED_USED_UNIT_MINUTES: reported_used,
        Amount.MODELLED_USED_UNIT_MINUTES: weighted_sum(tokens, weights),
        Amount.UNRATED_MINUTES: unrated,
        Amount.UNRATED_UNIT_MINUTES: unrated * units,
        Amount.TOKENLESS_MINUTES: tokenless,
        Amount.ASSUMED_SIZE_MINUTES: known * timeline.size_assumed[rows, None],
        Amount.CACHED_TOKENS: tokens.cache_read,
        Amount.WRITTEN_TOKENS: tokens.cache_write,
        Amount.VALUE: weighted_sum(tokens, rates.per_token),
        Amount.FULL_LOAD_VALUE: multiply_nonzero(known * units, rates.per_token[0] / weights[0]),
    }


def _buckets(ledger: Ledger, usage: dict[Amount, Floats], known_share: Floats) -> dict[Amount, Floats]:
    cost, premium = multiply_nonzero(known_share, ledger.bill), multiply_nonzero(known_share, ledger.premium)
    deployed = usage[Amount.UNIT_MINUTES]
    rated = deployed - usage[Amount.UNRATED_UNIT_MINUTES]
    served = np.minimum(usage[Amount.USED_UNIT_MINUTES], rated)  # utilization can pass 1; a share of the bill cannot
    rate = ratio_or_zero(cost - premium, deployed)
    return {
        Amount.BILL: ledger.bill,
        Amount.COST: cost,
        Amount.SERVED_COST: served * rate,
        Amount.IDLE_COST: (rated - served) * rate,
        Amount.PREMIUM_COST: premium,
        Amount.LOWER_BOUND_HOURS: (ledger.bounded | ledger.contested).astype(np.float64),
    }


def _spilled(
    timeline: Timeline, rows: Ints, sums: Floats, existing: Floats, shares: CacheShares, rates: Rates
) -> dict[Amount, Floats]:
    """What landed on each standard deployment, handed back to those it came from by how long each was full."""
    tokens = by_token_category(sums[Sum.SPILLED_IN_INPUT_TOKENS], sums[Sum.SPILLED_IN_OUTPUT_TOKENS], shares)
    requests = sums[Sum.SPILLED_IN_REQUESTS]
    landed = np.stack([requests, sum(tokens, np.zeros_like(requests)), weighted_sum(tokens, rates.per_token)])
    result, estimated = np.zeros_like(landed), np.zeros_like(requests)
    has_spill = requests.any(axis=1)
    if has_spill.any():
        for target, sources in spill_sources([timeline.segments[row].facts for row in rows.tolist()]).items():
            if has_spill[target]:
                share = spill_shares(sums[Sum.SATURATED_MINUTES, sources], existing[sources])
                result[:, sources] += multiply_nonzero(share, landed[:, target, None])
                mixed = (requests[target] < sums[Sum.SUCCEEDED_REQUESTS, target]) | (share < 1)
                estimated[sources] += mixed & (share * requests[target] > 0)
    names = (Amount.SPILLED_REQUESTS, Amount.SPILLED_TOKENS, Amount.SPILLED_COST)
    return dict(zip(names, result, strict=True)) | {Amount.ESTIMATED_SPILL_HOURS: estimated}


def _reserved(
    matches: Sequence[Match], amounts: dict[Amount, Floats], deployed: Floats
) -> dict[tuple[str, int], Floats]:
    is_valued = ~np.isnan(amounts[Amount.VALUE]) & (amounts[Amount.TOKENLESS_MINUTES] == 0)
    valued_share = ratio_or_zero(amounts[Amount.UNIT_MINUTES] * is_valued, deployed)
    value_per_unit_minute = ratio_or_zero(np.where(is_valued, amounts[Amount.VALUE], 0), deployed)
    result: dict[tuple[str, int], Floats] = {}
    for match in matches:
        rate = np.nan if match.reservation.cost_per_unit_minute is None else match.reservation.cost_per_unit_minute
        valued = (match.taken * valued_share[match.rows]).sum()
        reserved, unused, unexplained = match.reserved.sum(), match.unused, match.unexplained
        row = {
            ReservationAmount.UNIT_MINUTES: reserved,
            ReservationAmount.UNUSED_UNIT_MINUTES: unused,
            ReservationAmount.COST: reserved * rate,
            ReservationAmount.UNUSED_COST: unused and unused * rate,
            ReservationAmount.UNEXPLAINED_UNIT_MINUTES: unexplained,
            ReservationAmount.UNEXPLAINED_COST: unexplained and unexplained * rate,
            ReservationAmount.VALUED_UNIT_MINUTES: valued,
            ReservationAmount.VALUED_COST: valued * rate,
            ReservationAmount.VALUE: (match.taken * value_per_unit_minute[match.rows]).sum(),
        }
        result[match.reservation.key] = result.get(match.reservation.key, 0) + np.array(
            [row[name] for name in ReservationAmount]
        )
    return result
