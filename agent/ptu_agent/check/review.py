"""Judges what a check saw. Pure: it asks Azure nothing."""

from ptu_agent.check.access import Access
from ptu_agent.check.counters import counter_assumptions
from ptu_agent.check.findings import Level, Review
from ptu_agent.check.limits import limit_assumptions
from ptu_agent.check.names import Names
from ptu_agent.check.seen import Seen, answered
from ptu_agent.check.setup import setup_findings
from ptu_agent.check.utilization import utilization_assumptions
from ptu_agent.config.settings import Settings
from ptu_agent.pricing.catalogue import Catalogue


def review(seen: Seen, settings: Settings, names: Names) -> Review:
    catalogue, access = Catalogue(settings.models), Access(seen, settings, names).findings()
    assumptions = (
        *utilization_assumptions(list(answered(seen.samples).values()), catalogue, names),
        *counter_assumptions(seen, settings.polling.settle.minutes, names),
        *limit_assumptions(seen, names),
    )
    return Review(
        is_ready=all(finding.level is not Level.FAILED for finding in access),
        access=access,
        setup=setup_findings(seen, settings, catalogue, names),
        assumptions=assumptions,
    )
