import numpy as np
import pytest

from ptu_simulator.catalogue import DATA_ZONE, GLOBAL_STANDARD, REGIONAL
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account, Estate, PriceChange, Subscription
from ptu_simulator.profiles import Call, Combined, Constant, Diurnal, During, OfficeHours, Replay
from ptu_simulator.reservation import Reservation
from ptu_simulator.times import DAY, HOUR, minute_of
from ptu_simulator.truth import Totals, bill, served_totals

APRIL = minute_of("2027-04-01")  # a Thursday, in a month of 30 days


def estate(*deployments, reservations=()):
    return Estate([Subscription("s", [Account("ai", list(deployments))])], list(reservations))


def test_demand_is_the_same_whenever_and_however_it_is_asked_for():
    profile = Diurnal(100, noise=0.3, bursts_per_day=10, seed=4)
    whole = profile.demand(APRIL, APRIL + DAY)
    assert np.array_equal(whole[:, 777:790], profile.demand(APRIL + 777, APRIL + 790))


def test_office_hours_are_fifty_a_week_and_not_on_saturday():
    assert OfficeHours(1).demand(APRIL, APRIL + 7 * DAY)[0].sum() == 50 * HOUR
    assert not OfficeHours(1).demand(APRIL + 2 * DAY, APRIL + 4 * DAY).any()


def test_profiles_can_be_limited_in_time_and_added():
    profile = Combined(During(Constant(5), end=APRIL + 1), During(Constant(2), start=APRIL + 2))
    assert profile.demand(APRIL, APRIL + 3)[0].tolist() == [5, 0, 2]


def test_a_replay_comes_out_with_the_tokens_that_went_in():
    replayed = estate(Deployment("chat", traffic=Replay(APRIL, [10, 0, 31], [1, 0, 2], [4, 0, 0])))
    assert served_totals(replayed, APRIL - DAY, APRIL + DAY) == {("ai", "chat"): Totals(2, 41, 4, 3, 0, 0)}
    with pytest.raises(ValueError, match="whole"):
        Replay(APRIL, [1.5])


def test_part_hours_are_billed_by_the_minute():
    brief = Deployment("chat", capacity=100, created=APRIL + 50)
    brief.delete(APRIL + 65)
    assert bill(estate(brief), APRIL, APRIL + DAY).total == pytest.approx(25)


def test_ptus_above_the_reservation_are_billed_hourly():
    reserved = estate(Deployment("chat", capacity=250), reservations=[Reservation("r", 200, APRIL, "P1M")])
    month = bill(reserved, APRIL, APRIL + 30 * DAY)
    assert (month.reservations, month.hourly) == pytest.approx((200 * 260, 50 * 720))


def test_unused_cover_is_lost_each_hour():
    bursty = Deployment("chat", capacity=200, created=APRIL + HOUR)
    assert bill(estate(bursty, reservations=[Reservation("r", 100, APRIL)]), APRIL, APRIL + 2 * HOUR).hourly == 100


@pytest.mark.parametrize(
    ("settings", "hourly"),
    [
        ({}, 0),
        ({"location": "eastus"}, 22),
        ({"sku": REGIONAL}, 22),
        ({"state": "Split"}, 22),
        ({"scope": "/subscriptions/other"}, 22),
        ({"scope": "/subscriptions/S/resourcegroups/RG-AI"}, 0),
        ({"start": APRIL + 30}, 11),
    ],
)
def test_a_reservation_covers_only_its_type_region_scope_and_dates(settings, hourly):
    reservation = Reservation(**{"name": "r", "quantity": 20, "start": APRIL, "sku": DATA_ZONE} | settings)
    zoned = estate(Deployment("chat", capacity=20, sku=DATA_ZONE), reservations=[reservation])
    assert bill(zoned, APRIL, APRIL + HOUR).hourly == pytest.approx(hourly)


def test_a_renewal_is_bought_at_the_price_of_its_day_until_it_is_cancelled():
    monthly = Reservation("r", 10, APRIL, "P1M", renew=True, renewal_cancelled=APRIL + 45 * DAY)
    renewing = estate(reservations=[monthly])
    renewing.price_changes.append(PriceChange(APRIL + DAY, monthly.sku, 1.5))
    assert bill(renewing, APRIL, APRIL + 200 * DAY).total == pytest.approx(2600 + 3900)


def test_spilled_tokens_are_billed_on_the_target_at_the_price_of_their_time():
    # 15 PTUs of Luna serve 250 of the 1,000 requests. A spilled one costs 600 x 0.2 + 600 x 0.02 + 200 x 1.2 = 372 µ$.
    chat = Deployment("chat", traffic=Constant(1000, Call(1200, 200, 0.5)), spillover="std")
    spilling = estate(chat, Deployment("std", sku=GLOBAL_STANDARD))
    assert bill(spilling, APRIL, APRIL + 100).tokens == pytest.approx(27.9)
    spilling.price_changes.append(PriceChange(APRIL + 50, "gpt-5.6-luna", 3))
    assert bill(spilling, APRIL, APRIL + 100).tokens == pytest.approx(55.8)


def test_a_deleted_account_bills_until_it_is_purged():
    deleted = estate(Deployment("chat", capacity=15))
    deleted.account("ai").deleted = APRIL
    assert bill(deleted, APRIL, APRIL + 9 * DAY).total == pytest.approx(15 * 48)
