"""In a day a yearly PTU costs $7.27, and the tokens that it can serve are worth $8.64."""

from ptu_agent.accounting.report.ranking import largest_first, worst_first
from ptu_domain.deployment_history import Span
from ptu_domain.periods import FOREVER, HOUR, Period
from tests.support.builders import LONG_AGO, Recorded, provisioned, standard
from tests.support.constants import END
from tests.support.memory import MemoryHistory, snapshot_of


def ranked(*deployments):
    """Reservations are not known, so every PTU is at the yearly rate."""
    snapshot = snapshot_of(MemoryHistory(*deployments))
    return [row.state.facts.name for row in worst_first(snapshot, snapshot.windows["1d"])]


def test_the_largest_loss_comes_first_and_standard_deployments_last_by_their_cost():
    deployments = [
        standard("minor", 1),
        standard("spender", 500),
        provisioned("paying", 100, used=100),  # saves $137
        provisioned("pilot-1", 20, used=10, model="atlas-large"),
        provisioned("pilot-2", 900, used=10, model="atlas-large"),
        provisioned("slack", 200, used=150),  # loses $157
        provisioned("wasteful", 50),  # loses $363
    ]

    assert ranked(*deployments) == ["wasteful", "slack", "pilot-1", "pilot-2", "paying", "spender", "minor"]


def test_a_deployment_that_left_ptus_during_the_window_is_still_ranked_by_its_loss():
    before, after, moved_at = provisioned("moved", 100), standard("moved"), END - 12 * HOUR
    spans = Span(Period(LONG_AGO, moved_at), before.facts), Span(Period(moved_at, FOREVER), after.facts)

    assert ranked(provisioned("idle", 20), Recorded(spans, after.columns)) == ["moved", "idle"]


def test_an_unknown_amount_sorts_after_the_positive_ones_and_before_zero():
    assert sorted([0, -5, None, 1, 7], key=largest_first) == [7, 1, None, 0, -5]
