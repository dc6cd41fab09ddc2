"""Stores every deployment ever seen: its spans, its tags, and which of its minutes have been read."""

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
    """Keeps a copy of the table in memory, which changes only after the write has committed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._histories: dict[int, DeploymentHistory] = {}
        self._ids: dict[tuple[str, AccountKey], dict[str, int]] = {}  # by provider and account, and then by name
        rows = database.query("SELECT id, spans, tags, progress FROM deployments ORDER BY id")
        with explaining_record_errors(database.path):
            self._remember(
                DeploymentHistory(id_, SPANS.decode(spans), PROGRESS.decode(progress), TAGS.decode(tags))
                for id_, spans, tags, progress in rows
            )

    def all(self) -> list[DeploymentHistory]:
        with self._database.reading():
            return list(self._histories.values())

    def record_listing(self, account: Account, listed: Sequence[Deployment], now_minute: int) -> None:
        """Record an account's whole listing. A deployment that is not in `listed` has been deleted."""
        with self._database.reading():
            known = {
                name: self._histories[id_] for name, id_ in self._ids.get((account.provider, account.key), {}).items()
            }
            next_id = max(self._histories, default=0) + 1
            updated = []
            for facts in {facts.name: facts for facts in listed}.values():
                history = known.pop(facts.name, None)
                if history is None:
                    history, next_id = DeploymentHistory(next_id, (), ReadProgress()), next_id + 1
                spans = after_sighting(history.spans, facts, history.progress.listed_minute, now_minute)
                spans = history.spans if spans == history.spans else spans  # `_save` skips the same object
                progress = replace(history.progress, listed_minute=now_minute)
                updated.append(
                    DeploymentHistory(history.id, spans, progress, _with_tags(history.tag_history, facts, now_minute))
                )
            updated += [
                replace(history, spans=after_deletion(history.spans, history.progress.listed_minute, now_minute))
                for history in known.values()
                if history.exists
            ]
            self._save(updated)

    def put(self, histories: list[DeploymentHistory]) -> None:
        """Replace these deployments' records whole."""
        with self._database.reading():
            self._save(histories)

    def advance(self, changes: Mapping[int, Callable[[ReadProgress], ReadProgress]]) -> None:
        with self._database.reading():
            histories = self._histories
            self._save(
                [replace(histories[id_], progress=change(histories[id_].progress)) for id_, change in changes.items()]
            )

    def _save(self, histories: list[DeploymentHistory]) -> None:
        with self._database.transaction() as connection:
            for history in histories:
                stored = self._histories.get(history.id)
                if stored is None or stored.spans is not history.spans or stored.tag_history is not history.tag_history:
                    row = (
                        SPANS.encode(history.spans),
                        TAGS.encode(history.tag_history),
                        PROGRESS.encode(history.progress),
                    )
                    insert(connection, "deployments", (history.id, *row))
                elif stored.progress != history.progress:
                    update = "UPDATE deployments SET progress = ? WHERE id = ?"
                    connection.execute(update, (PROGRESS.encode(history.progress), history.id))
        self._remember(histories)

    def _remember(self, histories: Iterable[DeploymentHistory]) -> None:
        for history in histories:
            self._histories[history.id] = history
            account = history.facts.account
            self._ids.setdefault((account.provider, account.key), {})[history.facts.name] = history.id


def _with_tags(earlier: tuple[DatedTags, ...], facts: Deployment, now_minute: int) -> tuple[DatedTags, ...]:
    """A change of tags is dated by the listing that first shows it, because an account's tags have no date."""
    if earlier and earlier[-1].tags == facts.tags:
        return earlier
    return *earlier, DatedTags(now_minute if earlier else 0, facts.tags)
