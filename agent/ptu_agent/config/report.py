"""The weekly report and its delivery."""

from ptu_agent.config.values import Section


class ReportSettings(Section):
    pass
