"""What `ptu-agent plan` prints."""

import textwrap

import msgspec

from ptu_agent.files.traffic.series import ReadingNotes
from ptu_agent.sizing.plan import Option, Plan, TermCurve, Trial
from ptu_agent.views.text.layout import join_paragraphs, table
from ptu_agent.views.text.numbers import count, money, percent, unit_price
from ptu_agent.views.text.prices import source_text
from ptu_agent.views.text.sizing import warning_text
from ptu_domain.offers import TYPE_NAMES, Term
from ptu_domain.prices import Tier

_WIDTH = 110
_CURVE_ROWS = 12
_TERMS = {
    Term.HOURLY: "hourly billing",
    Term.WEEK: "a weekly term",
    Term.MONTH: "a monthly term",
    Term.QUARTER: "a three-month term",
    Term.HALF_YEAR: "a six-month term",
    Term.YEAR: "a yearly term",
}
_TIERS = {Tier.STANDARD: "Standard", Tier.PRIORITY: "Priority", Tier.BATCH: "Batch"}


def plan_json(plan: Plan, notes: ReadingNotes) -> str:
    document = {
        "model": plan.request.product.model,
        "deployment_type": plan.request.product.deployment_type,
        "location": plan.request.product.location,
        "currency": plan.currency,
        "what_if": plan.request.what_if,
        "cheapest": _option_json(plan.cheapest),
        "traffic": {
            "period": plan.traffic.period_text,
            "interval_minutes": plan.traffic.interval_minutes,
            "intervals": len(plan.demand_units),
            "known_intervals": int(plan.traffic.known.sum()),
            "tokens": plan.total_tokens._asdict(),
        },
        "demand": plan.demand,
        "peak_percentile": plan.peak_percentile,
        "least_units": plan.least_units,
        "terms": {
            curve.term: {"price": curve.price, "break_even": curve.break_even, "best": _option_json(curve.best)}
            for curve in plan.curves
        },
        "pay_as_you_go": {
            tier.tier: {
                "cost_30d": round(tier.cost, 2),
                "per_million": tier.price.per_million._asdict(),
                "source": tier.price.source,
            }
            for tier in plan.tiers
            if tier.price and tier.cost is not None
        },
        "trial": plan.trial,
        "comparisons": [
            {
                "model": comparison.model,
                "with_what_if": comparison.with_what_if,
                "cheapest": _option_json(comparison.cheapest),
            }
            for comparison in plan.comparisons
        ],
        "warnings": [*notes.warnings, *map(warning_text, plan.warnings)],
        "options": [_option_json(option) for option in plan.options],
    }
    return msgspec.json.format(msgspec.json.encode(document)).decode()


def _option_json(option: Option) -> dict[str, object]:
    fields = msgspec.structs.asdict(option)
    return fields | {name: round(fields[name], 2) + 0.0 for name in fields if name.endswith(("_cost", "saving"))}


def reading_text(plan: Plan, notes: ReadingNotes) -> str:
    """Return only the text that says how the file was read, and the warnings."""
    return join_paragraphs([_reading(plan, notes), _warnings(plan, notes)])


def plan_text(plan: Plan, notes: ReadingNotes) -> str:
    shown = next((curve for curve in plan.curves if curve.term is plan.cheapest.term), plan.curves[-1])
    return join_paragraphs(
        [
            _headline(plan),
            _warnings(plan, notes),
            _reading(plan, notes),
            _demand(plan),
            _terms(plan),
            _curve(plan, shown),
            _trial(plan.trial) if plan.trial else [],
            _comparisons(plan),
            _tiers(plan),
            _sources(plan),
        ]
    )


def _headline(plan: Plan) -> list[str]:
    request, best, what_if = plan.request, plan.cheapest, plan.request.what_if
    place = f" in {request.product.location}" if request.product.location else ""
    cost = f"{money(best.total_cost, plan.currency)} for {best.days} days"
    lines = [
        f"{request.product.model}, {TYPE_NAMES[request.product.deployment_type]}{place}",
        f"  Cheapest: {_choice(best)}, at {cost}.",
    ]
    if best.units:
        saving, payg = money(best.saving, plan.currency), money(best.payg_cost, plan.currency)
        lines.append(f"  That is {saving} ({percent(best.saving_ratio, 2)}) under pay-as-you-go, at {payg}.")
    if what_if.cache_rate is not None:
        lines.append(f"  What if: {percent(what_if.cache_rate)} of input is read from the cache.")
    if what_if.growth:
        lines.append(f"  What if: traffic changes by {what_if.growth:+.1%}.")
    if what_if.deferrable:
        lines.append(f"  What if: {percent(what_if.deferrable)} of the work can wait {what_if.deadline_hours:g} hours.")
    return lines


def _choice(option: Option | Trial) -> str:
    return f"{count(option.units)} PTU on {_TERMS[option.term]}" if option.term else "no PTUs"


def _warnings(plan: Plan, notes: ReadingNotes) -> list[str]:
    warnings = [*notes.warnings, *map(warning_text, plan.warnings)]
    return ["Warnings", *_bullets(warnings)] if warnings else []


def _reading(plan: Plan, notes: ReadingNotes) -> list[str]:
    traffic, known = plan.traffic, int(plan.traffic.known.sum())
    tokens = ", ".join(f"{count(n)} {name.replace('_', ' ')}" for name, n in plan.total_tokens._asdict().items())
    return [
        "How the file was read",
        *_bullets(notes.understood),
        *_bullets(
            [
                f"From {traffic.period_text}: {count(known)} known {traffic.interval_minutes}-minute intervals.",
                f"Tokens{', after the what-ifs' if plan.request.what_if.changes_anything else ''}: {tokens}.",
            ]
        ),
    ]


def _demand(plan: Plan) -> list[str]:
    demand = plan.demand
    lines = [
        "Demand in PTUs",
        f"  Mean {demand.mean_units:,.1f}, p99 {demand.p99_units:,.1f}, peak {demand.peak_units:,.1f}, "
        f"peak-to-mean {demand.peak_to_mean:,.2f}",
    ]
    if plan.peak_percentile:
        lines.append(
            f"  Sizes start at {count(plan.least_units)} PTU, which holds p{plan.peak_percentile:g} of demand."
        )
    return lines


def _terms(plan: Plan) -> list[str]:
    rows = [
        [
            _choice(curve.best),
            str(curve.best.days),
            *(money(n, plan.currency) for n in (curve.best.total_cost, curve.best.payg_cost, curve.best.saving)),
            percent(curve.best.utilization),
            percent(curve.break_even),
        ]
        for curve in plan.curves
    ]
    header = ["", "Days", "With spillover", "Pay-as-you-go", "Saving", "Utilization", "Break-even"]
    return ["The best size on each term", *table(header, rows)]


def _curve(plan: Plan, curve: TermCurve) -> list[str]:
    """Return the table of cost by size. It shows the sizes around the best one, and an even sample of the rest."""
    best, last = curve.options.index(curve.best), len(curve.options) - 1
    shown = {*range(0, last, last // _CURVE_ROWS + 1), *range(max(0, best - 2), min(last, best + 3)), last}
    rows = [["0", money(curve.best.payg_cost, plan.currency)]]
    for position in sorted(shown):
        option, block = curve.options[position], curve.blocks[position]
        rows.append(
            [
                count(option.units) + (" (cheapest)" if option == plan.cheapest else ""),
                *(money(n, plan.currency) for n in (option.total_cost, option.spillover_cost, option.saving)),
                f"+{count(block.added_units)}",
                *(money(n, plan.currency) for n in (block.cost, block.spillover_saved)),
            ]
        )
    header = ["PTU", "Total", "Of it, spillover", "Saving", "Last block", "It costs", "It saves"]
    return [f"Cost by size on {_TERMS[curve.term]}, for {curve.best.days} days", *table(header, rows)]


def _trial(trial: Trial) -> list[str]:
    if not trial.units:
        return ["Fitted on the earlier weeks alone: no PTUs"]
    rows = [
        [f"Week {week.number}", "fitted" if week.fitted else "judged", percent(week.saving_ratio)]
        for week in trial.weeks
    ]
    return [f"Fitted on the earlier weeks alone: {_choice(trial)}", *table(["", "", "Saving"], rows)]


def _comparisons(plan: Plan) -> list[str]:
    rows = [
        [
            f"{comparison.model}, {'what-if' if comparison.with_what_if else 'as recorded'}",
            _choice(comparison.cheapest),
            *(money(n, plan.currency) for n in (comparison.monthly_cost, comparison.monthly_payg_cost)),
        ]
        for comparison in plan.comparisons
    ]
    return ["Side by side, per 30 days", *table(["", "Cheapest", "Its cost", "Pay-as-you-go"], rows)] if rows else []


def _tiers(plan: Plan) -> list[str]:
    rows = [
        [
            _TIERS[tier_cost.tier],
            money(tier_cost.cost, plan.currency),
            *(unit_price(n, plan.currency) for n in tier_cost.price.per_million),
        ]
        if tier_cost.price
        else [_TIERS[tier_cost.tier], "unpriced"]
        for tier_cost in plan.tiers
    ]
    header = ["", "30 days", "Input", "Cache read", "Cache write", "Output"]
    return ["All of it pay-as-you-go, with prices per million tokens", *table(header, rows)]


def _sources(plan: Plan) -> list[str]:
    tokens = [
        f"{_TIERS[tier_cost.tier]} tokens: {source_text(tier_cost.price.source)}"
        for tier_cost in plan.tiers
        if tier_cost.price
    ]
    ptus = [
        f"{unit_price(curve.price.amount, plan.currency)} a PTU on {_TERMS[curve.term]}: "
        f"{source_text(curve.price.source)}"
        for curve in plan.curves
    ]
    return ["Where the prices come from", *_bullets(tokens + ptus)]


def _bullets(sentences: list[str]) -> list[str]:
    return [
        textwrap.fill(sentence, _WIDTH, initial_indent="  - ", subsequent_indent="    ", break_on_hyphens=False)
        for sentence in sentences
    ]
