"""A disabled subscription answers 403 whatever roles the identity has, so `check` must not ask for one."""

import pytest

from ptu_simulator.estate import Account, Subscription
from ptu_simulator.faults import REVOKED_ROLE, Rule
from tests.check.estates import ago, provisioned
from tests.support.agent import SUBSCRIPTION, estate_of

DISABLED = "22222222-aaaa-4bbb-8ccc-222222222222"


def estate_with_disabled(state="Disabled"):
    estate = estate_of(provisioned())
    estate.subscriptions.append(Subscription(DISABLED, [Account("old", [provisioned(capacity=200)])]))
    estate.subscriptions[1].disable(ago(5), state)
    return estate


@pytest.fixture
def name_subscriptions(monkeypatch):
    return lambda *ids: monkeypatch.setenv("PTU_AGENT_AZURE__SUBSCRIPTIONS", ",".join(ids))


@pytest.mark.parametrize("state", ["Disabled", "Deleted"])
def test_a_named_subscription_is_reported_as_disabled_and_the_others_are_checked(check, name_subscriptions, state):
    name_subscriptions(SUBSCRIPTION, DISABLED)
    done = check(estate_with_disabled(state), reservations=[])
    assert (done.code, done.level("Subscriptions"), done.commands) == (0, "note", [])
    assert "2 named in the config" in done.text
    assert f"{DISABLED} is disabled or deleted" in done.text
    assert "1 provisioned (20 PTUs)" in done.text
    assert DISABLED not in done.bundle_text


@pytest.mark.parametrize("is_named", [True, False])
def test_the_check_fails_without_asking_for_a_role_if_every_subscription_is_disabled(
    check, name_subscriptions, is_named
):
    estate = estate_with_disabled()
    if is_named:
        name_subscriptions(DISABLED)
    else:
        del estate.subscriptions[0]
    done = check(estate, reservations=[])
    assert (done.code, done.level("Subscriptions"), done.commands) == (1, "failed", [])
    assert f"{DISABLED} is disabled or deleted" in done.text


def test_a_disabled_subscription_that_the_config_leaves_out_is_not_mentioned(check, name_subscriptions):
    name_subscriptions(SUBSCRIPTION)
    done = check(estate_with_disabled(), reservations=[])
    assert done.level("Subscriptions") == "ok"
    assert DISABLED not in done.text


def test_named_subscriptions_are_checked_even_if_the_list_is_refused(check, name_subscriptions):
    name_subscriptions(SUBSCRIPTION)
    done = check(estate_with_disabled(), Rule(REVOKED_ROLE, kind="subscriptions"), reservations=[])
    assert (done.code, done.level("Subscriptions")) == (0, "ok")


def test_a_declared_reservation_may_name_a_disabled_subscription(check):
    declared = {"id": "year", "deployment_type": "global", "units": 200, "term": "P1Y", "start": "2026-03-01"}
    done = check(estate_with_disabled(), reservations=[declared | {"subscriptions": [DISABLED]}])
    assert "not in view" not in done.text
