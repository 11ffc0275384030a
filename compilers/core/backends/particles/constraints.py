"""What a hard condition implies, so that a sampler need not meet it by luck."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from ...graph.ancestry import walk
from ...graph.values import Distribution, Random, Scope, Variable


def implications(holds: Random, given: Mapping[Variable, np.ndarray]) -> Iterator[tuple[Variable, np.ndarray]]:
    """Variables that the condition restricts, each with the states left to it. `a and b` restricts both.

    `given` has the states that are left to some variables already.
    """
    pending = [(holds.scope, holds.table)]
    known: dict[Variable, np.ndarray] = {}
    while pending:
        scope, table = pending.pop()
        if not given.keys().isdisjoint(scope):
            table = table & open_cells(scope, given)
        for axis, variable in enumerate(scope):
            earlier = known.get(variable, np.ones(variable.size, dtype=bool))
            allowed = earlier & table.any(tuple(other for other in range(len(scope)) if other != axis))
            if allowed.sum() < earlier.sum():
                known[variable] = allowed
                if variable.path is None and variable.definition is None and variable.parents:
                    pending.append((variable.parents, allowed[variable.table]))
    yield from known.items()


def open_cells(scope: Scope, allowed: Mapping[Variable, np.ndarray]) -> np.ndarray:
    """Where all the variables have states that are left to them."""
    cells = np.ones([variable.size for variable in scope], dtype=bool)
    for axis, variable in enumerate(scope):
        if variable in allowed:
            np.moveaxis(cells, axis, 0)[~allowed[variable]] = False
    return cells


def completed(allowed: Mapping[Variable, np.ndarray], scope: Scope) -> dict[Variable, np.ndarray]:
    """With the states that are then left to those of `scope` that are functions of others, and to their parents."""
    known = dict(allowed)

    def read_by(variable: Variable) -> Scope:
        return variable.parents if variable.path is None and variable.definition is None and variable.size > 1 else ()

    def restrict(variable: Variable) -> None:
        if not known.keys().isdisjoint(read_by(variable)):
            cells = open_cells(variable.parents, known)
            states = np.isin(np.arange(variable.size), np.broadcast_to(variable.table, cells.shape)[cells])
            known[variable] = known.get(variable, states) & states

    walk(scope, read_by, restrict, {})
    return known


def is_drawn(variable: Variable) -> bool:
    return isinstance(variable.definition, Distribution) or (variable.definition is None and variable.path is not None)


def distances(variable: Variable, allowed: np.ndarray) -> np.ndarray:
    """For each state, how far it is from one that is allowed."""
    if variable.values.dtype.kind not in "if" or not allowed.any():
        return 1.0 - allowed
    states, targets = np.arange(variable.size), np.flatnonzero(allowed)
    after = np.minimum(targets.searchsorted(states), len(targets) - 1)
    return np.minimum(abs(targets[after] - states), abs(targets[np.maximum(after - 1, 0)] - states)).astype(float)


def gap(missed: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far an inequality between continuous values is from holding. A tie is a matter of point masses."""
    distance = abs(first - second)
    return np.where(missed, np.where((distance > 0) & (distance < np.inf), distance, 1.0), 0.0)
