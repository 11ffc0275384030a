"""Sorting."""

from __future__ import annotations

import numpy as np

from ...core.evaluation.machine import Machine
from ...core.evaluation.tasks import Task
from ...core.graph.merging import is_number
from ...core.graph.structures import Array
from ...core.graph.values import PLAIN, Choice, Primitive, Real, Value, settle
from ...core.library import operators as core
from .cells import intrinsic, snapshot
from .containers import SEQUENCES
from .values import Named, is_scalar, native, special


@intrinsic(1, opens=True)
def are_scalars(machine: Machine, items: Array) -> bool:
    return all(map(is_scalar, items))


@intrinsic(1, opens=True)
def are_known_numbers(machine: Machine, items: Array) -> bool:
    return {int, float}.issuperset(map(type, items))


@intrinsic(1, opens=True)
def in_order(machine: Machine, scalars: Array) -> Task:
    """Continuous values are sorted by minima and maxima, which the back ends can integrate."""
    items = [settle(each) for each in scalars]
    if PLAIN.issuperset(map(type, items)) or not all(map(is_number, items)):
        return machine.apply(_SORTED, items)
    if not any(isinstance(each, Real) for each in items):
        ranked = []
        for rank in range(len(items)):
            ranked.append((yield machine.apply(_RANKED, (rank, *items))))
        return Array(ranked)
    return core.sorted_by_exchange(machine, items)


def _ranked_table(rank: np.ndarray, *tables: np.ndarray) -> np.ndarray:
    return np.sort(np.stack(np.broadcast_arrays(*tables), axis=-1))[..., rank.flat[0]]


_SORTED = Primitive("sorted", lambda *items: Array(sorted(items)))


_RANKED = Primitive("sorted", lambda rank, *items: sorted(items)[rank], vector=core.on_numbers(_ranked_table))


@intrinsic()
def are_data(machine: Machine, keys: Value) -> Task:
    """Whether Python itself can compare them: they hold nothing continuous, and no instance with its own order."""
    return _is_data((yield snapshot.function(machine, keys)))


@intrinsic()
def ordering(machine: Machine, keys: Value) -> Task:
    """The positions of some keys from the least on, with ties in their order."""
    return machine.apply(_ORDERING, [(yield snapshot.function(machine, keys))])


def _is_data(value: Value) -> bool:
    if type(value) is Choice:
        return _is_data(value.options)
    if type(value) is Named:
        return value.kind in ("tuple", "value") and special(value, "__lt__") is None and _is_data(value.items)
    return all(map(_is_data, value)) if type(value) in SEQUENCES else is_scalar(value) and not isinstance(value, Real)


_ORDERING = Primitive("sorted", lambda keys: tuple(sorted(range(len(keys)), key=native(keys).__getitem__)))
