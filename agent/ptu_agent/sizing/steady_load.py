"""The PTUs that a steady rate of like requests needs, and what they cost against pay-as-you-go."""

from datetime import date

from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.sizing.formula import break_even, normalized_tokens, payg_value, sizable_model
from ptu_agent.sizing.problems import CannotSizeError, Obstacle
from ptu_domain.market import Market
from ptu_domain.models import Model, SizeRule
from ptu_domain.offers import DeploymentType, Product, Term
from ptu_domain.periods import MONTH, to_datetime
from ptu_domain.prices import PtuPrice, TokenPrice
from ptu_domain.tokens import ByCategory
from ptu_domain.unknowns import difference

_BETTER_CACHE_RATES = (0.25, 0.5, 0.75, 0.9)


class SteadyLoad(Struct, frozen=True):
    requests_per_minute: float
    input_tokens: float  # in each request, cached and written ones included
    output_tokens: float
    cache_rate: float = 0
    cache_write_rate: float = 0
    image_input_tokens: float = 0

    def tokens_per_minute(self) -> ByCategory[float]:
        sent = self.requests_per_minute * self.input_tokens
        read, written = sent * self.cache_rate, sent * self.cache_write_rate
        return ByCategory(max(0, sent - read - written), read, written, self.requests_per_minute * self.output_tokens)


class WeightedTokens(Struct, frozen=True):
    """One line of the working."""

    category: str
    tokens_per_minute: float
    weight: float
    normalized_tpm: float


class TermCost(Struct, frozen=True):
    term: Term
    price: PtuPrice | None
    cost_30d: float | None
    over_payg_30d: float | None
    break_even_ratio: float | None


class CacheGain(Struct, frozen=True):
    cache_rate: float
    units: int
    saving_30d: dict[Term, float | None]
    payg_saving_30d: float | None


class Estimate(Struct, frozen=True):
    model: str
    deployment_type: DeploymentType
    location: str
    workload: SteadyLoad
    working: list[WeightedTokens]
    normalized_tpm: float
    input_tpm_per_ptu: float
    raw_units: float
    minimum_units: int
    step_units: int
    units: int
    utilization_ratio: float
    currency: str
    token_price: TokenPrice | None
    payg_cost_30d: float | None
    terms: list[TermCost]
    retires_on: date | None
    retired: bool
    better_caching: list[CacheGain] = []


class _Rating(Struct, frozen=True):
    """A model as one workload meets it. Image input is stated in the text tokens that weigh and cost as much."""

    model: Model
    input_tpm_per_ptu: float
    weights: ByCategory[float]
    image_input_weight: float
    rule: SizeRule
    price: TokenPrice | None


def estimate(
    market: Market,
    product: Product,
    workload: SteadyLoad,
    at_minute: int,
) -> Estimate:
    rating = _rating(market, product, workload, at_minute)
    ptu_prices = {term: market.unit_price(product, term, at_minute) for term in market.offer(product).terms}

    def sized(load: SteadyLoad) -> Estimate:
        tokens, working = _working(load, rating)
        normalized = normalized_tokens(tokens, rating.weights)
        raw_units = normalized / rating.input_tpm_per_ptu
        units = rating.rule.fit(raw_units)
        payg = payg_value(tokens, rating.price) * MONTH if rating.price else None
        retires = rating.model.retires_on("")
        return Estimate(
            model=rating.model.name,
            deployment_type=product.deployment_type,
            location=product.location,
            workload=load,
            working=working,
            normalized_tpm=normalized,
            input_tpm_per_ptu=rating.input_tpm_per_ptu,
            raw_units=raw_units,
            minimum_units=rating.rule.minimum,
            step_units=rating.rule.step,
            units=units,
            utilization_ratio=raw_units / units,
            currency=market.currency,
            token_price=rating.price,
            payg_cost_30d=payg,
            terms=[_term_cost(term, price, units, tokens, payg, rating) for term, price in ptu_prices.items()],
            retires_on=retires,
            retired=retires is not None and retires <= to_datetime(at_minute).date(),
        )

    today = sized(workload)
    cacheable = workload.input_tokens > 0 and not rating.image_input_weight
    rates = [rate for rate in _BETTER_CACHE_RATES if workload.cache_rate < rate <= 1 - workload.cache_write_rate]
    gains = [_gain(today, sized(replace(workload, cache_rate=rate))) for rate in rates if cacheable]
    return replace(today, better_caching=gains)


def _rating(market: Market, product: Product, load: SteadyLoad, at_minute: int) -> _Rating:
    model, rule = sizable_model(market, product)
    assert model.input_tpm_per_ptu is not None
    if model.image_weights:
        if load.cache_rate or load.cache_write_rate:
            raise CannotSizeError(Obstacle.NO_CACHE_WEIGHT, model=model.name)
        weights = ByCategory(1.0, 0.0, 0.0, model.image_weights.image_output)
        price = market.image_token_price(product, at_minute)
        return _Rating(model, model.input_tpm_per_ptu, weights, model.image_weights.image_input, rule, price)
    if load.image_input_tokens:
        raise CannotSizeError(Obstacle.NO_IMAGE_WEIGHT, model=model.name)
    assert model.weights is not None
    return _Rating(model, model.input_tpm_per_ptu, model.weights, 0, rule, market.token_price(product, at_minute))


def _working(workload: SteadyLoad, rating: _Rating) -> tuple[ByCategory[float], list[WeightedTokens]]:
    tokens = workload.tokens_per_minute()
    images = workload.requests_per_minute * workload.image_input_tokens
    lines = list(zip(ByCategory._fields, tokens, rating.weights, strict=True))
    lines.insert(1, ("image_input", images, rating.image_input_weight))
    working = [WeightedTokens(category, count, weight, count * weight) for category, count, weight in lines if count]
    return tokens._replace(plain_input=tokens.plain_input + images * rating.image_input_weight), working


def _term_cost(
    term: Term, price: PtuPrice | None, units: int, tokens: ByCategory[float], payg: float | None, rating: _Rating
) -> TermCost:
    if price is None:
        return TermCost(term, None, None, None, None)
    per_minute = price.amount / term.minutes
    cost = units * per_minute * MONTH
    ratio = None
    if rating.price:
        ratio = break_even(tokens, rating.weights, rating.input_tpm_per_ptu, rating.price, per_minute)
    return TermCost(term, price, cost, difference(cost, payg), ratio)


def _gain(today: Estimate, better: Estimate) -> CacheGain:
    savings = {
        old.term: difference(old.cost_30d, new.cost_30d) for old, new in zip(today.terms, better.terms, strict=True)
    }
    return CacheGain(
        better.workload.cache_rate, better.units, savings, difference(today.payg_cost_30d, better.payg_cost_30d)
    )
