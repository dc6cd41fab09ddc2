"""Which column holds what, from the header's words or the user's."""

import re

from msgspec import Struct

from ptu_agent.errors import UserError
from ptu_agent.files.traffic.options import Role

REQUIRED = (Role.TIME, Role.INPUT, Role.OUTPUT)

_TOKENS = r"(?:tokens?(?:count)?|length|len)?"
_PREFIX = r"(?:sum|total|num|usage|genaiusage)*"
# Patterns over a simplified name. A later pattern counts only where no column fits an earlier one.
_NAMES = {
    Role.TIME: (
        r"timestamp|datetime|timegenerated",
        r"(?:interval|period|bucket|request)?(?:time|start|starttime)|ts|created(?:at)?|eventtime",
        r"date|day",
        r"(?:time|timestamp|ts|offset|elapsed|epoch|unix)+(?:ms|s|secs?|seconds|min|minutes|h|hours)?",
        r"minutes?|hours?|seconds?",
    ),
    Role.INPUT: (rf"{_PREFIX}(?:input|prompt|processedprompt|context)tokens?(?:count)?|tokensin", rf"input{_TOKENS}"),
    Role.CACHED: (
        r"(?!.*(?:uncached|no[nt]cached|writ|creat|rat[ei]|percent|pct)).*(?:cached|cache(?:read|hit.*token)).*",
    ),
    Role.CACHE_WRITE: (r"(?!.*(?:rat[ei]|percent|pct)).*cached?(?:writ|creation).*",),
    Role.OUTPUT: (
        rf"{_PREFIX}(?:output|completion|generated|generatedcompletion|response)tokens?(?:count)?|tokensout",
        rf"output{_TOKENS}",
    ),
    Role.DEPLOYMENT: (r"(?:model)?deployment(?:name|id)?", r"model(?:name)?"),
}
_DECORATION = re.compile(r"\((?:sum|total)\).*|[(\[](?:utc|local(?: time)?|tokens)[)\]]|[ _](?:sum|total|utc)$")


class HeaderColumns(Struct, frozen=True):
    header: list[str]
    positions: dict[Role, int]
    clock_position: int | None  # where the time of day has a column apart from the date

    def name(self, role: Role) -> str:
        return self.header[self.positions[role]]

    @property
    def unused(self) -> list[str]:
        used = {*self.positions.values(), self.clock_position}
        return [name for position, name in enumerate(self.header) if name and position not in used]


def simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", _DECORATION.sub("", name.strip().casefold()).replace("%", "percent"))


def roles_found(cells: list[str], named: dict[Role, str]) -> int:
    """How many of the required columns a row names: the header is the row that names most."""
    return sum(bool(_candidates(role, cells, named)) for role in REQUIRED)


def read_header(cells: list[str], named: dict[Role, str]) -> HeaderColumns:
    header = [cell.strip() for cell in cells]
    while header and not header[-1]:
        header.pop()
    positions = {}
    for role in Role:
        found = _candidates(role, header, named)
        if len(found) > 1:
            first, second = (header[position] for position in found[:2])
            raise UserError(f"Both {first!r} and {second!r} could be {role}. Choose with --column {role}=NAME.")
        if found:
            positions[role] = found[0]
        elif role in REQUIRED or named.get(role):
            raise _missing(role, header, named)
    if len(set(positions.values())) < len(positions):
        raise UserError("--column gives one column two meanings. Name a different column for each.")

    simple = [simplified(name) for name in header]
    clock = None
    if "date" in simple and simple[positions[Role.TIME]] in ("date", "time") and Role.TIME not in named:
        positions[Role.TIME] = simple.index("date")
        clock = next((simple.index(name) for name in ("time", "hour") if name in simple), None)
    layout = HeaderColumns(header, positions, clock)
    _refuse_unread_cache_column(layout, named)
    if "rpm" in simple and Role.INPUT not in named:
        raise UserError(
            f"Beside a column of RPM, {layout.name(Role.INPUT)!r} may be tokens per request. Multiply them out "
            f"or, if they are each row's total, confirm it with --column {Role.INPUT}=NAME."
        )
    return layout


def _candidates(role: Role, cells: list[str], named: dict[Role, str]) -> list[int]:
    if role in named:
        wanted = named[role].strip().casefold()
        return [position for position, cell in enumerate(cells) if wanted and cell.strip().casefold() == wanted]
    taken = {name.strip().casefold() for name in named.values()}
    simple = {
        at: simplified(cell[:200]) for at, cell in enumerate(cells) if cell and cell.strip().casefold() not in taken
    }
    for pattern in _NAMES[role]:
        if found := [position for position, name in simple.items() if re.fullmatch(pattern, name)]:
            return found
    return []


def _missing(role: Role, header: list[str], named: dict[Role, str]) -> UserError:
    listing = ", ".join(repr(name[:60]) for name in header[:30])
    wanted = f"named {named[role]!r}" if role in named else f"for {role}"
    remedy = f"Name it with --column {role}=NAME."
    if re.search(r"\((?:avg|average|min|max|count)\)", listing, re.IGNORECASE):
        remedy = "Only the Sum aggregation counts tokens: export the chart again with Sum."
    return UserError(f"There is no column {wanted} among {listing}. {remedy}")


def _refuse_unread_cache_column(layout: HeaderColumns, named: dict[Role, str]) -> None:
    """Pricing cached input as plain input can overstate the bill by half, so such a column is never passed over."""
    if Role.CACHED in layout.positions or Role.CACHED in named:
        return
    for name in layout.unused:
        if re.search("cach|activetokens", simplified(name)):
            raise UserError(
                f"The column {name!r} seems to be about caching, but not a count of cached tokens. If it is one, give "
                f"--column '{Role.CACHED}={name}'. If not, give --column {Role.CACHED}= and a --cache-rate."
            )
