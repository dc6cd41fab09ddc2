"""The assumptions about Azure's token and request counters."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import isnan

import numpy as np

from ptu_agent.accounting.usage.token_categories import implied_cache_share
from ptu_agent.providers.azure.check.claims import Claim, Evidence
from ptu_agent.providers.azure.check.names import RealNames, counted
from ptu_agent.providers.azure.check.observations import Observations, SampledAccount, SampledDeployment, answered
from ptu_collectors.azure.metrics.names import SPILLED_FLAGS
from ptu_domain.findings import Assumption
from ptu_domain.hourly_sums import Sum, hourly_sums
from ptu_domain.minutes import Column
from ptu_domain.resources import LoggedUsage

_LOG_TOLERANCE = 0.05  # of input tokens: a log further off than this has missed requests
_SHARE_TOLERANCE = 0.02
_TELLING_SHARE = 0.05
_TELLING_REQUESTS = 10
_FULL_PERCENT = 90
_UNSPILLED_FLAGS = ("false", "0", "", "__empty")
_STEADY_SHARE = 0.99

CACHED = Claim(
    "cached_tokens",
    "Prompt + generated - active tokens is the usage log's cached count",
    "It takes `azure.workspace_id`, and a provisioned OpenAI deployment with cache hits in that log.",
    "Cached tokens on PTUs are valued at the cached price.",
    "The cache share on PTUs is off, and with it the pay-as-you-go value, the break-even and the sizing.",
)
SPILLS = Claim(
    "spills_leave_no_429",
    "A spilled request leaves no 429 on the provisioned deployment",
    "No sampled deployment was full while its spillover target took spilled requests.",
    "A 429 on a provisioned deployment is a caller who was turned away.",
    "The 429 counts of a deployment with spillover include requests that were served.",
)
FLAG = Claim(
    "spillover_flag",
    "IsSpillover is spelled true or 1",
    "No sampled request was marked as spilled.",
    "Spilled requests are recognised.",
    "Spilled requests pass for direct traffic, so spillover spend and the demand on PTUs are too low.",
)
DELAY = Claim(
    "ingestion_delay",
    "Minutes arrive within `polling.settle`",
    "No sampled account has traffic just now, or is always busy, so silence cannot be told from delay.",
    "The newest minutes in the figures have arrived.",
    "The newest minutes read low until they are read again. If a second run agrees, raise `polling.settle`.",
)


def counter_assumptions(seen: Observations, settle_minutes: int, names: RealNames) -> list[Assumption]:
    samples, usage = list(answered(seen.samples).values()), answered(seen.usage)
    return [
        CACHED.judged(found for each in samples for found in _cached(each, usage.get(each.period, []), names)),
        SPILLS.judged(found for each in samples for found in _spills(each, names)),
        FLAG.judged(_flags(samples, names)),
        DELAY.judged(found for each in samples for found in _delay(each, settle_minutes, names)),
    ]


def _cached(sample: SampledAccount, usage: Sequence[LoggedUsage], names: RealNames) -> Iterator[Evidence]:
    logged = {each.deployment: each for each in usage if each.account_key == sample.account.key}
    for each in sample.deployments:
        log, name = logged.get(each.facts.name), names.deployment(each.facts)
        totals = hourly_sums(each.block[:, None]).sum(axis=2)
        inputs, derived = totals[Sum.INPUT_TOKENS].item(), implied_cache_share(totals).item()
        if not (each.facts.provisioned and inputs and log and log.cached_tokens is not None):
            continue
        if isnan(derived):
            yield None, f"{name}: Azure gives no active tokens, or too few, so its cache share is assumed"
        elif abs(log.input_tokens / inputs - 1) > _LOG_TOLERANCE:
            yield None, f"{name}: the log has {log.input_tokens / inputs:.0%} of the input that the metrics have"
        else:
            true = log.cached_tokens / log.input_tokens
            # With next to nothing cached, any formula that gives nothing would seem right.
            verdict = abs(derived - true) <= _SHARE_TOLERANCE if max(abs(derived), true) >= _TELLING_SHARE else None
            yield verdict, f"{name}: {derived:.1%} of input cached by the metrics, {true:.1%} by the log"


def _spills(sample: SampledAccount, names: RealNames) -> Iterator[Evidence]:
    sources: dict[str | None, list[SampledDeployment]] = defaultdict(list)
    for each in sample.deployments:
        sources[each.facts.spillover_target].append(each)
    for target in sample.deployments:
        if not (blocks := [each.block for each in sources[target.facts.name]]):
            continue
        # A header can send any deployment's requests to this target, so only minutes with a full source count.
        full = np.any([block[Column.PEAK_UTILIZATION_PERCENT] >= _FULL_PERCENT for block in blocks], axis=0)
        refused = np.sum([block[Column.THROTTLED_REQUESTS] for block in blocks], axis=0)
        spilled = target.block[Column.SPILLED_IN_REQUESTS]
        minutes = full & (spilled > 0) & ~np.isnan(refused)
        if spilled[minutes].sum() >= _TELLING_REQUESTS:
            share = refused[minutes].sum() / spilled[minutes].sum()
            counts = (
                f"took {spilled[minutes].sum():,.0f} spills beside {refused[minutes].sum():,.0f} 429s at the source"
            )
            yield True if share < 0.1 else False if share > 0.9 else None, f"{names.deployment(target.facts)} {counts}"


def _flags(samples: Sequence[SampledAccount], names: RealNames) -> Iterator[Evidence]:
    requests: Counter[str] = Counter()
    for sample in samples:
        requests += Counter({flag: round(number) for flag, number in sample.spillover_flags.items()})
    for flag, number in requests.items():
        verdict = None if flag.lower() in _UNSPILLED_FLAGS else flag.lower() in SPILLED_FLAGS
        yield verdict, f'"{names.word(flag)}" on {counted(number, "request")}'


def _delay(sample: SampledAccount, settle_minutes: int, names: RealNames) -> Iterator[Evidence]:
    busy = np.flatnonzero(sample.recent_tokens > 0)
    if not busy.size:
        return
    # The newest minute with tokens may itself be incomplete, so it has to lie among those that the agent leaves.
    age_minutes = len(sample.recent_tokens) - int(busy[-1])
    text = f"{names.account(sample.account)}: the newest minute with tokens began {age_minutes} min ago"
    text += f", against {settle_minutes} allowed"
    if age_minutes <= settle_minutes:
        yield True, text
    elif np.any([each.block[Column.INPUT_TOKENS] > 0 for each in sample.deployments], axis=0).mean() >= _STEADY_SHARE:
        yield False, f"{text}, though it is otherwise busy in every minute"
