"""Sets of coordinates that share no factor of the density, and so can all move at once, each accepted by itself."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from .batches import Batch, Draws, Row
from .schedule import Schedule

_MOST_CELLS = 1 << 27
"""The table of which coordinate touches which factor takes a byte for each pair."""


class Colour(NamedTuple):
    coordinates: np.ndarray
    factors: np.ndarray | None = None
    """The factors that they touch, coordinate by coordinate. None if there is only one coordinate."""
    starts: np.ndarray | None = None
    """Where each coordinate's factors begin."""


def colours_of(schedule: Schedule, standard: bool) -> list[Colour]:
    """Factors are numbered as the priors of the coordinates and then the rows of the schedule's groups."""
    masks = _dependencies(schedule, standard)
    if len(masks) * schedule.size > _MOST_CELLS:
        return [Colour(np.array([row])) for row in range(schedule.size)]
    width = (schedule.size + 7) // 8
    packed = np.frombuffer(b"".join(mask.to_bytes(width, "little") for mask in masks), np.uint8).reshape(-1, width)
    touches = np.unpackbits(packed, axis=1, count=schedule.size, bitorder="little").T
    members: list[list[int]] = []
    taken: list[int] = []
    for row, bits in enumerate(np.packbits(touches, axis=1)):
        own = int.from_bytes(bits.tobytes())
        colour = next((colour for colour, others in enumerate(taken) if not others & own), len(taken))
        if colour == len(taken):
            members.append([])
            taken.append(0)
        members[colour].append(row)
        taken[colour] |= own
    colours = []
    for rows in sorted(members, key=len, reverse=True):
        owners, factors = touches[rows].nonzero()
        starts = owners.searchsorted(np.arange(len(rows)))
        colours.append(Colour(np.array(rows), factors, starts) if len(rows) > 1 else Colour(np.array(rows)))
    return colours


def _dependencies(schedule: Schedule, standard: bool) -> list[int]:
    """For each factor, a bit for each coordinate that it reads."""
    reads: dict[Batch, list[int]] = {}
    factors: list[int] = []
    for batch in schedule.batches:
        masks = [
            reduce(or_, [reads[each.batch][each.row] for each in operands if type(each) is Row], 0)
            for operands in batch.operands
        ]
        if isinstance(batch, Draws):
            own = [1 << row for row in range(schedule.size)[schedule.rows[batch]]]
            both = list(map(or_, own, masks))
            factors += both
            masks = both if batch.follows(standard) else own
        reads[batch] = masks
    for group in schedule.groups:
        factors += [reads[group.batch][row] for row in np.arange(len(group.batch))[group.rows]]
    return factors
