"""The assumptions about Azure's APIs and files."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ptu_agent.providers.azure.check.claims import Claim, Evidence
from ptu_agent.providers.azure.check.names import RealNames, counted
from ptu_agent.providers.azure.check.observations import Observations, SizeTrial
from ptu_collectors.errors import CollectError, RejectedError, TooLargeError
from ptu_domain.commitments import Reservation
from ptu_domain.findings import Assumption

_API_NAMES = {True: "The batch API", False: "Resource Manager"}

RESERVATION_NAMES = Claim(
    "reservation_names",
    "Reservations have the SKU names and terms that the agent knows",
    "No reservation is visible.",
    "Each is matched to deployments of its type, and priced by its term.",
    "The cost of the PTUs under such a reservation cannot be worked out. Declare it under `reservations`.",
)
PORTAL = Claim(
    "portal_export",
    "`ptu-agent plan` reads the portal's Excel export",
    "It cannot be fetched. To help, chart a token metric, choose Share > Download to Excel with and without "
    "splitting, run `ptu-agent plan` on each file, and report any that it misreads.",
    "Such a file can be planned from.",
    "The JSON of `az monitor metrics list` does instead. The agent's own figures use no export.",
)


def limit_assumptions(seen: Observations, names: RealNames) -> list[Assumption]:
    listed = [] if isinstance(seen.reservations, CollectError) else seen.reservations
    sizes = [
        _size_claim(batch).judged(_size([each for each in seen.size_trials if each.batch is batch], names))
        for batch in _API_NAMES
    ]
    return [*sizes, RESERVATION_NAMES.judged(_reservation_names(listed, names)), PORTAL.judged(())]


def _size_claim(batch: bool) -> Claim:
    return Claim(
        "batch_size_limit" if batch else "account_size_limit",
        f"{_API_NAMES[batch]} gives a day of an account's minutes in one call",
        "No sampled account gave a day of points this way, or a day of one would be too large to try.",
        "Longer reads may be refused; the backfill then halves them.",
        "The backfill halves its reads, and so takes more calls. The figures are the same.",
    )


def _size(trials: Sequence[SizeTrial], names: RealNames) -> Iterator[Evidence]:
    for trial in trials:
        span = counted(trial.days, "day")
        if not isinstance(trial.points, CollectError):
            yield trial.points > 0 or None, f"{span}: {trial.points:,} points answered"
        elif isinstance(trial.points, RejectedError | TooLargeError):
            reason, _, _remedy = names.reason(trial.points).partition(";")  # being refused is the aim here
            yield False if trial.days == 1 else None, f"{span}: {reason}"
        else:
            yield None, f"{span}: {names.reason(trial.points)}"


def _reservation_names(listed: Sequence[Reservation], names: RealNames) -> Iterator[Evidence]:
    groups = Counter((each.sku, each.listed_term, bool(each.deployment_type and each.term)) for each in listed)
    for (sku, term, is_known), number in groups.items():
        text = f"{names.word(sku)}, {names.word(term) or 'no term'}: {counted(number, 'reservation')}"
        yield is_known, text if is_known else f"{text}, not recognised"
