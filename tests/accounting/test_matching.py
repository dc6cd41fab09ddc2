import numpy as np
import pytest
from msgspec.structs import replace

from ptu_agent.accounting.billing.matching import Reach, apply_reservation, precedence
from ptu_collectors.azure.skus import MANAGEMENT_GROUP
from ptu_domain.commitments import Scope
from ptu_domain.offers import DeploymentType
from tests.support.builders import LUNA, SHARED, account, group_scope, subscription_scope
from tests.support.constants import SUBSCRIPTION

GLOBAL = DeploymentType.GLOBAL
NARROW = Reach("azure", GLOBAL, "eastus2", LUNA, frozenset([SUBSCRIPTION]), "rg-ai")
WIDEST = Reach("azure", None, None, None, None, None)


@pytest.mark.parametrize(
    ("field", "other"),
    [
        ("deployment_type", DeploymentType.REGIONAL),
        ("location", "westus3"),
        ("model", "gpt-5.2"),
        ("subscription_ids", frozenset(["another"])),
        ("subscription_ids", frozenset()),
        ("resource_group", "rg-b"),
    ],
)
def test_each_limit_of_a_reach_excludes_by_itself_and_none_is_no_limit(field, other):
    reaches = NARROW, NARROW._replace(**{field: other}), NARROW._replace(**{field: None})

    assert [reach.includes(account(), GLOBAL, LUNA) for reach in reaches] == [True, False, True]


def test_the_widest_reach_leaves_out_other_providers_and_deployments_of_no_type():
    assert WIDEST.includes(account(), GLOBAL, LUNA)
    assert not WIDEST.includes(replace(account(), provider="aws"), GLOBAL, LUNA)
    assert not WIDEST.includes(account(), None, LUNA)


def test_narrower_scopes_come_first_and_so_does_the_smaller_of_two_management_groups():
    small, large = (Scope(MANAGEMENT_GROUP, tuple(ids)) for ids in ("ab", "abc"))
    in_order = [group_scope(), subscription_scope(), small, large, SHARED]

    assert sorted([SHARED, large, small, subscription_scope(), group_scope()], key=precedence) == in_order


def test_a_scarce_reservation_gives_each_row_in_reach_the_same_share_and_the_others_nothing():
    unreserved = np.array([[100.0], [70.0], [300.0]])

    assert apply_reservation(unreserved, np.array([0, 2]), 100).tolist() == [[25], [75]]
    assert unreserved.tolist() == [[75], [70], [225]]


def test_what_one_hour_leaves_unused_is_not_carried_to_the_next():
    unreserved = np.array([[0.0, 10.0, 80.0, 80.0]])

    assert apply_reservation(unreserved, np.array([0]), np.array([40, 40, 40, 0])).tolist() == [[0, 10, 40, 0]]
    assert unreserved.tolist() == [[0, 0, 40, 80]]
