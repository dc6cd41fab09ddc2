"""Records each account's listing, and tells an account that has moved from one that is new.

Subscriptions are listed in parallel, so a move's two ends are seen in either order. An account that may have moved
therefore waits until the round of listings is over.
"""

from collections.abc import Sequence

from ptu_agent.history.deployments import DeploymentStore
from ptu_domain.deployment_history import DeploymentHistory
from ptu_domain.moves import MAX_MOVE_MINUTES
from ptu_domain.resources import Account, Deployment


class Arrivals:
    def __init__(self, store: DeploymentStore) -> None:
        self._store = store
        self._waiting: dict[Account, tuple[Sequence[Deployment], int]] = {}  # its listing, and the minute of that
        self._in_both_places_since: dict[Account, int] = {}

    def record(self, account: Account, listed: Sequence[Deployment], now_minute: int, previous_minute: int) -> None:
        """`previous_minute` is when the account's subscription was last listed in full, or 0 if it never was."""
        if not _matches(self._store.of_account(account), listed) and self._store.of_namesakes(account):
            self._waiting[account] = listed, now_minute
        else:
            self._store.record_listing(account, listed, now_minute, absent_minute=previous_minute)

    def end_round(self, round_minute: int) -> None:
        """Record the accounts that have waited. `round_minute` is when the round began."""
        in_both_places_since = {}
        for account in sorted(self._waiting.copy()):  # a slow listing may still add one
            listed, minute = self._waiting.pop(account)
            origin = self._origin(account, listed, round_minute)
            if origin and origin.exists and origin.progress.listed_minute >= round_minute:
                since = self._in_both_places_since.get(account, minute)
                was_there_first = origin.progress.first_listed_minute < round_minute
                if was_there_first and minute - since <= MAX_MOVE_MINUTES:
                    in_both_places_since[account] = since  # until it leaves its old place, that one is billed
                    continue
                origin = None
            self._store.record_listing(account, listed, minute, moved_from=origin.facts.account if origin else None)
        self._in_both_places_since = in_both_places_since

    def _origin(self, account: Account, listed: Sequence[Deployment], round_minute: int) -> DeploymentHistory | None:
        """Return the record of one of the listed deployments in the account that it may have moved from."""
        candidates = [
            deployment
            for deployment in _matches(self._store.of_namesakes(account), listed)
            # With no creation time to go by, only leaving in this very round shows that it is the same deployment.
            if deployment.facts.created_at
            or (not deployment.exists and deployment.spans[-1].period.end >= round_minute)
        ]
        return min(
            candidates, key=lambda deployment: (deployment.exists, -deployment.progress.listed_minute), default=None
        )


def _matches(known: Sequence[DeploymentHistory], listed: Sequence[Deployment]) -> list[DeploymentHistory]:
    identities = {(facts.name, facts.created_at) for facts in listed}
    return [deployment for deployment in known if (deployment.facts.name, deployment.facts.created_at) in identities]
