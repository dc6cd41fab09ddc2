"""What the identity can and cannot read."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from ptu_agent.config.settings import Settings
from ptu_agent.providers.azure.check.fixes import Fixes
from ptu_agent.providers.azure.check.names import RealNames, counted
from ptu_agent.providers.azure.check.observations import BatchTarget, Observations, answered, every, failed
from ptu_collectors.azure.skus import MANAGEMENT_GROUP
from ptu_collectors.errors import CollectError, Denied
from ptu_domain.commitments import ReservationStatus
from ptu_domain.findings import Finding, Fix, Level
from ptu_domain.periods import to_minute

K = TypeVar("K")

_LOWER_BOUND = "Until they are visible or declared, cost is a lower bound at the yearly rate."


class Access:
    def __init__(self, seen: Observations, settings: Settings, names: RealNames) -> None:
        self._seen = seen
        self._settings = settings
        self._names = names
        self._fixes = Fixes(seen.object_id, names)
        self._watched = [each for each in seen.listed if settings.watches(each)]

    def findings(self) -> tuple[Finding, ...]:
        """A source that depends on one that showed nothing is left out."""
        seen, found = self._seen, [self._subscriptions()]
        found += [self._accounts()] if seen.accounts else []
        found += [self._deployments()] if seen.deployments else []
        found += [self._metrics(), self._prices(), self._quota()] if self._watched else []
        found += [self._reservations(), self._usage_log()]
        return (*found, self._samples()) if seen.samples else tuple(found)

    def _subscriptions(self) -> Finding:
        listed, fixes = self._seen.subscriptions, (self._fixes.reader(None),)
        if isinstance(listed, CollectError):
            summary = f"Not listed: {self._names.reason(listed)}"
            return Finding("Subscriptions", Level.FAILED, summary, fixes=fixes if isinstance(listed, Denied) else ())
        if not listed:
            return Finding("Subscriptions", Level.FAILED, "This identity can read none", fixes=fixes)
        origin = "named in the config" if self._settings.azure.subscriptions else "in view"
        return Finding("Subscriptions", Level.OK, f"{len(listed):,} {origin}")

    def _accounts(self) -> Finding:
        seen, errors = self._seen, failed(self._seen.accounts)
        summary = f"{len(seen.deployments):,} in {counted(len(answered(seen.accounts)), 'subscription')}"
        if not errors and not seen.deployments:
            detail = "Azure lists only the accounts that the identity may read, so a role may be missing."
            return Finding("Accounts", Level.FAILED, summary, (detail,), (self._fixes.reader(None),))
        return self._finding("Accounts", summary, errors, self._names.subscription, self._fixes.reader, Level.FAILED)

    def _deployments(self) -> Finding:
        listed, errors = self._seen.listed, failed(self._seen.deployments)
        units = [each.units for each in self._watched if each.units is not None]
        summary = f"{len(units):,} provisioned ({sum(units):,} PTUs) and {len(self._watched) - len(units):,} standard"
        if self._settings.include or self._settings.exclude:
            summary += f"; the filters leave out {len(listed) - len(self._watched):,} of {len(listed):,}"
        if not errors and not units:
            level = Level.NOTE if self._watched else Level.FAILED
            detail = "With no PTUs there is advice, but no verdict." if self._watched else "There is nothing to watch."
            return Finding("Deployments", level, summary, (detail,))
        return self._finding(
            "Deployments",
            summary,
            errors,
            self._names.account,
            lambda account: self._fixes.account_reader(account, "Reader"),
            Level.FAILED,
        )

    def _metrics(self) -> Finding:
        details, fixes, by_batch, apart = [], [], 0, 0
        for place, poll in self._seen.polls.items():
            errors = failed(poll.accounts)
            if poll.batch_error:
                apart += len(poll.accounts) - len(errors)
                details.append(f"Batch calls for {self._place(place)}: {self._names.reason(poll.batch_error)}")
            else:
                by_batch += len(poll.accounts) - len(errors)
            details += [f"{self._names.account(each)}: {self._names.reason(error)}" for each, error in errors.items()]
            fixes += self._fixes.for_metrics(place[0], poll)
        tried = sum(len(poll.accounts) for poll in self._seen.polls.values())
        summary = f"{counted(by_batch, 'account')} read by batch and {apart:,} one by one"
        if untried := len({each.account for each in self._watched}) - tried:
            summary += f"; {untried:,} more not tried"
        level = Level.FAILED if by_batch + apart < tried else Level.NOTE if details else Level.OK
        return Finding("Metrics", level, summary, tuple(details), tuple(fixes))

    def _prices(self) -> Finding:
        prices = self._seen.prices
        summary = f"{counted(len(list(every(prices))), 'list price')} for {counted(len(answered(prices)), 'region')}"
        if failed(prices):
            summary += "; the built-in price book stands in for the rest"
        return self._finding("Prices", summary, failed(prices), self._names.word, None, Level.NOTE)

    def _quota(self) -> Finding:
        quota = self._seen.quota
        summary = f"Read in {len(answered(quota)):,} of {counted(len(quota), 'subscription')} tried"
        return self._finding(
            "Quota", summary, failed(quota), self._place, lambda place: self._fixes.reader(place[0]), Level.NOTE
        )

    def _reservations(self) -> Finding:
        listed, declared = self._seen.reservations, self._settings.reservations
        is_hidden = not listed or isinstance(listed, Denied)
        if is_hidden and declared is not None:
            return Finding("Reservations", Level.OK, f"None visible; the config declares {len(declared):,}")
        if isinstance(listed, CollectError) or not listed:
            summary = "None visible, which is also how a missing role looks. If you own none, set `reservations: []`"
            if isinstance(listed, CollectError):
                summary = f"Not listed: {self._names.reason(listed)}"
            details = (_LOWER_BOUND,) if declared is None else ()
            return Finding("Reservations", Level.NOTE, summary, details, (self._fixes.reservations(),) * is_hidden)
        now = self._seen.now_minute
        live = [
            r
            for r in listed
            if r.status is ReservationStatus.ACTIVE and to_minute(r.starts_at) <= now < to_minute(r.ends_at)
        ]
        blind = [r for r in live if not r.scope.is_resolved]
        return Finding(
            "Reservations",
            Level.NOTE if blind else Level.OK,
            f"{len(live):,} in force ({sum(each.units for each in live):,} PTUs) of {len(listed):,} listed",
            tuple(
                f"{self._names.private('reservation', r.name)}: the subscriptions it covers are unknown" for r in blind
            ),
            tuple(
                self._fixes.management_group(each.scope.name)
                for each in blind
                if each.scope.kind == MANAGEMENT_GROUP and each.scope.name
            ),
        )

    def _usage_log(self) -> Finding:
        workspace_id, usage = self._settings.azure.workspace_id, self._seen.usage
        if not workspace_id:
            summary = "Not configured. With `azure.workspace_id`, standard deployments get their true cache share"
            return Finding("Usage log", Level.NOTE, summary)
        if error := next(iter(failed(usage).values()), None):
            fixes = (self._fixes.workspace(workspace_id),) if isinstance(error, Denied) else ()
            return Finding("Usage log", Level.NOTE, f"Not read: {self._names.reason(error)}", fixes=fixes)
        if logged := {(each.account_key, each.deployment) for each in every(usage)}:
            return Finding("Usage log", Level.OK, f"Recent requests of {counted(len(logged), 'deployment')}")
        summary = "No recent requests. Each account needs a diagnostic setting that sends AzureOpenAIRequestUsage here"
        return Finding("Usage log", Level.NOTE, summary)

    def _samples(self) -> Finding:
        samples = self._seen.samples
        summary = f"Up to a day of {counted(len(answered(samples)), 'account')}, to test the assumptions on"
        return self._finding("Samples", summary, failed(samples), self._names.account, None, Level.NOTE)

    def _place(self, place: BatchTarget) -> str:
        return f"{self._names.subscription(place[0])} in {self._names.word(place[1])}"

    def _finding(
        self,
        topic: str,
        summary: str,
        errors: Mapping[K, CollectError],
        name: Callable[[K], str],
        grant: Callable[[K], Fix] | None,
        level_on_error: Level,
    ) -> Finding:
        details = tuple(f"{name(key)}: {self._names.reason(error)}" for key, error in errors.items())
        fixes = tuple(grant(key) for key, error in errors.items() if grant and isinstance(error, Denied))
        return Finding(topic, level_on_error if errors else Level.OK, summary, details, fixes)
