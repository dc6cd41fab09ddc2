"""Estates of any size, for benchmarks and soaks."""

import random
from collections import Counter
from dataclasses import replace

from ptu_simulator.catalogue import DATA_ZONE, GLOBAL, GLOBAL_STANDARD, MODELS, REGIONAL, requests_to_fill
from ptu_simulator.deployment import Deployment
from ptu_simulator.estate import Account, Estate, IdleForm, Subscription
from ptu_simulator.profiles import Call, Diurnal, Idle, OfficeHours, Profile
from ptu_simulator.reservation import SHARED, Reservation, management_group_scope, stable_guid
from ptu_simulator.times import DAY, HOUR

# Accounts, PTU deployments and standard deployments.
SIZES = {"usual": (20, 100, 100), "large": (200, 1000, 1000)}

_LOCATIONS = ("eastus2", "swedencentral", "westus3")
_MODELS = ("gpt-5.6-luna", "gpt-5.6-terra", "gpt-6-sol", "gpt-6.1-sol", "gpt-5.4", "gpt-5.2")
_IDLE_FORMS: tuple[IdleForm, ...] = ("zero", "bare", "zero", "omitted", "null")
_GROUP = "platform"


def synthetic_estate(
    accounts: int, ptu_deployments: int, standard_deployments: int, now_minute: int, days: int = 35, seed: int = 0
) -> Estate:
    """Return an estate of mostly reserved deployments, `days` old and spread over subscriptions, regions and models."""
    rng = random.Random(seed)
    created = now_minute // HOUR * HOUR - days * DAY
    all_accounts = [_account(index) for index in range(accounts)]
    for index in range(standard_deployments):
        all_accounts[index % accounts].deployments.append(_deployment(rng, f"std-{index:04}", GLOBAL_STANDARD, created))
    for index in range(ptu_deployments):
        sku = rng.choices((GLOBAL, DATA_ZONE, REGIONAL), (7, 2, 1))[0]
        deployment, account = _deployment(rng, f"ptu-{index:04}", sku, created), all_accounts[index % accounts]
        _maybe_spill(rng, deployment, account)
        account.deployments.append(deployment)
    subscription_count = min(accounts, 2 + accounts // 25)
    subscriptions = [
        Subscription(
            stable_guid("subscription", index),
            all_accounts[index * accounts // subscription_count : (index + 1) * accounts // subscription_count],
            f"Subscription {index}",
            management_groups=("root", _GROUP) if index % 2 else ("root",),
            default_quota=50_000,
        )
        for index in range(subscription_count)
    ]
    reservations = [
        reservation for subscription in subscriptions for reservation in _reservations(rng, subscription, created)
    ]
    models = {name: replace(model, retires=now_minute + 540 * DAY) for name, model in MODELS.items()}
    return Estate(subscriptions, reservations, models=models)


def _account(index: int) -> Account:
    return Account(
        f"account-{index:03}",
        resource_group=f"rg-{index // 2:03}",
        location=_LOCATIONS[index % len(_LOCATIONS)],
        kind="OpenAI" if index % 4 == 3 else "AIServices",
        idle_form=_IDLE_FORMS[index % len(_IDLE_FORMS)],
    )


def _deployment(rng: random.Random, name: str, sku: str, created: int) -> Deployment:
    model = rng.choice(_MODELS)
    units = rng.choice((50, 100) if sku == REGIONAL else (15, 25, 50, 100))
    traffic = _traffic(rng, model, units / 4 if sku == GLOBAL_STANDARD else units)
    capacity = 1000 if sku == GLOBAL_STANDARD else units
    return Deployment(name, model, capacity, sku, created, traffic, tags={"owner": f"team-{rng.randrange(12):02}"})


def _traffic(rng: random.Random, model: str, units: float) -> Profile:
    call = Call(rng.randrange(500, 3000), rng.randrange(50, 300), rng.choice((0.0, 0.2, 0.5)))
    rate = requests_to_fill(units * rng.uniform(0.3, 1.05), model, call)
    seed = rng.getrandbits(32)
    profiles: tuple[Profile, ...] = (
        Diurnal(rate, call, swing=rng.uniform(0.05, 0.6), peak_hour=rng.randrange(24), bursts_per_day=2, seed=seed),
        OfficeHours(rate, call, noise=0.2, lunch_dip=0.3, seed=seed),
        Idle(),
    )
    return rng.choices(profiles, (16, 3, 1))[0]


def _maybe_spill(rng: random.Random, deployment: Deployment, account: Account) -> None:
    targets = [
        other for other in account.deployments if other.sku == GLOBAL_STANDARD and other.model == deployment.model
    ]
    if targets and rng.random() < 0.7:
        deployment.spillover = targets[0].name


def _reservations(rng: random.Random, subscription: Subscription, start: int) -> list[Reservation]:
    """Return a reservation for each region and type, close to the PTUs deployed. Monthly ones renew for ever."""
    deployed: Counter[tuple[str, str]] = Counter()
    for account in subscription.accounts:
        for deployment in account.deployments:
            if deployment.sku != GLOBAL_STANDARD:
                deployed[account.location, deployment.sku] += deployment.capacity
    scopes = (
        subscription.scope,
        subscription.scope,
        SHARED,
        management_group_scope(subscription.management_groups[-1]),
    )
    return [
        Reservation(
            name=f"{subscription.id[:8]}-{location}-{sku}",
            quantity=round(units * rng.choice((0.8, 1, 1, 1.1))),
            start=start,
            term="P1M" if rng.random() < 0.3 else "P1Y",
            sku=sku,
            scope=rng.choice(scopes),
            location=location,
            renew=True,
        )
        for (location, sku), units in deployed.items()
    ]
