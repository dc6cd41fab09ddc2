"""The interface through which the agent reads one-minute metrics from any provider."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from ptu_collectors.errors import CollectError
from ptu_domain.minutes import AccountMinutes
from ptu_domain.resources import Account, Deployment

AccountDeployments = Mapping[Account, Sequence[Deployment]]
# The family of metrics that earlier reads chose, by account and deployment name. See `AccountMinutes.families`.
PreferredFamilies = Mapping[tuple[Account, str], str]


class AccountFailure(Struct, frozen=True):
    """A read of an account that failed, so that all the requested minutes are unknown."""

    account: Account
    error: CollectError


AccountResult = AccountMinutes | AccountFailure


class MinuteSource(Protocol):
    retention_minutes: int  # how far back metrics can be requested
    accounts_per_batch: int

    def read(
        self,
        wanted: AccountDeployments,
        start_minute: int,
        end_minute: int,
        families: PreferredFamilies,
        *,
        batch: bool,
    ) -> Iterator[AccountResult]:
        """Yield exactly one result for each account. The accounts share a subscription and a region.

        `families` holds the family that earlier reads chose for each deployment. Without `batch`, each account is
        asked for by itself, so that one that fails cannot fail the others.
        """
