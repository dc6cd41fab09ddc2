"""Works out which column holds what, from the names in the header or from the user's --column options."""

import re

from msgspec import Struct

from ptu_agent.errors import UserError
from ptu_agent.files.traffic.options import Role

REQUIRED_ROLES = (Role.TIME, Role.INPUT, Role.OUTPUT)

_TOKENS = r"(?:tokens?(?:count)?|length|len)?"
_PREFIX = r"(?:sum|total|num|usage|genaiusage)*"
# Each role's patterns, matched against simplified names. A later pattern is tried only if no column matches an earlier
# one.
_NAME_PATTERNS = {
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
    clock_position: int | None  # the column of the time of day, if it is separate from the date

    def name(self, role: Role) -> str:
        return self.header[self.positions[role]]

    @property
    def unused(self) -> list[str]:
        used = {*self.positions.values(), self.clock_position}
        return [name for position, name in enumerate(self.header) if name and position not in used]


def simplify_name(name: str) -> str:
    """Return the name in lower case, without spaces, punctuation or a suffix such as "(Sum)" or "[UTC]"."""
    return re.sub(r"[\W_]", "", _DECORATION.sub("", name.strip().casefold()).replace("%", "percent"))


def count_required_columns(cells: list[str], user_columns: dict[Role, str]) -> int:
    """Return how many of the required columns a row names. The row that names the most is taken as the header."""
    return sum(bool(_candidates(role, cells, user_columns)) for role in REQUIRED_ROLES)


def read_header(cells: list[str], user_columns: dict[Role, str]) -> HeaderColumns:
    header = [cell.strip() for cell in cells]
    while header and not header[-1]:
        header.pop()
    positions = {}
    for role in Role:
        matches = _candidates(role, header, user_columns)
        if len(matches) > 1:
            first, second = (header[position] for position in matches[:2])
            raise UserError(f"Both {first!r} and {second!r} could be {role}. Choose with --column {role}=NAME.")
        if matches:
            positions[role] = matches[0]
        elif role in REQUIRED_ROLES or user_columns.get(role):
            raise _missing_column_error(role, header, user_columns)
    if len(set(positions.values())) < len(positions):
        raise UserError("--column gives one column two meanings. Name a different column for each.")

    simple_names = [simplify_name(name) for name in header]
    clock = None
    if (
        "date" in simple_names
        and simple_names[positions[Role.TIME]] in ("date", "time")
        and Role.TIME not in user_columns
    ):
        positions[Role.TIME] = simple_names.index("date")
        clock = next((simple_names.index(name) for name in ("time", "hour") if name in simple_names), None)
    layout = HeaderColumns(header, positions, clock)
    _refuse_unread_cache_column(layout, user_columns)
    if "rpm" in simple_names and Role.INPUT not in user_columns:
        raise UserError(
            f"Beside a column of RPM, {layout.name(Role.INPUT)!r} may be tokens per request. Multiply them out "
            f"or, if they are each row's total, confirm it with --column {Role.INPUT}=NAME."
        )
    return layout


def _candidates(role: Role, cells: list[str], user_columns: dict[Role, str]) -> list[int]:
    """Return the positions of the columns that could have this role."""
    if role in user_columns:
        wanted = user_columns[role].strip().casefold()
        return [position for position, cell in enumerate(cells) if wanted and cell.strip().casefold() == wanted]
    taken = {name.strip().casefold() for name in user_columns.values()}
    simple_names = {
        position: simplify_name(cell[:200])
        for position, cell in enumerate(cells)
        if cell and cell.strip().casefold() not in taken
    }
    for pattern in _NAME_PATTERNS[role]:
        if matches := [position for position, name in simple_names.items() if re.fullmatch(pattern, name)]:
            return matches
    return []


def _missing_column_error(role: Role, header: list[str], user_columns: dict[Role, str]) -> UserError:
    listing = ", ".join(repr(name[:60]) for name in header[:30])
    wanted = f"named {user_columns[role]!r}" if role in user_columns else f"for {role}"
    remedy = f"Name it with --column {role}=NAME."
    if re.search(r"\((?:avg|average|min|max|count)\)", listing, re.IGNORECASE):
        remedy = "Only the Sum aggregation counts tokens: export the chart again with Sum."
    return UserError(f"There is no column {wanted} among {listing}. {remedy}")


def _refuse_unread_cache_column(layout: HeaderColumns, user_columns: dict[Role, str]) -> None:
    """Raise a `UserError` if an unused column seems to be about caching.

    Ignoring it would price cached input as plain input, which can overstate the bill by half.
    """
    if Role.CACHED in layout.positions or Role.CACHED in user_columns:
        return
    for name in layout.unused:
        if re.search("cach|activetokens", simplify_name(name)):
            raise UserError(
                f"The column {name!r} seems to be about caching, but not a count of cached tokens. If it is one, give "
                f"--column '{Role.CACHED}={name}'. If not, give --column {Role.CACHED}= and a --cache-rate."
            )
