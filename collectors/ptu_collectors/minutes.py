"""How one-minute metrics are asked for, from any provider."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from ptu_collectors.errors import CollectError
from ptu_domain.minutes import AccountMinutes
from ptu_domain.resources import Account, Deployment

AccountDeployments = Mapping[Account, Sequence[Deployment]]
Families = Mapping[tuple[Account, str], str]  # by account and deployment name


class AccountFailure(Struct, frozen=True):
    """None of the minutes asked for are known."""

    account: Account
    error: CollectError


Result = AccountMinutes | AccountFailure


class MinuteSource(Protocol):
    retention_minutes: int  # how far back the provider can be asked
    accounts_per_batch: int

    def read(
        self, wanted: AccountDeployments, start_minute: int, end_minute: int, families: Families, *, batch: bool
    ) -> Iterator[Result]:
        """Yield exactly one result for each account. The accounts share a subscription and a region.

        `families` holds the family that earlier reads chose for each deployment. Without `batch`, each account is
        asked for by itself, so that one that fails cannot fail the others.
        """
