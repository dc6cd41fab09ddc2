"""Says when advice that was worked out earlier can still be used."""

import hashlib

import msgspec

from ptu_agent.accounting.snapshot import Snapshot
from ptu_domain.advice import KeptAdvice
from ptu_domain.periods import HOUR

_REFRESH_MINUTES = 6 * HOUR


def still_holds(kept: KeptAdvice, snapshot: Snapshot, rules: object) -> bool:
    is_recent = 0 <= snapshot.minute - kept.minute < _REFRESH_MINUTES
    return is_recent and kept.input_digest == input_digest(snapshot, rules)


def input_digest(snapshot: Snapshot, rules: object) -> str:
    """Return a digest of what the advice rests on besides the traffic. When that changes, the advice cannot wait.

    `rules` is any other input, in a form that JSON can hold.
    """
    longest = max(snapshot.windows.values(), key=lambda window: window.period.minutes)
    deployments = [
        (state.id, state.facts.sku, state.facts.units, state.facts.model, state.facts.spillover_target, state.policy,
         state.is_stale, state.token_price, state.ptu_prices)
        for state in snapshot.deployments.values()
        if not state.deleted
    ]  # fmt: skip
    reservations = [
        (id_, state.facts.units, state.facts.scope, state.facts.renews, state.term_period, state.unused_units is None)
        for id_, state in snapshot.reservations.items()
        if state.active
    ]
    coverage = round(longest.fleet.coverage_ratio or 0, 1)
    encoded = msgspec.json.encode((deployments, reservations, snapshot.reservations_known, coverage, rules))
    return hashlib.sha256(encoded).hexdigest()
