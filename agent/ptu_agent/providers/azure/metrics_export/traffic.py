"""Turns the output of `az monitor metrics list -o json` into traffic, by choosing its deployments and metrics."""

import numpy as np

from ptu_agent.accounting.usage.token_categories import implied_cache_share
from ptu_agent.errors import UserError
from ptu_agent.files.traffic.options import ReadOptions, Role
from ptu_agent.files.traffic.series import Counts, ReadingNotes, by_category, cache_exceeds_input, choose_deployments
from ptu_agent.providers.azure.metrics_export.reply import HOW_TO_EXPORT, Reply
from ptu_domain.arrays import Floats
from ptu_domain.hourly_sums import Sum
from ptu_domain.periods import HOUR
from ptu_domain.traffic import RecordedTraffic

# Azure counts the same traffic in both of these families of metrics.
_FAMILIES = (("InputTokens", "OutputTokens"), ("ProcessedPromptTokens", "GeneratedTokens"))
_CACHE_READ = "cachereadinputtokens"
_CACHE_WRITES = ("ephemeral5minputtokens", "ephemeral1hinputtokens")
_ACTIVE = "activetokens"


def read_azure_json(text: str, options: ReadOptions, notes: ReadingNotes) -> RecordedTraffic:
    reply = Reply(text, wants_all="all" in map(str.lower, options.deployments))
    present = {name for metric in reply.metrics.values() for name in metric.deployments}
    chosen = choose_deployments(present - {""} or {""}, options.deployments, notes)
    if not any(chosen):
        notes.warnings.append("The metrics are not split by deployment, so they may add up several models.")

    counts = _read_tokens(reply, chosen, notes)
    counts |= _read_cache(reply, chosen, counts, notes)
    if cache_exceeds_input(counts).any():
        raise UserError("The cache metrics exceed the input tokens. Export without them, and give --cache-rate.")
    return RecordedTraffic(
        start_minute=reply.start_minute,
        dated=True,
        interval_minutes=reply.interval_minutes,
        tokens=by_category(counts),
        cache_known=Role.CACHED in counts,
    )


def _read_tokens(reply: Reply, chosen: set[str], notes: ReadingNotes) -> Counts:
    """Return the input and output tokens. Each deployment's come only from the first family that has its traffic."""
    unread, problems, parts = set(chosen), [], []
    for names in _FAMILIES:
        inputs, outputs = (reply.metrics.get(name.lower()) for name in names)
        if not (unread and inputs and outputs):
            continue
        try:
            input_totals = reply.totals(inputs, unread)
            if busy := unread & inputs.busy_deployments:
                parts.append((input_totals, reply.totals(outputs, busy)))
                notes.understood.append(f"Azure metrics {' and '.join(names)}. An interval without a value is idle.")
                unread -= busy
        except UserError as problem:
            problems.append(problem)
    if unread and problems:
        raise problems[0]
    if not parts:
        pairs = ", or ".join(" and ".join(names) for names in _FAMILIES)
        raise UserError(f"There are no tokens under {pairs}. {HOW_TO_EXPORT}")
    if unread:
        notes.warnings.append(f"No tokens were found for {', '.join(map(repr, sorted(unread)[:30]))}.")
    return dict(zip((Role.INPUT, Role.OUTPUT), np.sum(parts, axis=0), strict=True))


def _read_cache(reply: Reply, chosen: set[str], counts: Counts, notes: ReadingNotes) -> Counts:
    """Return the cache reads and writes that the export shows.

    Only some deployments report these metrics, so cache reads are taken only from a metric that every chosen deployment
    reports.
    """
    metrics = {name: reply.metrics[name] for name in (_CACHE_READ, *_CACHE_WRITES, _ACTIVE) if name in reply.metrics}
    totals = {name: reply.totals(metric, chosen) for name, metric in metrics.items()}
    reported_by_all = {name for name, metric in metrics.items() if chosen <= metric.busy_deployments}
    # This needs a split by deployment. Standard deployments report no active tokens, so in an account's total all
    # their tokens would look cached.
    has_active = _ACTIVE in reported_by_all and any(chosen)
    implied = _cached_from_active(counts, totals[_ACTIVE], reply.interval_minutes) if has_active else None
    cache = {}
    if writes := [totals[name] for name in _CACHE_WRITES if name in totals]:
        cache[Role.CACHE_WRITE] = np.sum(writes, axis=0)
    if _CACHE_READ in reported_by_all:
        notes.understood.append("Cached tokens are cacheReadInputTokens.")
        cache[Role.CACHED] = totals[_CACHE_READ]
    elif implied is not None:
        notes.understood.append("Cached tokens are input and output less ActiveTokens, hour by hour.")
        cache[Role.CACHED] = implied
    elif unusable := [
        metric.name.value for name, metric in reply.metrics.items() if "cache" in name or name == _ACTIVE
    ]:
        notes.warnings.append(f"No count of cached tokens can be had from {', '.join(map(repr, unusable))}.")
    return cache


def _cached_from_active(counts: Counts, active: Floats, interval_minutes: int) -> Floats | None:
    """Return the cached tokens in each interval, from the active (uncached) tokens. None if no hour has enough.

    Azure may count one request's metrics in different minutes, so the cache share is worked out by the hour.
    """
    inputs, outputs = counts[Role.INPUT], counts[Role.OUTPUT]
    hours = np.arange(len(active)) * interval_minutes // HOUR
    series = {
        Sum.INPUT_TOKENS: inputs,
        Sum.OUTPUT_TOKENS: outputs,
        Sum.UNCACHED_TOKENS: active,
        Sum.TOKEN_MINUTES: inputs + outputs > 0,
        Sum.UNCACHED_COUNT_MINUTES: active > 0,
    }
    sums = {name: np.bincount(hours, values).astype(np.float64) for name, values in series.items()}
    share = implied_cache_share(sums)
    return None if np.isnan(share).all() else inputs * np.where(sums[Sum.INPUT_TOKENS] > 0, share, 0)[hours]
