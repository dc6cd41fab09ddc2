"""Whether the catalogue, the prices, the tags and the config fit the deployments that were seen."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ptu_agent.config.deployments import TAG_KEYS, TAG_PREFIX, PolicySettings, policy_for
from ptu_agent.config.settings import Settings
from ptu_agent.providers.azure.check.names import RealNames, counted
from ptu_agent.providers.azure.check.observations import Observations, answered
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.providers.azure.pricing.meters import match_quotes
from ptu_agent.providers.azure.pricing.price_book import AzurePriceBook
from ptu_collectors.azure.skus import TERMS
from ptu_domain.findings import Finding, Level
from ptu_domain.offers import TYPE_NAMES
from ptu_domain.resources import Deployment


def setup_findings(
    seen: Observations, settings: Settings, catalogue: Catalogue, names: RealNames
) -> tuple[Finding, ...]:
    if not seen.listed:
        return ()
    watched = [each for each in seen.listed if settings.watches(each)]
    rows = answered(seen.prices).values()
    quotes = [quote for each in rows for quote in match_quotes(each, catalogue, seen.now_minute)]
    gaps = Counter(_model_gaps(watched, AzurePriceBook(catalogue, settings.prices, quotes), seen.now_minute, names))
    models = [f"{gap} ({counted(number, 'deployment')})" for gap, number in gaps.items()]
    unmatched = "Some entries match nothing" + ("" if seen.is_listed_whole else " among what could be listed")
    return (
        _finding("Models", models, "All known and priced", "Add these under `models` and `prices`: see docs/prices.md"),
        _finding("Tags", [*_bad_tags(watched, names)], f"No unreadable {TAG_PREFIX}* tag", "These have no effect"),
        _finding("Config", [*_unmatched(seen, watched, settings, names)], "No entry that matches nothing", unmatched),
    )


def _finding(topic: str, details: Sequence[str], if_none: str, if_any: str) -> Finding:
    return Finding(topic, Level.NOTE, if_any, tuple(details)) if details else Finding(topic, Level.OK, if_none)


def _model_gaps(
    watched: Sequence[Deployment], book: AzurePriceBook, now_minute: int, names: RealNames
) -> Iterator[str]:
    for each in watched:
        kind, location, model = each.deployment_type, each.account.location, book.catalogue.find(each.model)
        if kind is None:  # batch and the like, which the agent does not value
            continue
        name, where = names.model(each.model), f"as {TYPE_NAMES[kind]} in {names.word(location)}"
        if each.provisioned and not (model and model.weights):
            yield f"{name} has no known throughput, so it gets no sizing advice"
        if not book.tokens(each.model, each.model_version, kind, location, now_minute):
            yield f"{name} is unpriced {where}, so it has no pay-as-you-go value"
        terms = [term.value for term in TERMS if each.provisioned and not book.ptu(kind, location, term, now_minute)]
        if terms:
            yield f"PTUs are unpriced {where}: {', '.join(terms)}"


def _bad_tags(watched: Sequence[Deployment], names: RealNames) -> Iterator[str]:
    for each in watched:
        where = names.deployment(each)
        for tag in policy_for(each, ()).unreadable_tags:
            if tag in TAG_KEYS:
                yield f'{where}: {tag} cannot be "{names.private("tag-value", each.tags[tag])}"'
            else:
                yield f"{where}: {names.private('tag', tag)} is not one of {', '.join(TAG_KEYS)}"


def _unmatched(
    seen: Observations, watched: Sequence[Deployment], settings: Settings, names: RealNames
) -> Iterator[str]:
    lists = (
        ("include", settings.include, seen.listed),
        ("exclude", settings.exclude, seen.listed),
        ("deployments", settings.deployments, watched),
    )
    for key, selectors, deployments in lists:
        for number, selector in enumerate(selectors, 1):
            if not any(map(selector.matches, deployments)):
                stated = selector.model_dump(exclude_defaults=True, exclude=set(PolicySettings.model_fields))
                patterns = ", ".join(f"{field}: {names.private('pattern', str(v))}" for field, v in stated.items())
                yield f"Entry {number} of `{key}` ({patterns}) matches no deployment"
    deployed = {each.model for each in watched}
    for model in sorted({*settings.models, *(price.model for price in settings.prices.tokens)} - deployed):
        yield f"{names.model(model)} is in the config, but no watched deployment runs it"
    for reservation in settings.reservations or ():
        for subscription_id in sorted(set(reservation.subscriptions) - seen.accounts.keys()):
            name = names.private("reservation", reservation.id)
            yield f"The declared reservation {name} names {names.subscription(subscription_id)}, which is not in view"
