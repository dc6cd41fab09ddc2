"""Puts a pool's steps into words: one sentence to act on, and the evidence for it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from msgspec.structs import replace

from ptu_agent.accounting.snapshot import Action, Advice, DeploymentState, Snapshot
from ptu_agent.advice.dependencies import depends_on, earlier_change
from ptu_agent.advice.planner import TERM_REVIEW_MINUTES
from ptu_agent.advice.pools import Pool
from ptu_agent.advice.steps import Offset, ReservationStep, SizeStep, Step, Undecided
from ptu_agent.advice.workloads import PRESENT
from ptu_agent.views.text.numbers import count, money, percent
from ptu_collectors.azure.skus import TYPE_NAMES
from ptu_domain.periods import DAY, MONTH, to_datetime
from ptu_domain.resources import Deployment, Scope, ScopeKind, Term

_TERMS = {Term.MONTH: "one-month", Term.YEAR: "one-year"}
_CUTS = (Action.SHRINK_RESERVATION, Action.LET_RESERVATION_LAPSE)
_NOTHING = 0.005


class Writer:
    def __init__(self, snapshot: Snapshot, pool: Pool, steps: Sequence[Step], peak_percentile: float) -> None:
        self._snapshot = snapshot
        self._pool = pool
        self._steps = steps
        self._peak_percentile = peak_percentile
        self._asked: Counter[Hashable] = Counter()  # growth so far, by the quota or capacity that it draws on
        self._goods = f"{TYPE_NAMES[pool.deployment_type]} PTUs" + (f" in {pool.location}" if pool.location else "")

    def advice(self) -> Iterator[Advice]:
        for step in self._steps:
            if isinstance(step, SizeStep):
                yield self._with_condition(step, self._size_advice(step))
            elif isinstance(step, ReservationStep):
                yield self._with_condition(step, self._reservation_advice(step))
            elif isinstance(step, Undecided):
                yield self._undecided_advice(step)
            else:
                yield self._offset_advice(step)

    def _with_condition(self, step: SizeStep | ReservationStep, advice: Advice) -> Advice:
        """Lists are cut short and chat has no evidence, so a summary itself says what its saving depends on."""
        is_worse_alone = step.saving_alone <= step.saving - self._pool.least_saving
        if not (is_worse_alone or earlier_change(step, self._steps) or advice.monthly_saving is None):
            return advice
        condition = depends_on(step, self._steps) or f"with the other advice for {self._goods}"
        evidence = advice.evidence
        if is_worse_alone:
            amount = self._amount(abs(step.saving_alone))
            outcome = f"saves {amount}" if step.saving_alone > -_NOTHING else f"costs {amount} more"
            evidence = (f"If no other advice is followed, it {outcome} a month.", *evidence)
        return replace(advice, summary=f"{advice.summary.removesuffix('.')}, but only {condition}.", evidence=evidence)

    def _size_advice(self, step: SizeStep) -> Advice:
        workload, state = step.workload, step.workload.state
        before, after = int(workload.sizes[step.before]), int(workload.sizes[step.after])
        other = workload.states[1] if step.before == PRESENT and len(workload.states) > 1 else None
        spills = 0 < after < workload.shape.peak_units and bool(state.model and state.model.supports_spillover)
        needs_spillover = spills and not workload.has_spillover
        if other:
            action, text = Action.MERGE, f"Merge {other.label} into {state.label} at {after:,} PTUs"
        elif not after and workload.is_idle:
            action, text = Action.MOVE_TO_STANDARD, f"Delete the idle deployment {state.label}"
        elif not after:
            action, text = Action.MOVE_TO_STANDARD, f"Move {state.label} from {before:,} PTUs to pay-as-you-go"
        elif not before:
            action, text = Action.MOVE_TO_PTU, f"Move {state.label} onto {after:,} {self._goods}"
        else:
            action, text = Action.RESIZE, f"Resize {state.label} from {before:,} to {after:,} PTUs"
        limits, lacks_capacity = self._limits(state.facts, after - before) if after > before else ([], False)
        text += " with spillover" * needs_spillover + self._on(step.minute)
        if step.needs_cover and (later := [one.minute for one in self._steps if _undoes(one, step)]):
            text += f" until {to_datetime(later[0]):%Y-%m-%d}"
        text += ", once quota and capacity allow" * lacks_capacity
        text += ", if its PTUs are not reserved" * (not self._pool.reservations_known)
        evidence = [*self._demand(step), *self._money(step), *limits]
        if needs_spillover:
            evidence.append("This size is under the peak, so it needs spillover to a standard deployment turned on.")
        if not before:
            evidence.append("Deploy the PTUs beside it and send its callers there. Keep it for spillover.")
        if not after and not workload.is_idle:
            evidence.append("Pay-as-you-go has no latency target. If that matters, set its `accepted_premium`.")
        if after < before:
            evidence.append("Released capacity may not come back: Azure holds none for you, reserved or not.")
        return Advice(
            action,
            f"{text}.",
            _claimed(step),
            step.minute,
            (*evidence, *workload.notes),
            deployment_id=state.id,
            units=after,
            merged_deployment_id=other.id if other else None,
            needs_spillover=needs_spillover,
            lacks_capacity=lacks_capacity,
        )

    def _demand(self, step: SizeStep) -> Iterator[str]:
        workload, shape = step.workload, step.workload.shape
        if workload.is_idle:
            yield "It has had no request in the last 7 days. If it is kept for failover, mark it `standby`."
            return
        weeks, fitted = len(workload.spilled), workload.fitted_weeks
        yield (
            f"Over {weeks} weeks, demand averaged {count(shape.mean_units)} PTUs, stayed within "
            f"{count(shape.percentile_units)} for {self._peak_percentile:g}% of the time and peaked at "
            f"{count(shape.peak_units)}."
        )
        yield f"The size is fitted on the first {_weeks(fitted)}; the saving is from the last {_weeks(weeks - fitted)}."
        if workload.is_peak_sized and workload.sizes[step.after]:
            reason = "It is latency-critical" if workload.state.policy.latency_critical else "Its model cannot spill"
            yield f"{reason}, so it is sized to hold {self._peak_percentile:g}% of minutes and not to the lowest cost."
        if premium := workload.state.policy.accepted_premium:
            yield f"This holds even with the {percent(premium, 0)} premium that its owner accepts."

    def _money(self, step: SizeStep) -> Iterator[str]:
        before, after = map(step.workload.judged_spill, (step.before, step.after))
        if max(before, after) >= 0.5:
            yield f"Its pay-as-you-go tokens go from {self._amount(before)} to {self._amount(after)} a month."
        if step.paid_units:
            change = "more" if step.paid_units > 0 else "fewer"
            units, cost = abs(step.paid_units), abs(step.paid_cost)
            yield f"{count(units)} {change} PTUs are paid for, at {self._amount(cost / units)} a month each."
            if (excess := cost - units * step.reserved_rate) >= self._pool.least_saving:
                yield f"Against reserving those instead, it saves {self._amount(step.saving - excess)} a month."
        sizes = step.workload.sizes
        if (free := sizes[step.after] - sizes[step.before] - step.paid_units) > 0:
            yield f"{count(free)} PTUs are reserved and unused, so they cost nothing more until their term ends."
        if step.ending:
            yield f"Until {step.ending.name} ends, its PTUs are paid for, and giving them up sooner saves nothing."
        if not self._pool.reservations_known:
            yield (
                "Reservations are not known, so PTUs are priced at the lowest rate and the saving is a lower bound. "
                "If these are reserved, it starts only when the reservation ends."
            )

    def _limits(self, facts: Deployment, units: int) -> tuple[list[str], bool]:
        """Whether Azure has room for this growth, after the growth advised before it."""
        where = (facts.account.subscription_id, facts.account.location, self._pool.deployment_type)
        what = (*where, facts.model, facts.model_version)
        quotas = {
            (one.subscription_id, one.location, one.deployment_type): one.limit_units - one.used_units
            for one in self._snapshot.quotas
        }
        capacities = {
            (one.subscription_id, one.location, one.deployment_type, one.model, one.model_version): one.available_units
            for one in self._snapshot.capacities
        }
        sentences, is_short = [], False
        for name, key, reported in (("quota", where, quotas.get(where)), ("capacity", what, capacities.get(what))):
            earlier = self._asked[key]
            self._asked[key] += units
            if reported is None:
                sentences.append(f"The {name} available in {facts.account.location} is not known: check it first.")
                continue
            left = max(0, reported - earlier)
            is_short |= left < units
            sentences.append(
                f"It needs {units:,} more PTUs, and the {name} left in {facts.account.location}"
                f"{' after other advice' * bool(earlier)} is {count(left)}{', which is too little' * (left < units)}."
            )
        return sentences, is_short

    def _reservation_advice(self, step: ReservationStep) -> Advice:
        facts, date = step.reservation, self._on(step.minute)
        name = facts.name if facts else ""
        terms = f"a {_TERMS[step.term]} reservation of {step.units:,} {self._goods}" if step.term else ""
        summary = {
            Action.BUY_RESERVATION: f"Buy {terms} {_scoped(step.scope)}{date}{f', as {name} ends' * bool(name)}.",
            Action.RENEW_RESERVATION: f"Renew {name}{date} as {terms}.",
            Action.SHRINK_RESERVATION: f"Shrink {name} to {step.units:,} PTUs when it renews{date}.",
            Action.LET_RESERVATION_LAPSE: f"Let {name} lapse{date}.",
            Action.RESCOPE_RESERVATION: f"Re-scope {name} to {_scope_name(step.scope)}{date}.",
        }[step.action]
        return Advice(
            step.action,
            summary,
            _claimed(step),
            step.minute,
            (*self._reasons(step), *self._terms(step)),
            reservation_id=facts.id if facts and step.action is not Action.BUY_RESERVATION else None,
            units=step.units,
            term=step.term,
            deployment_type=self._pool.deployment_type,
            location=self._pool.location,
            scope=step.scope,
        )

    def _reasons(self, step: ReservationStep) -> Iterator[str]:
        facts, hourly = step.reservation, self._amount(self._pool.rates[Term.HOURLY])
        if step.action is Action.RESCOPE_RESERVATION:
            yield f"{count(step.covered_units)} of its PTUs go unused, and would cover {self._goods} outside its scope."
            yield "A change of scope is free, and it goes on covering what it covers now."
            if facts and not facts.renews:
                yield f"The saving lasts until the reservation ends on {facts.ends_at:%Y-%m-%d}."
            return
        if facts is None:
            yield f"Without it, {step.units:,} PTUs are billed by the hour, at {hourly} a month each."
        elif facts.renews:
            yield f"If nothing is done, {facts.name} renews at {facts.units:,} PTUs, which cannot be changed mid-term."
        else:
            yield f"If nothing is done, {facts.name} lapses, and what it covers costs {hourly} a month for each PTU."
        if facts and step.action in _CUTS and (unused := self._snapshot.reservations[facts.id].unused_units):
            yield f"{count(unused)} of its PTUs are unused today. An exchange in Azure may recover some of that sooner."
        sized = [one for one in self._steps if isinstance(one, SizeStep) and one.minute == step.minute]
        if sized:
            labels = _labels([one.workload.state for one in sized])
            yield f"The quantity counts on the advice for {labels}, and what that saves is not counted again here."
        if step.unjudged_units:
            yield f"{step.unjudged_units:,} PTUs are kept as they are, for deployments that there is no advice on."
        if step.retiring_units:
            yield f"{step.retiring_units:,} PTUs run a model that retires within the year, so they go monthly."

    def _terms(self, step: ReservationStep) -> Iterator[str]:
        if step.is_year_unproven:
            yield (
                "The one-year term is the one that it is set to renew on, and the evidence does not yet support it. "
                f"It is checked against model retirements in its last {TERM_REVIEW_MINUTES // DAY} days."
            )
        elif step.term is Term.YEAR:
            yield "Each of the last four weeks supports a year, and the models outlive it."
        elif step.term is Term.MONTH:
            yield "Set it to renew. A year takes four weeks that agree, and models known to outlive it."
        if step.term:
            rate, source = self._amount(self._pool.rates[step.term]), self._pool.prices[step.term].source
            yield f"Each PTU costs {rate} a month on this term ({source})."
        if step.action is Action.BUY_RESERVATION:
            yield "Deploy before reserving, since a reservation holds no capacity. Then reserve at once."

    def _undecided_advice(self, step: Undecided) -> Advice:
        daily = step.units * self._pool.rates[Term.HOURLY] * DAY / MONTH
        month = step.units * self._pool.rates[Term.MONTH]
        summary = (
            f"Decide on {step.units:,} hourly {self._goods} for {_labels(step.states)}: "
            f"reserve them for a month if they will stay {math.ceil(month / daily)} days or more."
        )
        evidence = (
            f"They cost {self._amount(daily)} a day, and a one-month reservation costs {self._amount(month)}.",
            "No size is advised and no saving is claimed: that takes two weeks of steady, known and priced traffic.",
            "If they were deployed on earlier advice, buy what it gave. If they are not needed, delete them.",
        )
        return Advice(Action.DECIDE, summary, None, step.minute, evidence)

    def _offset_advice(self, step: Offset) -> Advice:
        change, name = "more" if step.saving > 0 else "less", step.reservation.name
        return Advice(
            Action.OFFSET,
            f"Expect earlier advice for {self._goods} to save {change} once {name} ends{self._on(step.minute)}.",
            step.saving,
            step.minute,
            ("There is nothing to do. Earlier savings rest on which PTUs are paid for anyway, which changes then.",),
            reservation_id=step.reservation.id,
        )

    def _on(self, minute: int) -> str:
        return f" on {to_datetime(minute):%Y-%m-%d}" if minute > self._snapshot.minute else ""

    def _amount(self, amount: float) -> str:
        return money(amount, self._snapshot.currency, 0)


def _claimed(step: Step) -> float | None:
    return step.saving if abs(step.saving) >= _NOTHING else None


def _undoes(step: Step, growth: SizeStep) -> bool:
    return isinstance(step, SizeStep) and step.workload is growth.workload and step.minute > growth.minute


def _labels(states: Sequence[DeploymentState]) -> str:
    return ", ".join(state.label for state in states[:3]) + " and others" * (len(states) > 3)


def _weeks(weeks: int) -> str:
    return "week" if weeks == 1 else f"{weeks} weeks"


def _scope_name(scope: Scope) -> str:
    if scope.kind is ScopeKind.SHARED:
        return "shared"
    return f"{scope.kind.replace('_', ' ')} {scope.name or ', '.join(scope.subscription_ids or ())}"


def _scoped(scope: Scope) -> str:
    return "with shared scope" if scope.kind is ScopeKind.SHARED else f"for {_scope_name(scope)}"
