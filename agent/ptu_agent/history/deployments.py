"""Every deployment ever seen: its spans, and how much of its metrics has been read."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from ptu_agent.history.database import Database
from ptu_agent.history.errors import explaining_record_errors
from ptu_agent.history.kinds import PROGRESS, SPANS, TAGS
from ptu_agent.history.schema import insert
from ptu_agent.history.spans import after_deletion, after_sighting
from ptu_domain.deployment_history import DatedTags, DeploymentHistory, ReadProgress
from ptu_domain.resources import Account, AccountKey, Deployment


class DeploymentStore:
    """Held in memory too, and changed there only once the write has committed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._records: dict[int, DeploymentHistory] = {}
        self._ids: dict[tuple[str, AccountKey], dict[str, int]] = {}  # by provider and account, and then by name
        rows = database.query("SELECT id, spans, tags, progress FROM deployments ORDER BY id")
        with explaining_record_errors(database.path):
            self._hold(
                DeploymentHistory(id_, SPANS.decode(spans), PROGRESS.decode(progress), TAGS.decode(tags))
                for id_, spans, tags, progress in rows
            )

    def all(self) -> list[DeploymentHistory]:
        with self._database.reading():
            return list(self._records.values())

    def record_listing(self, account: Account, listed: Sequence[Deployment], now_minute: int) -> None:
        """`listed` is everything that the account holds: what is not in it has been deleted."""
        with self._database.reading():
            known = {
                name: self._records[id_] for name, id_ in self._ids.get((account.provider, account.key), {}).items()
            }
            next_id = max(self._records, default=0) + 1
            updated = []
            for facts in {facts.name: facts for facts in listed}.values():
                record = known.pop(facts.name, None)
                if record is None:
                    record, next_id = DeploymentHistory(next_id, (), ReadProgress()), next_id + 1
                spans = after_sighting(record.spans, facts, record.progress.listed_minute, now_minute)
                spans = record.spans if spans == record.spans else spans  # the same object tells readers of no change
                progress = replace(record.progress, listed_minute=now_minute)
                updated.append(
                    DeploymentHistory(record.id, spans, progress, _with_tags(record.tag_history, facts, now_minute))
                )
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
        with self._database.transaction() as connection:
            for record in records:
                held = self._records.get(record.id)
                if held is None or held.spans is not record.spans or held.tag_history is not record.tag_history:
                    row = SPANS.encode(record.spans), TAGS.encode(record.tag_history), PROGRESS.encode(record.progress)
                    insert(connection, "deployments", (record.id, *row))
                elif held.progress != record.progress:
                    update = "UPDATE deployments SET progress = ? WHERE id = ?"
                    connection.execute(update, (PROGRESS.encode(record.progress), record.id))
        self._hold(records)

    def _hold(self, records: Iterable[DeploymentHistory]) -> None:
        for record in records:
            self._records[record.id] = record
            account = record.facts.account
            self._ids.setdefault((account.provider, account.key), {})[record.facts.name] = record.id


def _with_tags(history: tuple[DatedTags, ...], facts: Deployment, now_minute: int) -> tuple[DatedTags, ...]:
    """A change of tags is dated by the listing that first shows it, because an account's tags have no date."""
    if history and history[-1].tags == facts.tags:
        return history
    return *history, DatedTags(now_minute if history else 0, facts.tags)
