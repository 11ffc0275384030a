"""Dropping the factors that evidence has cut off from the targets. They only scale the answer, unless they are 0."""

from copy import copy

import numpy as np

from .problem import Problem, Scope

_WITNESSES = 256  # Random runs. Finding none that is possible costs only speed.


def connected_part(problem: Problem, targets: Scope) -> Problem | None:
    """The problem with 1 in place of each such factor. None if there are none, or if their sum may be 0."""
    holders: dict[int, list[int]] = {}
    for factor, scope in enumerate(problem.scopes):
        for variable in scope:
            holders.setdefault(variable, []).append(factor)
    reached, pending = set(), list(targets)
    while pending:
        for factor in holders.pop(pending.pop(), ()):
            if factor not in reached:
                reached.add(factor)
                pending += problem.scopes[factor]
    cut_off = [factor for factor, scope in enumerate(problem.scopes) if scope and factor not in reached]
    if not cut_off or not _has_witness(problem, cut_off):
        return None
    part = copy(problem)
    part.scopes, part.tables = list(problem.scopes), list(problem.tables)
    for factor in cut_off:
        part.scopes[factor], part.tables[factor] = (), np.ones(())
    part.functions = problem.functions.difference(cut_off)
    part.logs = {factor: problem.logs[factor] for factor in problem.logs.keys() - cut_off}
    return part


def _has_witness(problem: Problem, factors: list[int]) -> bool:
    """Whether a few random runs find states at which no factor is 0. Where no table has a zero, the first does."""
    rng = np.random.default_rng(0)
    states: dict[int, np.ndarray] = {}
    alive = np.ones(_WITNESSES, np.bool_)
    for factor in factors:
        scope, table = problem.scopes[factor], problem.tables[factor]
        known = tuple(states[variable] for variable in scope if variable in states)
        if factor in problem.functions:
            states[scope[-1]] = np.broadcast_to(table[known], _WITNESSES)
            continue
        possible = problem.logs[factor][known] > -np.inf if factor in problem.logs else table[known] > 0
        if len(known) < len(scope):  # A CPD, as they come parents first.
            states[scope[-1]] = (possible * (1 + rng.random((_WITNESSES, table.shape[-1])))).argmax(axis=1)
            possible = possible.any(axis=-1)
        alive &= possible
    return bool(alive.any())
