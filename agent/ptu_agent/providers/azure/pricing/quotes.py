"""Names the subjects of quotes from the Retail Prices API, and keeps the history of those quotes."""

from collections.abc import Sequence

from msgspec.structs import replace

from ptu_domain.offers import DeploymentType, Term
from ptu_domain.prices import Quote, Tier


def token_subject(model: str, version: str, deployment_type: DeploymentType, tier: Tier) -> str:
    """Return the `Quote.subject` of a token price. `version` is empty unless the model's price depends on it."""
    return "/".join(filter(None, ("tokens", model.lower(), version, deployment_type, tier)))


def ptu_subject(deployment_type: DeploymentType, term: Term) -> str:
    return f"ptu/{deployment_type}/{term}"


def merge_quotes(stored: Sequence[Quote], fresh: Sequence[Quote], now_minute: int) -> list[Quote]:
    """Return the stored quotes plus the fresh ones that change a price, sorted by key and then by time."""
    history = sorted(stored, key=_order)
    latest = {quote.key: quote for quote in history}
    for quote in sorted(fresh, key=_order):
        last = latest.get(quote.key)
        if last and last.amounts == quote.amounts:
            continue
        start = quote.effective_minute
        if last and start <= last.effective_minute:
            # Azure can change a price without changing its date. Start the new price now, so that past hours keep the
            # price that they had.
            start = max(now_minute, last.effective_minute + 1)
        latest[quote.key] = replace(quote, effective_minute=start)
        history.append(latest[quote.key])
    return sorted(history, key=_order)


def _order(quote: Quote) -> tuple[str, int]:
    return quote.key, quote.effective_minute
