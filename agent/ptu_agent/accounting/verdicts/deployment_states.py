"""What there is to say of each deployment at one minute, apart from its windows' figures."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import asdict, replace

from ptu_agent.accounting.billing.current import DeploymentBilling
from ptu_agent.accounting.figures import Figures, WindowFigures
from ptu_agent.accounting.snapshot import AccountState, DeploymentState, ModelChange, PriceChange
from ptu_agent.sizing.formula import payg_value
from ptu_domain.deployment_history import DeploymentHistory, Span
from ptu_domain.market import Market
from ptu_domain.models import Model
from ptu_domain.periods import DAY, MONTH, WEEK, to_minute
from ptu_domain.policy import EstatePolicy
from ptu_domain.prices import first_minute
from ptu_domain.resources import Account, Deployment, LoggedUsage, Retirement
from ptu_domain.tokens import ByCategory

_RECENT_MINUTES = MONTH  # for which a change of model or price is still news
_DISAGREEMENT = 0.1  # in utilization, and
_DISAGREEMENT_SHARE = 0.2  # as a share of the higher reading


class DeploymentStates:
    def __init__(
        self,
        policy: EstatePolicy,
        market: Market,
        retirements: Iterable[Retirement],
        usage: Iterable[LoggedUsage],
        minute: int,
    ) -> None:
        self._policy = policy
        self._market = market
        self._minute = minute
        self._retirements = {(r.location, r.model, r.model_version, r.sku.lower()): r.retires_at for r in retirements}
        self._usage = {(one.account_key, one.deployment): one for one in usage}

    def state(self, record: DeploymentHistory, spans: Sequence[Span], billing: DeploymentBilling) -> DeploymentState:
        """`spans` are those of the record that had begun by this minute."""
        facts, progress, minute = spans[-1].facts, record.progress, self._minute
        deleted = spans[-1].period.end <= minute
        fresh_from = self._policy.fresh_from(minute)
        product, model = facts.product, self._market.model(facts.account.provider, facts.model)
        return DeploymentState(
            id=record.id,
            facts=facts,
            policy=self._policy.for_deployment(facts),
            owner=facts.tags.get(self._policy.owner_tag),
            deleted=deleted,
            billed=spans[-1].billed,
            listing_is_stale=not deleted and progress.listed_minute < fresh_from,
            metrics_are_stale=not deleted and (progress.polled_minute or spans[-1].period.start) < fresh_from,
            newest_minute=progress.newest_minute,
            provisioned_since_minute=_provisioned_since(spans),
            model=model,
            offer=self._market.offer(product) if product else None,
            token_price=self._market.token_price(product, minute),
            ptu_prices=self._market.unit_prices(product, minute) if product and facts.provisioned else {},
            retires_minute=self._retires_minute(facts, model),
            model_change=_model_change(spans, minute),
            price_change=None,
            utilization_disagrees=False,
            logged_usage=self._usage.get((facts.account.key, facts.name)) if self._usage else None,
            **asdict(billing),
        )

    def judged(self, state: DeploymentState, windows: Iterable[WindowFigures]) -> DeploymentState:
        """With what takes the windows' figures to tell."""
        if not state.facts.provisioned:
            return state
        lasting = [
            figures
            for window in sorted(windows, key=lambda window: (window.period.minutes, window.period.end))
            if DAY <= window.period.minutes <= WEEK + DAY and (figures := window.deployments.get(state.id))
        ]
        if not lasting:
            return state
        disagrees = all(map(_disagrees, lasting)) and lasting[-1].existing_minutes * lasting[-1].coverage_ratio >= DAY
        return replace(state, utilization_disagrees=disagrees, price_change=self._price_change(state, lasting[-1]))

    def _retires_minute(self, facts: Deployment, model: Model | None) -> int | None:
        if moment := self._retirements.get(
            (facts.account.location, facts.model, facts.model_version, facts.sku.lower())
        ):
            return to_minute(moment)
        return first_minute(model.retires_on(facts.model_version)) or None if model else None

    def _price_change(self, state: DeploymentState, figures: Figures) -> PriceChange | None:
        traffic, cost = figures.traffic, figures.economics and figures.economics.cost
        if not (traffic and state.token_price and cost):
            return None
        plain = traffic.input_tokens - traffic.cached_tokens - traffic.cache_write_tokens
        tokens = ByCategory(plain, traffic.cached_tokens, traffic.cache_write_tokens, traffic.output_tokens)
        for minute in reversed(self._market.change_minutes):
            if minute < self._minute - _RECENT_MINUTES:
                break
            old = self._market.token_price(state.facts.product, minute - 1) if minute <= self._minute else None
            if old and old.per_million != state.token_price.per_million and (before := payg_value(tokens, old)):
                after = payg_value(tokens, state.token_price)
                return PriceChange(minute, after / before, (before < cost) != (after < cost))
        return None


def account_states(states: Mapping[int, DeploymentState]) -> tuple[AccountState, ...]:
    members: dict[Account, list[DeploymentState]] = {}
    for state in states.values():
        if not state.deleted:
            members.setdefault(state.facts.account, []).append(state)
    return tuple(
        AccountState(
            account,
            max((state.newest_minute for state in held if state.newest_minute), default=None),
            any(state.is_stale for state in held),
        )
        for account, held in sorted(members.items())
    )


def _provisioned_since(spans: Sequence[Span]) -> int | None:
    since = None
    for span in reversed(spans):
        if not (span.billed and span.facts.provisioned) or since not in (None, span.period.end):
            break
        since = span.period.start
    return since


def _model_change(spans: Sequence[Span], minute: int) -> ModelChange | None:
    for after, before in pairwise(reversed(spans)):
        if after.period.start < minute - _RECENT_MINUTES:
            break
        if (before.facts.model, before.facts.model_version) != (after.facts.model, after.facts.model_version):
            return ModelChange(after.period.start, before.facts.model)
    return None


def _disagrees(figures: Figures) -> bool:
    economics = figures.economics
    if not economics or economics.reported_utilization_ratio is None or economics.modelled_utilization_ratio is None:
        return False
    low, high = sorted((economics.reported_utilization_ratio, economics.modelled_utilization_ratio))
    return high - low > max(_DISAGREEMENT, _DISAGREEMENT_SHARE * high)
