"""The draws on which values depend, continuous ones included."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ..core.evaluation.draws import as_floats
from ..core.graph.ancestry import subject_of
from ..core.graph.events import Observation, Score, Stop
from ..core.graph.reals import Continuous, Formula, Switch
from ..core.graph.values import PLAIN, Choice, Random, Real, Value, Variable, is_structure, parts_of, settle

_STRIDES = np.sqrt(np.arange(64) + math.e) * 1000


def ancestors(subjects: Iterable[Value]) -> set[Variable | Real]:
    """The variables and continuous values that some values or events read, directly or not."""
    found: set[Variable | Real] = set()
    pending = [subject_of(each) if type(each) in (Observation, Score, Stop) else each for each in subjects]
    while pending:
        if type(value := settle(pending.pop())) in PLAIN:
            continue
        if isinstance(value, Variable | Real):
            if value in found:
                continue
            found.add(value)
        pending += _inputs(value)
    return found


def _inputs(value: Value) -> Iterable[Value]:
    match value:
        case Random():
            return value.scope
        case Variable():
            return (*value.parents, value.law)
        case Continuous():
            return value.distribution.parameters
        case Formula():
            return value.operands
        case Switch() | Choice():
            return (value.selector, *value.options)
    return parts_of(value) if is_structure(value) else ()


def examples(numbers: Sequence[Value]) -> list[np.ndarray]:
    """What some numbers come to when all that they read is scattered over its range, with no regard to chance."""
    found: dict[Variable | Real, np.ndarray] = {}

    def scattered() -> np.ndarray:
        return (_STRIDES * (len(found) + math.pi)) % 1

    def of(value: Value) -> np.ndarray:
        if type(value := settle(value)) is not Random:
            return found[value] if isinstance(value, Real) else np.full(len(_STRIDES), float(value))
        for variable in value.scope:
            found.setdefault(variable, (scattered() * variable.size).astype(int))
        return as_floats(value.table)[tuple([found[variable] for variable in value.scope])] + 0 * _STRIDES

    pending = [number for number in numbers if isinstance(number, Real)]
    with np.errstate(all="ignore"):
        while pending:
            real: Value = pending[-1]
            parts = () if type(real) is Continuous else list(_inputs(real))
            if waiting := [part for part in parts if isinstance(part, Real) and part not in found]:
                pending += waiting
            elif type(pending.pop()) is Continuous:
                low, high = np.clip(real.bounds, -9, 9)
                found.setdefault(real, low + (high - low) * scattered())
            elif type(real) is Formula:
                assert real.operation.real is not None
                found[real] = real.operation.real(*map(of, parts))
            else:
                found[real] = np.array([*map(of, real.options)])[of(real.selector).astype(int), range(len(_STRIDES))]
    return list(map(of, numbers))


def level_of(source: Variable | Real) -> float:
    """How many models lie around the one in which something was drawn; infinite if it is only computed."""
    path = source.path if isinstance(source, Variable | Continuous) else None
    return float("inf") if path is None else path.level
