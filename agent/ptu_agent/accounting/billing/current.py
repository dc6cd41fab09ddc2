"""What is deployed and reserved at one minute."""

from collections.abc import Mapping
from math import isnan
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ptu_agent.accounting.billing.ledger import build_ledger
from ptu_agent.accounting.billing.reservation_terms import ReservationTerm, latest_terms
from ptu_agent.accounting.billing.timeline import Timeline
from ptu_agent.accounting.snapshot import ReservationState
from ptu_agent.accounting.usage.tally import Tally
from ptu_agent.accounting.verdicts.totals import reservation_figures
from ptu_domain.offers import Term
from ptu_domain.periods import DAY, HOUR, MONTH, Period
from ptu_domain.unknowns import nan_to_none

_UNEXPLAINED_SHARE = 0.1


class DeploymentBilling(Struct, frozen=True):
    """A provisioned deployment's, at present."""

    reserved_units: float | None = None
    hourly_units: float | None = None
    cost_per_day: float | None = None
    premium_per_day: float | None = None
    committed_until_minute: int | None = None


class CurrentBilling:
    def __init__(self, timeline: Timeline, minute: int) -> None:
        self._timeline = timeline
        self._minute = minute
        slots = [Period(minute, minute + 1)]
        self._rows = timeline.rows_in(slots[0])
        self._ledger = build_ledger(timeline, self._rows, slots, timeline.rates(self._rows, slots))
        self._unused = {match.reservation.facts.id: nan_to_none(match.unused) for match in self._ledger.matches}

    def billing(self) -> dict[int, DeploymentBilling]:
        ledger, rows = self._ledger, self._rows
        committed = np.zeros(len(rows), np.int64)
        for match in ledger.matches:
            committed[match.rows] = np.maximum(
                committed[match.rows], (match.taken[:, 0] > 0) * match.reservation.term_period.end
            )
        is_unknown = ledger.bounded[:, 0] | (self._minute >= self._timeline.row_known_until[rows])
        columns: list[NDArray[Any]] = [self._timeline.ids[rows], self._timeline.units[rows], committed, is_unknown]
        columns += [values[:, 0] for values in (ledger.unreserved, ledger.bill, ledger.premium)]
        return {
            id_: DeploymentBilling(cost_per_day=nan_to_none(bill * DAY))
            if unknown
            else DeploymentBilling(
                units - hourly, hourly, nan_to_none(bill * DAY), None if isnan(bill) else premium * DAY, until or None
            )
            for id_, units, until, unknown, hourly, bill, premium in zip(
                *(one.tolist() for one in columns), strict=True
            )
            if units
        }

    def reservations(
        self,
        since_minute: int,
        history_start_minute: int,
        terms: Tally | None,
        last_day: Tally,
        fresh: Mapping[str, Mapping[str, bool]],
    ) -> dict[str, ReservationState]:
        """Those that have covered any minute from `since_minute` to now.

        `fresh` says, by provider and subscription, whether its deployments were listed lately.
        """
        reservation_terms = [
            reservation
            for reservation in self._timeline.reservation_terms
            if reservation.period.overlaps(Period(since_minute, self._minute + 1))
        ]
        states = {}
        for reservation in latest_terms(reservation_terms):
            facts, rate = reservation.facts, reservation.cost_per_unit_minute
            listed = fresh[facts.provider]
            in_reach = listed if reservation.reach.subscription_ids is None else reservation.reach.subscription_ids
            unused = self._unused.get(facts.id) if all(listed.get(id_) for id_ in in_reach) else None
            hourly = self._timeline.market.unit_price(facts.product, Term.HOURLY, self._minute)
            amounts = terms.reservations.get(reservation.key) if terms else None
            states[facts.id] = ReservationState(
                facts=facts,
                offer=reservation.offer,
                active=facts.id in self._unused,
                term_period=reservation.term_period,
                price=reservation.price,
                resolved=reservation.resolved,
                unused_units=unused,
                unused_cost_per_day=None if unused is None or rate is None else unused * rate * DAY,
                monthly_cost=facts.units * reservation.price.amount * MONTH / facts.term.minutes
                if reservation.price and facts.term
                else None,
                monthly_cost_if_lapsed=(facts.units - unused) * hourly.amount * MONTH / HOUR
                if hourly and unused is not None
                else None,
                used_elsewhere=_is_used_elsewhere(reservation, last_day),
                term_to_date=None if amounts is None else reservation_figures(amounts.tolist()),
                term_to_date_since_minute=max(reservation.term_period.start, history_start_minute),
            )
        return states


def _is_used_elsewhere(reservation: ReservationTerm, last_day: Tally) -> bool:
    amounts, reported = last_day.reservations.get(reservation.key), reservation.facts.reported_utilization_ratio
    ours = None if amounts is None else reservation_figures(amounts.tolist()).deployed_ratio
    return reported is not None and ours is not None and reported - ours > _UNEXPLAINED_SHARE
