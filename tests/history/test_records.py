"""How successive listings become a record of sizes, models and reservations."""

from ptu_agent.history.kinds import DAILY_USAGE, QUOTA
from ptu_agent.history.spans import after_deletion, after_sighting
from ptu_agent.history.store import open_history
from ptu_domain.offers import DeploymentType
from ptu_domain.periods import FOREVER, to_datetime
from ptu_domain.resources import Account, Deployment, Listing

ACCOUNT = Account("azure", "s", "g", "a", "eastus2")


def listed(units=50, created=100, modified=100, **more):
    dates = {"created_at": created and to_datetime(created), "modified_at": modified and to_datetime(modified)}
    return Deployment(ACCOUNT, "d", "sku", DeploymentType.GLOBAL, True, units, "model", **dates, **more)


def summary(spans):
    return [(*span.period, span.facts.units, span.basis) for span in spans]


FIRST = after_sighting((), listed(), 0, 1000)


def test_the_size_before_the_last_modification_is_only_assumed():
    spans = after_sighting((), listed(modified=700), 0, 1000)
    assert summary(spans) == [(100, 700, 50, "assumed"), (700, FOREVER, 50, "observed")]


def test_with_no_creation_time_it_is_not_taken_to_have_always_existed():
    spans = after_sighting((), listed(created=None, modified=None), 0, 1000)
    assert summary(spans) == [(0, 1000, 50, "start_unknown"), (1000, FOREVER, 50, "observed")]


def test_a_resize_is_dated_by_azure_and_not_by_the_poll():
    spans = after_sighting(FIRST, listed(80, modified=1002), 1000, 1005)
    assert summary(spans) == [(100, 1002, 50, "observed"), (1002, FOREVER, 80, "observed")]


def test_a_long_gap_before_a_modification_may_hide_other_sizes():
    spans = after_sighting(FIRST, listed(modified=3000), 1000, 4000)
    assert [basis for *_, basis in summary(spans)] == ["observed", "assumed", "observed"]


def test_a_new_tag_starts_no_new_span():
    [span] = after_sighting(FIRST, listed(modified=1002, tags={"owner": "search"}), 1000, 1005)
    assert span.facts.tags == {"owner": "search"}


def test_one_made_again_between_two_listings_has_two_lives():
    spans = after_sighting(FIRST, listed(15, created=1004, modified=1004), 1000, 1005)
    assert summary(spans) == [
        (100, 1000, 50, "observed"),
        (1000, 1004, 50, "end_unknown"),
        (1004, FOREVER, 15, "observed"),
    ]


def test_one_that_was_only_hidden_has_no_gap_when_it_returns():
    spans = after_sighting(after_deletion(FIRST, 1000, 1005), listed(), 1000, 2000)
    assert summary(spans) == [(100, 1000, 50, "observed"), (1000, FOREVER, 50, "observed")]


def test_a_failed_creation_is_not_billed_but_a_failed_update_is():
    assert not after_sighting((), listed(has_started=False), 0, 1000)[-1].billed
    assert after_sighting(FIRST, listed(has_started=False), 1000, 1005)[-1].billed


def test_daily_documents_past_the_retention_are_dropped_and_no_others(tmp_path):
    with open_history(tmp_path, writable=True) as history:
        for kind, part in ((DAILY_USAGE, 9_999), (DAILY_USAGE, 10_000), (QUOTA, "1")):
            history.documents.put(kind, Listing(1), part)
        history.documents.forget(DAILY_USAGE, 10_000)
        assert [part for kind in (DAILY_USAGE, QUOTA) for _, part in history.documents.every(kind)] == ["10000", "1"]
