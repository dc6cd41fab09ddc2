from ptu_simulator.deployment import Deployment
from tests.support.agent import estate_of


def test_a_default_loss_threshold_is_converted_and_one_that_is_set_is_not(rig):
    prices, alerts = {"currency": "JPY", "usd_rate": 150}, {"min_ticket_daily_loss": 2000}
    page = rig(estate_of(Deployment("a")), prices=prices, alerts=alerts).collect()

    assert page.value("ptu_threshold_min_daily_loss") == 7500
    assert page.value("ptu_threshold_min_ticket_daily_loss") == 2000
