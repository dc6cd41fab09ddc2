"""Which metrics are asked for, and how."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from ptu_domain.resources import Deployment


class Family(StrEnum):
    """Azure counts the same traffic under two sets of metric names."""

    MODELS = "models"
    OPENAI = "openai"


DEPLOYMENT = "ModelDeploymentName"
SPILLED_FLAGS = ("true", "1")  # the values of IsSpillover that Microsoft has documented, in lower case

INPUT = {Family.MODELS: "InputTokens", Family.OPENAI: "ProcessedPromptTokens"}
OUTPUT = {Family.MODELS: "OutputTokens", Family.OPENAI: "GeneratedTokens"}
UTILIZATION = {Family.MODELS: "ProvisionedUtilization", Family.OPENAI: "AzureOpenAIProvisionedManagedUtilizationV2"}
FIRST_RESPONSE = {Family.MODELS: "TimeToResponse", Family.OPENAI: "AzureOpenAITimeToResponse"}
SPEED = {Family.MODELS: "TokensPerSecond", Family.OPENAI: "AzureOpenAITokenPerSecond"}
REQUESTS = {Family.MODELS: "ModelRequests", Family.OPENAI: "AzureOpenAIRequests"}
TOTAL = "TotalTokens"
ACTIVE = "ActiveTokens"
CACHE_READ = "cacheReadInputTokens"
CACHE_WRITES = ("ephemeral5mInputTokens", "ephemeral1hInputTokens")
OPENAI_FAMILY = {ACTIVE} | {
    each[Family.OPENAI] for each in (INPUT, OUTPUT, UTILIZATION, FIRST_RESPONSE, SPEED, REQUESTS)
}


class Query(Struct, frozen=True):
    """One call: its aggregation and its split apply to every metric in it."""

    names: tuple[str, ...]
    aggregation: str
    split: tuple[str, ...] = ()


def publisher(deployment: Deployment) -> str:
    return deployment.publisher.lower()


def queries_for(deployments: Iterable[Deployment]) -> list[Query]:
    """The three calls that cover these deployments, without the metrics that none of them can have."""
    kinds = {(publisher(deployment), deployment.provisioned) for deployment in deployments}
    publishers = {name for name, _ in kinds}
    counters = [*INPUT.values(), *OUTPUT.values()]
    gauges = [*FIRST_RESPONSE.values(), *SPEED.values()]
    if any(provisioned for _, provisioned in kinds):
        counters.append(ACTIVE)
        gauges += UTILIZATION.values()
    if "anthropic" in publishers:
        counters += CACHE_READ, *CACHE_WRITES
    if publishers - {"openai", "anthropic"}:
        counters.append(TOTAL)
    return [
        Query(tuple(counters), "total", (DEPLOYMENT,)),
        Query(tuple(gauges), "average,maximum", (DEPLOYMENT,)),
        Query(tuple(REQUESTS.values()), "total", (DEPLOYMENT, "StatusCode", "IsSpillover")),
    ]
