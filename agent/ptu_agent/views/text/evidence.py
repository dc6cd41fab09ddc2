"""The sentences that support an item of advice, with what they assume."""

from collections.abc import Callable, Iterator
from functools import partial
from zoneinfo import ZoneInfo

from ptu_agent.views.text.advice import abbreviated_names, units_name
from ptu_agent.views.text.dates import DEFAULT_ZONE, day
from ptu_agent.views.text.numbers import count, money, percent
from ptu_agent.views.text.prices import source_text
from ptu_domain.advice import (
    Action,
    Advice,
    DemandEvidence,
    GrowthLimit,
    Note,
    NoteKind,
    OffsetDetails,
    ReservationDetails,
    SizeDetails,
    SpilloverDetails,
    UndecidedDetails,
)
from ptu_domain.offers import Term
from ptu_domain.periods import to_minute

_NOTES = {
    NoteKind.TOKEN_PRICE: "Token prices: {source}.",
    NoteKind.CACHE_SHARE_LOGGED: "The usage log shows {share} of the input of {deployment} as cached.",
    NoteKind.CACHE_SHARE_ASSUMED: (
        "Azure's metrics do not say how much of the input of {deployment} is cached, so {share} is assumed. "
        "If more is, fewer PTUs are needed: set its `cache_share`, or connect the usage log."
    ),
    NoteKind.LITTLE_CACHING: (
        "Cache before sizing: cached input takes little or no capacity, so first cache what can be cached."
    ),
    NoteKind.DEMAND_MAY_BE_HIGHER: "Some requests may have gone unserved, so its true demand may be higher.",
    NoteKind.READINGS_DISAGREE: (
        "Azure's utilization and the one that its tokens imply disagree. The size goes by Azure's."
    ),
}
_HALF_A_CENT = 0.005

MoneyText = Callable[[float | None], str]


def evidence_of(advice: Advice, currency: str, zone: ZoneInfo = DEFAULT_ZONE) -> list[str]:
    amount = partial(money, currency=currency, decimals=0)
    sentences = []
    if advice.condition and (alone := advice.condition.saving_alone) is not None:
        outcome = f"saves {amount(abs(alone))}" if alone > -_HALF_A_CENT else f"costs {amount(-alone)} more"
        sentences.append(f"If no other advice is followed, it {outcome} a month.")
    match details := advice.details:
        case SizeDetails():
            sentences += _demand(advice, details.demand)
            sentences += _size_money(details, amount)
            sentences += map(_growth_limit, details.limits)
            sentences += _size_cautions(advice, details)
            sentences += map(_note, details.notes)
        case ReservationDetails() if advice.action is Action.RESCOPE_RESERVATION:
            sentences += _rescope(advice, details, zone)
        case ReservationDetails():
            sentences += _quantity(advice, details, amount)
            sentences += _term(advice, details, amount)
        case UndecidedDetails():
            sentences += _undecided(details, amount)
        case OffsetDetails():
            sentences.append(
                "There is nothing to do. Earlier savings rest on which PTUs are paid for anyway, which changes then."
            )
        case SpilloverDetails():
            sentences += _spillover(details)
    return sentences


def _demand(advice: Advice, demand: DemandEvidence | None) -> Iterator[str]:
    if demand is None:
        yield "It has had no request in the last 7 days. If it is kept for failover, mark it `standby`."
        return
    yield (
        f"Over {demand.weeks} weeks, demand averaged {count(demand.mean_units)} PTUs, stayed within "
        f"{count(demand.percentile_units)} for {demand.percentile:g}% of the time and peaked at "
        f"{count(demand.peak_units)}."
    )
    fitted, judged = _weeks(demand.fitted_weeks), _weeks(demand.weeks - demand.fitted_weeks)
    yield f"The size is fitted on the first {fitted}; the saving is from the last {judged}."
    if demand.is_sized_to_peak and advice.units:
        reason = "It is latency-critical" if demand.is_latency_critical else "Its model cannot spill"
        yield f"{reason}, so it is sized to hold {demand.percentile:g}% of minutes and not to the lowest cost."
    if demand.accepted_premium:
        yield f"This holds even with the {percent(demand.accepted_premium, 0)} premium that its owner accepts."


def _weeks(weeks: int) -> str:
    return "week" if weeks == 1 else f"{weeks} weeks"


def _size_money(details: SizeDetails, amount: MoneyText) -> Iterator[str]:
    before, after = details.token_cost_before, details.token_cost_after
    if max(before, after) >= 0.5:  # anything less is shown as zero
        yield f"Its pay-as-you-go tokens go from {amount(before)} to {amount(after)} a month."
    if details.paid_units:
        change = f"{count(abs(details.paid_units))} {'more' if details.paid_units > 0 else 'fewer'}"
        yield f"{change} PTUs are paid for, at {amount(details.paid_unit_cost)} a month each."
        if details.saving_against_reserving is not None:
            yield f"Against reserving those instead, it saves {amount(details.saving_against_reserving)} a month."
    if details.free_units:
        free = count(details.free_units)
        yield f"{free} PTUs are reserved and unused, so they cost nothing more until their term ends."
    if details.waits_for:
        yield f"Until {details.waits_for} ends, its PTUs are paid for, and giving them up sooner saves nothing."
    if not details.reservations_known:
        yield (
            "Reservations are not known, so PTUs are priced at the lowest rate and the saving is a lower bound. "
            "If these are reserved, it starts only when the reservation ends."
        )


def _growth_limit(limit: GrowthLimit) -> str:
    if limit.left_units is None:
        return f"The {limit.kind} available in {limit.location} is not known: check it first."
    when = " after other advice" if limit.follows_other_advice else ""
    verdict = ", which is too little" if limit.is_too_small else ""
    return (
        f"It needs {limit.needed_units:,} more PTUs, and the {limit.kind} left in {limit.location}{when} "
        f"is {count(limit.left_units)}{verdict}."
    )


def _size_cautions(advice: Advice, details: SizeDetails) -> Iterator[str]:
    if advice.needs_spillover:
        yield "This size is under the peak, so it needs spillover to a standard deployment turned on."
    if not details.units_before:
        yield "Deploy the PTUs beside it and send its callers there. Keep it for spillover."
    if not advice.units and details.demand:
        yield "Pay-as-you-go has no latency target. If that matters, set its `accepted_premium`."
    if (advice.units or 0) < details.units_before:
        yield "Released capacity may not come back: Azure holds none for you, reserved or not."


def _note(note: Note) -> str:
    source = source_text(note.source) if note.source else ""
    return _NOTES[note.kind].format(source=source, share=percent(note.cache_share, 0), deployment=note.deployment)


def _rescope(advice: Advice, details: ReservationDetails, zone: ZoneInfo) -> Iterator[str]:
    unused = count(details.newly_covered_units)
    yield f"{unused} of its PTUs go unused, and would cover {units_name(advice)} outside its scope."
    yield "A change of scope is free, and it goes on covering what it covers now."
    if details.reservation and not details.reservation.renews:
        yield f"The saving lasts until the reservation ends on {day(to_minute(details.reservation.ends_at), zone)}."


def _quantity(advice: Advice, details: ReservationDetails, amount: MoneyText) -> Iterator[str]:
    facts, hourly = details.reservation, amount(details.hourly_unit_cost)
    if facts and (renewal := facts.default_renewal):
        yield f"If nothing is done, {facts.name} renews at {renewal.units:,} PTUs, which cannot be changed mid-term."
    elif facts:
        yield f"If nothing is done, {facts.name} lapses, and what it covers costs {hourly} a month for each PTU."
    elif details.hourly_unit_cost is not None:
        yield f"Without it, {advice.units:,} PTUs are billed by the hour, at {hourly} a month each."
    if details.unused_units:
        remedy = " An exchange in Azure may recover some of that sooner." if details.can_exchange else ""
        yield f"{count(details.unused_units)} of its PTUs are unused today.{remedy}"
    if details.resized_deployments:
        names = abbreviated_names(details.resized_deployments)
        yield f"The quantity counts on the advice for {names}, and what that saves is not counted again here."
    if details.unjudged_units:
        yield f"{details.unjudged_units:,} PTUs are kept as they are, for deployments that there is no advice on."
    if details.retiring_units:
        yield f"{details.retiring_units:,} PTUs run a model that retires within the year, so they go monthly."


def _term(advice: Advice, details: ReservationDetails, amount: MoneyText) -> Iterator[str]:
    if details.is_year_unproven:
        yield (
            "The one-year term is the one that it is set to renew on, and the evidence does not yet support it. "
            f"It is checked against model retirements in its last {details.term_review_days} days."
        )
    elif advice.term is Term.YEAR:
        yield "Each of the last four weeks supports a year, and the models outlive it."
    elif advice.term is Term.MONTH:
        yield "Set it to renew. A year takes four weeks that agree, and models known to outlive it."
    if details.price_source:
        cost, source = amount(details.term_unit_cost), source_text(details.price_source)
        yield f"Each PTU costs {cost} a month on this term ({source})."
    if advice.action is Action.BUY_RESERVATION:
        yield "Deploy before reserving, since a reservation holds no capacity. Then reserve at once."


def _undecided(details: UndecidedDetails, amount: MoneyText) -> Iterator[str]:
    daily, monthly = amount(details.cost_per_day), amount(details.reservation_cost)
    yield f"They cost {daily} a day, and a one-month reservation costs {monthly}."
    yield "No size is advised and no saving is claimed: that takes two weeks of steady, known and priced traffic."
    yield "If they were deployed on earlier advice, buy what it gave. If they are not needed, delete them."


def _spillover(details: SpilloverDetails) -> Iterator[str]:
    refused, share = count(details.refused_requests), percent(details.refused_ratio)
    yield f"In the last 7 days it refused {refused} requests with 429, {share} of all."
    yield (
        "A standard deployment in the same account would answer them at pay-as-you-go prices. "
        "Azure does not count a refused request's tokens, so what that adds to the bill is not known."
    )
    yield "Until then its true demand is not known either, and no smaller size is advised."
