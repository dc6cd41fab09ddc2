"""What holds for any estate. The bill to compare with is worked out here, a minute at a time."""

from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptu_agent.accounting.billing.ledger import build_ledger
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_collectors.azure import skus
from ptu_domain.commitments import Reservation, Scope
from ptu_domain.deployment_history import Span
from ptu_domain.market import Market
from ptu_domain.minutes import Column
from ptu_domain.offers import DeploymentType, Term
from ptu_domain.periods import Period, to_datetime
from ptu_domain.resources import Deployment
from tests.support.builders import MINUTES, Recorded, account, standard
from tests.support.constants import END
from tests.support.memory import MemoryHistory, builder_of

LENGTH = 240
PERIOD = Period(END, END + LENGTH)
MARKET = Market({"azure": AzurePriceBook(Catalogue())}, "USD")
NARROWEST_FIRST = [skus.RESOURCE_GROUP, skus.SUBSCRIPTION, skus.SHARED]
HOURLY = {DeploymentType.GLOBAL: 1.0, DeploymentType.DATA_ZONE: 1.1}
YEARLY = {DeploymentType.GLOBAL: 2652, DeploymentType.DATA_ZONE: 2916}

kinds = st.sampled_from(list(HOURLY))
subscriptions, groups = st.sampled_from(["s1", "s2"]), st.sampled_from(["g1", "g2"])
locations = st.sampled_from(["eastus2", "westus3"])
scopes = st.one_of(
    st.builds(Scope, st.just(skus.RESOURCE_GROUP), st.tuples(subscriptions), groups),
    st.builds(Scope, st.just(skus.SUBSCRIPTION), st.tuples(subscriptions)),
    st.just(Scope(skus.SHARED)),
)


@st.composite
def spans(draw):
    place = account(subscription_id=draw(subscriptions), resource_group=draw(groups), location=draw(locations))
    model = draw(st.sampled_from(["gpt-5.6-luna", "gpt-6-sol", "gpt-4o-mini"]))
    facts = Deployment(place, "d", "sku", draw(kinds), True, draw(st.integers(15, 400)), model)
    start = draw(st.integers(0, LENGTH - 1))
    return Span(Period(END + start, END + draw(st.integers(start + 1, LENGTH))), facts)


@st.composite
def reservations(draw):
    starts_at = to_datetime(END + draw(st.integers(-60, LENGTH - 1)))
    return Reservation(
        provider="azure",
        deployment_type=draw(kinds),
        location=draw(locations),
        units=draw(st.integers(1, 500)),
        term=Term.YEAR,
        scope=draw(scopes),
        id=str(draw(st.uuids())),
        name="r",
        sku="sku",
        starts_at=starts_at,
        ends_at=starts_at + timedelta(days=365),
    )


estates = st.tuples(st.lists(spans(), min_size=1, max_size=6), st.lists(reservations(), max_size=5))


def builder_for(deployments, listed):
    """The standard deployments keep both subscriptions in view, whichever the others are drawn in."""
    in_view = [standard("other", account=account(subscription_id=id_)) for id_ in ("s1", "s2")]
    history = MemoryHistory(*deployments, *in_view, reserved=listed, days=0)
    history.advance(LENGTH)
    return builder_of(history, MARKET, reservations=[])


def random_traffic(random, gaps):
    busy = random.random(LENGTH) < random.random()
    inputs = random.random(LENGTH) * 10 ** random.uniform(4, 8) * busy
    outputs = inputs * random.random()
    columns = {
        Column.INPUT_TOKENS: inputs,
        Column.OUTPUT_TOKENS: outputs,
        Column.UNCACHED_TOKENS: inputs * random.random() + outputs,
        Column.UTILIZATION_PERCENT: random.random(LENGTH) * 250 * busy,
    }
    is_unknown, before = random.random(LENGTH) < gaps, np.zeros(PERIOD.start - MINUTES[0])
    return {column: np.append(before, np.where(is_unknown, np.nan, values)) for column, values in columns.items()}


def assessed(all_spans, listed, seed, gaps):
    random = np.random.default_rng(seed)
    deployments = [Recorded((span,), random_traffic(random, gaps)) for span in all_spans]
    window = builder_for(deployments, listed).snapshot(windows={"all": PERIOD}, term_to_date=False).windows["all"]
    return [window.deployments[id_] for id_ in range(1, len(all_spans) + 1)], window.fleet


def reaches(reservation, facts):
    scope, account = reservation.scope, facts.account
    return (
        reservation.deployment_type == facts.deployment_type
        and (facts.deployment_type == DeploymentType.GLOBAL or reservation.location == account.location)
        and (scope.kind == skus.SHARED or account.subscription_id in scope.subscription_ids)
        and (scope.kind != skus.RESOURCE_GROUP or scope.name == account.resource_group)
    )


def plain_bill(all_spans, listed):
    bill = 0.0
    for hour in range(*PERIOD, 60):
        minutes = range(hour, hour + 60)
        left = [span.facts.units * sum(span.period.start <= m < span.period.end for m in minutes) for span in all_spans]
        for one in sorted(listed, key=lambda one: (NARROWEST_FIRST.index(one.scope.kind), one.starts_at, one.id)):
            held = one.units * sum(to_datetime(minute) >= one.starts_at for minute in minutes)
            bill += held * YEARLY[one.deployment_type] / 525_600
            reached = [row for row, span in enumerate(all_spans) if reaches(one, span.facts)]
            wanted = sum(left[row] for row in reached)
            for row in reached:
                left[row] *= max(0, 1 - held / wanted) if wanted else 0
        bill += sum(rest * HOURLY[span.facts.deployment_type] / 60 for rest, span in zip(left, all_spans, strict=True))
    return bill


@given(estates, st.integers(0, 1000))
def test_the_four_buckets_sum_to_the_bill(estate, seed):
    _, fleet = assessed(*estate, seed, gaps=0)
    buckets = [fleet.served_cost, fleet.idle_cost, fleet.premium_cost, fleet.undeployed_cost]
    assert min(buckets) >= -1e-9
    assert sum(buckets) == pytest.approx(plain_bill(*estate))


@given(estates, st.integers(0, 1000))
def test_unknown_minutes_are_billed_and_are_not_called_idle(estate, seed):
    deployments, fleet = assessed(*estate, seed, gaps=0.3)
    assert fleet.bill == pytest.approx(plain_bill(*estate))
    unknown = sum(one.bill - (one.economics.cost if one.economics else 0) for one in deployments)
    assert fleet.unmeasured_cost == pytest.approx(unknown, abs=1e-5)


@given(estates)
def test_no_reservation_covers_more_than_its_quantity_or_outside_its_reach(estate):
    timeline = builder_for([Recorded((span,), {}) for span in estate[0]], estate[1]).timeline
    slots = list(PERIOD.split(60))
    rows = timeline.rows_in(PERIOD)
    ledger = build_ledger(timeline, rows, slots, timeline.rates(rows, slots))
    assert len(ledger.matches) == len(estate[1])
    assert (ledger.unreserved >= 0).all()
    for match in ledger.matches:
        assert (match.taken.sum(axis=0) <= match.reservation.facts.units * 60 + 1e-6).all()
        assert all(reaches(match.reservation.facts, estate[0][row].facts) for row in rows[match.rows])


@given(estates, st.integers(0, 1000))
def test_utilization_is_under_break_even_exactly_when_value_is_under_cost(estate, seed):
    for figures in assessed(*estate, seed, gaps=0.1)[0]:
        if economics := figures.economics:
            assert (economics.utilization_ratio < economics.break_even_ratio) == (figures.payg_value < economics.cost)
