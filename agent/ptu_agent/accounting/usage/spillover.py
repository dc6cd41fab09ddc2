"""Works out which provisioned deployment a spilled request came from. Azure records only where it landed."""

from collections import defaultdict
from collections.abc import Sequence

from ptu_domain.resources import Account, Deployment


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
