"""The assumptions about Azure's utilization metrics."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ptu_agent.accounting.usage.token_categories import by_token_category, cache_shares
from ptu_agent.providers.azure.check.claims import Claim, Evidence
from ptu_agent.providers.azure.check.names import RealNames, counted
from ptu_agent.providers.azure.check.observations import SampledAccount, SampledDeployment
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_agent.sizing.formula import normalized_tokens
from ptu_collectors.azure.metrics.names import UTILIZATION, Family
from ptu_domain.findings import Assumption
from ptu_domain.hourly_sums import Sum, hourly_sums
from ptu_domain.minutes import Column
from ptu_domain.periods import HOUR, to_minute

_TELLING_MINUTES = 10  # fewer prove nothing
_QUIET_MINUTES = 5  # on either side of an idle minute: a call is charged when it starts, and counted when it ends
_STRAY_SHARE = 0.02
_METRIC_TOLERANCE = 0.02
_MODEL_TOLERANCE = 0.1

IDLE = Claim(
    "idle_minutes",
    "In a minute with no traffic, utilization is zero or absent",
    "No sampled deployment had enough idle minutes, with a utilization metric that is seen to work.",
    "Both count as 0%. Where they are absent, the portal's Average reads higher than the agent.",
    "Idle time counts as use, so utilization and break-even are too high. Cost and value are right.",
)
PEAK = Claim(
    "over_100_percent",
    "Utilization is not capped at 100%",
    "No sampled deployment passed 100%, or stayed at it.",
    "Values over 100% are kept, and show how far a deployment is overloaded.",
    "Peaks understate overload. Go by throttled and spilled requests.",
)
REPORTED = Claim(
    "utilization_reported",
    "A provisioned deployment with traffic fills a utilization metric",
    "No sampled provisioned deployment had traffic.",
    "Utilization is Azure's own reading.",
    "Utilization is worked out from tokens there, and is unknown for a model that the catalogue lacks.",
)
AGREE = Claim(
    "utilization_metrics_agree",
    "Utilization V2 and ProvisionedUtilization agree",
    "No sampled deployment filled both.",
    "It does not matter which of the two the agent takes.",
    "Utilization and break-even depend on which is taken. Cost and value do not.",
)
MODELLED = Claim(
    "utilization_follows_tokens",
    "Azure's utilization is within 10% of tokens over rated throughput",
    "No sampled deployment had a busy hour at its present size, with a known model and a known cache share.",
    "The catalogue's throughput fits your calls, and so does sizing from tokens.",
    "Sizes worked out from tokens are off by as much. Correct the model's throughput under `models`.",
)


def utilization_assumptions(
    samples: Sequence[SampledAccount], catalogue: Catalogue, names: RealNames
) -> list[Assumption]:
    provisioned = [each for sample in samples for each in sample.deployments if each.facts.provisioned]
    return [
        IDLE.judged(found for each in provisioned for found in _idle(each, names)),
        PEAK.judged(found for each in provisioned for found in _peak(each, names)),
        REPORTED.judged(_reported(provisioned, names)),
        AGREE.judged(found for each in provisioned for found in _agreement(each, names)),
        MODELLED.judged(found for sample in samples for found in _modelled(sample, catalogue, names)),
    ]


def _idle(sampled: SampledDeployment, names: RealNames) -> Iterator[Evidence]:
    block = sampled.block
    stirring = (block[Column.INPUT_TOKENS] + block[Column.OUTPUT_TOKENS] != 0) | (block[Column.REQUESTS] > 0)
    padded = np.pad(stirring, _QUIET_MINUTES, constant_values=True)
    idle = ~np.lib.stride_tricks.sliding_window_view(padded, 2 * _QUIET_MINUTES + 1).any(axis=1)
    percent = block[Column.UTILIZATION_PERCENT]
    # A metric that never shows use may simply not be filled, and its zeros or gaps then say nothing.
    if idle.sum() >= _TELLING_MINUTES and (percent > 0).any():
        zero, absent, above = (int(each[idle].sum()) for each in (percent == 0, np.isnan(percent), percent > 0))
        text = f"idle minutes are {zero:,} zero, {absent:,} absent, {above:,} above zero"
        yield bool(above <= _STRAY_SHARE * idle.sum()), f"{names.deployment(sampled.facts)}: {text}"


def _peak(sampled: SampledDeployment, names: RealNames) -> Iterator[Evidence]:
    peaks = np.nan_to_num(sampled.block[Column.PEAK_UTILIZATION_PERCENT])
    if highest := float(peaks.max()):
        text, at_100 = f"{names.deployment(sampled.facts)}: highest {highest:.1f}%", np.isclose(peaks, 100)
        if ((peaks > 100) & ~at_100).any():
            yield True, text
        elif at_100.sum() >= _TELLING_MINUTES:
            yield False, f"{text}, in {at_100.sum():,} minutes"
        else:
            yield None, text


def _reported(provisioned: Sequence[SampledDeployment], names: RealNames) -> Iterator[Evidence]:
    groups = Counter(
        (each.facts.account.kind, names.publisher(each.facts.publisher), _filled(each))
        for each in provisioned
        if (each.block[Column.INPUT_TOKENS] > 0).sum() >= _TELLING_MINUTES
    )
    for (kind, publisher, filled), number in groups.items():
        metrics = " and ".join(filled) or "neither metric"
        yield bool(filled), f"{kind} account, {publisher} model, {counted(number, 'deployment')}: {metrics}"


def _filled(sampled: SampledDeployment) -> tuple[str, ...]:
    return tuple(sorted(metric for metric, values in sampled.utilization.items() if (values > 0).any()))


def _agreement(sampled: SampledDeployment, names: RealNames) -> Iterator[Evidence]:
    if len(_filled(sampled)) < len(UTILIZATION):
        return
    v2, other = (np.nan_to_num(sampled.utilization[UTILIZATION[each]]) for each in (Family.OPENAI, Family.MODELS))
    if (busy := v2 + other > 0).sum() >= _TELLING_MINUTES:
        gap = float(np.abs(v2 - other).sum() / np.maximum(v2, other).sum())
        means = f"{v2[busy].mean():.1f}% and {other[busy].mean():.1f}% when busy"
        yield gap <= _METRIC_TOLERANCE, f"{names.deployment(sampled.facts)}: {means}, {gap:.1%} apart by the minute"


def _modelled(sample: SampledAccount, catalogue: Catalogue, names: RealNames) -> Iterator[Evidence]:
    for each in sample.deployments:
        facts, model = each.facts, catalogue.find(each.facts.model)
        if not (facts.units and facts.modified_at and model and model.weights and model.input_tpm_per_ptu):
            continue
        sums = hourly_sums(each.block[:, None])[:, 0]
        shares = cache_shares(sums, 0.0)
        tokens = by_token_category(sums[Sum.INPUT_TOKENS], sums[Sum.OUTPUT_TOKENS], shares)
        # Azure keeps no history of sizes, so only the hours since the last change are known to be of this one.
        usable = np.arange(*sample.period, HOUR) >= to_minute(facts.modified_at)
        usable &= ~shares.assumed & (sums[Sum.UNMETERED_MINUTES] <= _STRAY_SHARE * sums[Sum.TOKEN_MINUTES])
        if sums[Sum.TOKEN_MINUTES, usable].sum() >= _TELLING_MINUTES:
            minutes = sums[Sum.KNOWN_MINUTES, usable].sum()
            azure = sums[Sum.UTILIZATION_PERCENT, usable].sum() / 100 / minutes
            rated_tokens = facts.units * model.input_tpm_per_ptu * minutes
            ours = normalized_tokens(tokens, model.weights)[usable].sum() / rated_tokens
            text = f"{names.deployment(facts)} ({names.model(facts.model)}): Azure {azure:.1%}, tokens {ours:.1%}"
            yield bool(abs(azure - ours) <= _MODEL_TOLERANCE * ours), text
