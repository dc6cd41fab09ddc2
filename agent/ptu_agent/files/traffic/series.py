"""What the readers of every kind of traffic file share: token counts, notes, and the choice of deployments."""

from collections.abc import Collection

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ptu_agent.errors import UserError
from ptu_agent.files.traffic.options import Role
from ptu_domain.arrays import Floats
from ptu_domain.tokens import ByCategory

Counts = dict[Role, Floats]  # as files state them: input includes cache reads and writes


class ReadingNotes(Struct, frozen=True):
    """Notes for the user, collected while a file is read: how it was interpreted, and warnings about it."""

    understood: list[str] = []
    warnings: list[str] = []


def by_category(counts: Counts) -> ByCategory[Floats]:
    """Return the counts with each token in exactly one category. If any count is unknown, its whole interval is."""
    zeros = np.zeros_like(counts[Role.INPUT])
    read, written = counts.get(Role.CACHED, zeros), counts.get(Role.CACHE_WRITE, zeros)
    tokens = np.stack([np.maximum(counts[Role.INPUT] - read - written, 0), read, written, counts[Role.OUTPUT]])
    tokens[:, np.isnan(tokens).any(axis=0)] = np.nan
    return ByCategory(*tokens)


def cache_exceeds_input(counts: Counts) -> NDArray[np.bool_]:
    cached = sum(np.nan_to_num(counts[role]) for role in (Role.CACHED, Role.CACHE_WRITE) if role in counts)
    return counts[Role.INPUT] * (1 + 1e-9) < cached


def choose_deployments(present: Collection[str], wanted: tuple[str, ...], notes: ReadingNotes) -> set[str]:
    """Return the lower-case names of the deployments to plan for.

    Deployments may run different models, so several are added up only if the user asks for that.
    """
    listing = ", ".join(repr(name) for name in sorted(present)[:30])
    chosen = {name.lower() for name in wanted}
    if not chosen and len(present) > 1:
        raise UserError(
            f"The file holds {len(present)} deployments or models: {listing}. "
            "Choose with --deployment NAME, once for each to add up, or with --deployment all."
        )
    if not chosen or (chosen == {"all"} and "all" not in present):
        chosen = set(present)
    if absent := chosen.difference(present):
        hint = f"It has {listing}." if any(present) else "It is not split by deployment, so leave out --deployment."
        raise UserError(f"The file has no deployment {min(absent)!r}. {hint}")
    if any(chosen):
        notes.understood.append(f"Deployments: {', '.join(repr(name) for name in sorted(chosen)[:30])}.")
    return chosen
