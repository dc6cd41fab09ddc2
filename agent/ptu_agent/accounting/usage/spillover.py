"""Works out which provisioned deployment a spilled request came from. The metrics say only where it landed."""

from collections import defaultdict
from collections.abc import Sequence

from ptu_domain.arrays import Floats, ratio_or_zero
from ptu_domain.resources import Account, Deployment

_TIE_BREAK = 1e-9  # too small to matter once any source has been full


def spill_sources(deployments: Sequence[Deployment]) -> dict[int, list[int]]:
    """For the position of each standard deployment, those of the provisioned ones that may spill into it.

    A request header can turn spillover on too. So a target that none names is put down to the deployments of its own
    model that name no target.
    """
    named: dict[tuple[Account, str], list[int]] = defaultdict(list)
    unnamed: dict[tuple[Account, str], list[int]] = defaultdict(list)
    for position, facts in enumerate(deployments):
        if facts.provisioned and facts.spillover_target:
            named[facts.account, facts.spillover_target].append(position)
        elif facts.provisioned:
            unnamed[facts.account, facts.model].append(position)
    return {
        position: sources
        for position, facts in enumerate(deployments)
        if not facts.provisioned
        and (sources := named.get((facts.account, facts.name)) or unnamed.get((facts.account, facts.model)))
    }


def spill_shares(saturated_minutes: Floats, existing_minutes: Floats) -> Floats:
    """Return each source's share of what spilled into one target. Both arrays are shaped (sources, times).

    The spill is shared by how long each source was full. If none was, it is shared among all that existed.
    """
    weights = saturated_minutes + existing_minutes * _TIE_BREAK
    return ratio_or_zero(weights, weights.sum(axis=0))
