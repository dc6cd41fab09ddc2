"""Every deployment ever seen: its spans, and how much of its metrics has been read."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ptu_agent.history.database import DamagedHistoryError, Database
from ptu_agent.history.spans import Spans, after_deletion, after_sighting
from ptu_domain.minutes import Family
from ptu_domain.periods import Period, merged
from ptu_domain.resources import Account, Deployment


class ReadProgress(Struct, frozen=True):
    listed_minute: int = 0  # when a listing last held it
    polled_minute: int = 0  # when its newest minutes were last read
    read: tuple[Period, ...] = ()
    final: tuple[Period, ...] = ()  # read when hours old, and not expected to change
    confirmed: tuple[Period, ...] = ()  # read when a day old, and never asked for again
    family: Family | None = None

    @property
    def newest_minute(self) -> int | None:
        return self.read[-1].end if self.read else None

    def within(self, kept: Sequence[Period]) -> "ReadProgress":
        """What history no longer holds counts as unread, so that a backfill that wants it asks Azure again."""

        def clipped(periods: tuple[Period, ...]) -> tuple[Period, ...]:
            return tuple(merged(period.clip(one) for period in periods for one in kept))

        return replace(self, read=clipped(self.read), final=clipped(self.final), confirmed=clipped(self.confirmed))

    def added_to(self, earlier: "ReadProgress") -> "ReadProgress":
        return ReadProgress(
            max(self.listed_minute, earlier.listed_minute),
            max(self.polled_minute, earlier.polled_minute),
            tuple(merged(self.read + earlier.read)),
            tuple(merged(self.final + earlier.final)),
            tuple(merged(self.confirmed + earlier.confirmed)),
            self.family or earlier.family,
        )


class DeploymentHistory(Struct, frozen=True):
    """One name in one account. A deployment that is deleted and made again keeps its record, as it does its metrics."""

    id: int
    spans: Spans
    progress: ReadProgress

    @property
    def facts(self) -> Deployment:
        return self.spans[-1].facts

    @property
    def exists(self) -> bool:
        return self.spans[-1].is_open


def _owner(account: Account) -> tuple[str, str, str]:
    return account.subscription_id, account.resource_group, account.name


class DeploymentStore:
    """Held in memory too, and changed there only once the write has committed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._records: dict[int, DeploymentHistory] = {}
        self._ids: dict[tuple[str, str, str], dict[str, int]] = {}
        try:
            self._hold(
                DeploymentHistory(
                    id_, msgspec.json.decode(spans, type=Spans), msgspec.json.decode(progress, type=ReadProgress)
                )
                for id_, spans, progress in database.query("SELECT id, spans, progress FROM deployments ORDER BY id")
            )
        except (ValueError, TypeError, msgspec.DecodeError) as error:
            raise DamagedHistoryError(database.path, error) from error

    def all(self) -> list[DeploymentHistory]:
        with self._database.reading():
            return list(self._records.values())

    def record_listing(self, account: Account, listed: Sequence[Deployment], now_minute: int) -> None:
        """`listed` is everything that the account holds: what is not in it has been deleted."""
        with self._database.reading():
            known = {name: self._records[id_] for name, id_ in self._ids.get(_owner(account), {}).items()}
            next_id = max(self._records, default=0) + 1
            updated = []
            for facts in {facts.name: facts for facts in listed}.values():
                record = known.pop(facts.name, None)
                if record is None:
                    record, next_id = DeploymentHistory(next_id, (), ReadProgress()), next_id + 1
                spans = after_sighting(record.spans, facts, record.progress.listed_minute, now_minute)
                spans = record.spans if spans == record.spans else spans  # the same object tells readers of no change
                updated.append(DeploymentHistory(record.id, spans, replace(record.progress, listed_minute=now_minute)))
            updated += [
                replace(record, spans=after_deletion(record.spans, record.progress.listed_minute, now_minute))
                for record in known.values()
                if record.exists
            ]
            self._save(updated)

    def advance(self, steps: Mapping[int, Callable[[ReadProgress], ReadProgress]]) -> None:
        with self._database.reading():
            records = self._records
            self._save([replace(records[id_], progress=step(records[id_].progress)) for id_, step in steps.items()])

    def _save(self, records: list[DeploymentHistory]) -> None:
        encode = msgspec.json.encode
        with self._database.transaction() as connection:
            for record in records:
                held = self._records.get(record.id)
                if held is None or held.spans is not record.spans:
                    row = (record.id, encode(record.spans), encode(record.progress))
                    connection.execute("INSERT OR REPLACE INTO deployments VALUES (?, ?, ?)", row)
                elif held.progress != record.progress:
                    update = "UPDATE deployments SET progress = ? WHERE id = ?"
                    connection.execute(update, (encode(record.progress), record.id))
        self._hold(records)

    def _hold(self, records: Iterable[DeploymentHistory]) -> None:
        for record in records:
            self._records[record.id] = record
            self._ids.setdefault(_owner(record.facts.account), {})[record.facts.name] = record.id
