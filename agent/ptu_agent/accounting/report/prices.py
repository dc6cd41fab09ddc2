"""Lists the distinct prices behind a set of figures."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from ptu_agent.accounting.snapshot import DeploymentState, ReservationState
from ptu_domain.offers import DeploymentType, Term
from ptu_domain.prices import PtuPrice, TokenPrice


class TokenPriceUsed(Struct, frozen=True):
    model: str
    deployment_type: DeploymentType
    price: TokenPrice
    locations: tuple[str, ...]


class PtuPriceUsed(Struct, frozen=True):
    deployment_type: DeploymentType
    term: Term
    price: PtuPrice
    locations: tuple[str, ...]


class PricesUsed(Struct, frozen=True):
    """The prices at the snapshot's moment. A reservation keeps the price at which its term began."""

    tokens: tuple[TokenPriceUsed, ...]
    ptus: tuple[PtuPriceUsed, ...]


def prices_used(deployments: Sequence[DeploymentState], reservations: Sequence[ReservationState]) -> PricesUsed:
    tokens: dict[tuple[str, DeploymentType, TokenPrice], set[str]] = defaultdict(set)
    ptus: dict[tuple[DeploymentType, Term, PtuPrice], set[str]] = defaultdict(set)
    for state in deployments:
        if deployment_type := state.facts.deployment_type:
            if state.token_price:
                tokens[state.facts.model, deployment_type, state.token_price].add(state.facts.account.location)
            for term, price in state.ptu_prices.items():
                ptus[deployment_type, term, price].add(state.facts.account.location)
    for reservation in reservations:
        facts = reservation.facts
        if reservation.price and facts.deployment_type and facts.term:
            ptus[facts.deployment_type, facts.term, reservation.price].add(facts.location)
    return PricesUsed(
        tuple(TokenPriceUsed(*key, _sorted_locations(tokens[key])) for key in sorted(tokens, key=lambda key: key[:2])),
        tuple(
            PtuPriceUsed(*key, _sorted_locations(ptus[key]))
            for key in sorted(ptus, key=lambda key: (key[0], key[2].amount))
        ),
    )


def _sorted_locations(locations: set[str]) -> tuple[str, ...]:
    return tuple(sorted(locations - {""}))
