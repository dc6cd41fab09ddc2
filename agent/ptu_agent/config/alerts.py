"""Alert thresholds. Each is exported as a series, so that the rule files need no templating."""

from typing import Annotated

from pydantic import Field

from ptu_agent.config.values import Ratio, Section


class Alerts(Section):
    min_coverage_ratio: Ratio = Field(0.9, description="Share of a window that must be known for a verdict to alert.")
    min_daily_loss: Annotated[float, Field(ge=0, description="Loss a day, in the currency, that is worth a page.")] = 50
