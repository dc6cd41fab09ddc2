"""Every name in a review passes through one of these, so the same review can be written with real names or aliases."""

import re
from collections import Counter
from urllib.parse import urlsplit

from ptu_agent.config.settings import Settings
from ptu_agent.providers.azure.check.observations import Observations, every
from ptu_agent.providers.azure.pricing.catalogue import Catalogue
from ptu_collectors.errors import CollectError
from ptu_domain.resources import Account, Deployment

_PUBLISHERS = {"openai", "anthropic", "microsoft", "meta", "mistral ai", "deepseek", "xai", "cohere", "fireworks"}


class RealNames:
    """The real ones, for the user's own terminal."""

    def private(self, kind: str, name: str) -> str:
        return name

    def word(self, text: str) -> str:
        """One of Azure's own terms: a region, a SKU, an error code."""
        return text

    def model(self, name: str) -> str:
        return name

    def publisher(self, name: str) -> str:
        return name

    def reason(self, error: CollectError) -> str:
        return error.reason

    def subscription(self, subscription_id: str) -> str:
        return self.private("subscription", subscription_id)

    def account(self, account: Account) -> str:
        return self.private("account", account.name)

    def deployment(self, deployment: Deployment) -> str:
        return f"{self.account(deployment.account)}/{self.private('deployment', deployment.name)}"


class Aliases(RealNames):
    """Numbers in the order met, which say nothing of the name, as a hash would."""

    def __init__(self, seen: Observations, settings: Settings) -> None:
        self._aliases: dict[tuple[str, str], str] = {}
        self._counts: Counter[str] = Counter()
        self._public_models = Catalogue()
        self._known: dict[str, str] = {}
        # Met beforehand, so that they are recognised should Azure put one where a term of its own belongs.
        for subscription_id in seen.accounts:
            self.subscription(subscription_id)
        for account in every(seen.accounts):
            self.account(account)
            self.private("group", account.resource_group)
        for deployment in seen.listed:
            self.deployment(deployment)
        urls = settings.azure.endpoints.model_dump(exclude_none=True).values()
        hosts = [re.escape(urlsplit(url).hostname or url).replace(re.escape("{region}"), r"\w+") for url in urls]
        self._own_hosts = [re.compile(host, re.IGNORECASE) for host in sorted(hosts, key=len, reverse=True)]

    def private(self, kind: str, name: str) -> str:
        key = kind, name.lower()
        if key not in self._aliases:
            self._counts[kind] += 1
            self._aliases[key] = self._known[name.lower()] = f"{kind}-{self._counts[kind]}"
        return self._aliases[key]

    def word(self, text: str) -> str:
        if text.lower() in self._known:
            return self._known[text.lower()]
        return text if re.fullmatch(r"\w{0,64}", text, re.ASCII) else self.private("text", text)

    def model(self, name: str) -> str:
        return name if self._public_models.find(name) else self.private("model", name)

    def publisher(self, name: str) -> str:
        return name if name.lower() in _PUBLISHERS else self.private("publisher", name)

    def reason(self, error: CollectError) -> str:
        """A reason is the collectors' own wording, but for a host and for Azure's code, which is in brackets."""
        reason = re.sub(r"(?<=\()[^)]*", lambda found: " ".join(map(self.word, found[0].split())), error.reason)
        for host in self._own_hosts:
            reason = host.sub(lambda found: self.private("host", found[0]), reason)
        return reason


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
