"""How much weight could lie in the rows that likelihood weighting did not draw.

After n rows, a set of rows with a chance of about 1 / n may still be unseen. By Hölder's inequality, its expected sum
of weights is at most (n E[w^k])^(1/k) for any power k. The limit of high powers is the largest weight.
"""

from __future__ import annotations

from collections.abc import Iterator
from math import log, prod

import numpy as np

from ..inference.arithmetic import align
from ..inference.index import Index, one_hot
from ..inference.problem import Findings, Scope, restrict
from ..model import FloatArray

_POWERS = np.array([2.0, 3.0, 6.0, 24.0])
"""The powers k that are tried. Each gives a valid bound, and the least is used."""
_MOST_CELLS = 1 << 14
"""A table of this size takes about as long as drawing one variable for the usual number of rows."""
_MOST_CPD_CELLS = 1 << 20
"""Summing over a larger CPD would cost more than the sampling, so its variable is maximised over instead."""

Factor = tuple[Scope, FloatArray]
"""Logarithms. While moments are taken, the last axis is that of the powers."""


def log_likelihood(index: Index, variable: int, state: int) -> FloatArray:
    """The log-probability of a variable's state, for each combination of its parents."""
    table = index.tables[variable]
    with np.errstate(divide="ignore"):
        found: FloatArray = np.log(table == state if variable in index.functions else table[..., state], dtype=float)
    return found


def log_largest_weight(index: Index, findings: Findings) -> float:
    """A quick bound, which takes each factor at its own maximum."""
    return sum(float(table.max()) for _, table in _factors(index, findings))


def log_unseen_weight(index: Index, findings: Findings, drawn: int) -> float:
    """A tighter bound, which knows how unlikely the heaviest rows are.

    The moments are summed from children to parents. Where a table would grow too large, a factor is taken at its
    maximum over the variable instead, as in mini-bucket elimination, which can only raise them.
    """
    buckets: dict[int, list[Factor]] = {}

    def put(scope: Scope, table: FloatArray) -> None:
        buckets.setdefault(max(scope, default=-1), []).append((scope, table))

    for scope, table in _factors(index, findings):
        put(scope, table[..., None] * _POWERS)
    for variable in reversed(index.ancestors(findings.variables())):
        if variable not in buckets:
            continue
        is_summed = prod(index.sizes[each] for each in index.families[variable]) <= _MOST_CPD_CELLS
        groups = [_log_cpd(index, findings, variable)] if is_summed else []
        for factor in sorted(buckets.pop(variable), key=lambda factor: factor[1].size):
            for place, group in enumerate(groups):
                if prod(index.sizes[each] for each in {*group[0], *factor[0]}) <= max(
                    _MOST_CELLS, group[1][..., 0].size
                ):
                    groups[place] = _product(group, factor)
                    break
            else:
                groups.append(factor)
        for place, (scope, table) in enumerate(groups):
            combine = np.logaddexp if is_summed and not place else np.maximum
            put(tuple(each for each in scope if each != variable), combine.reduce(table, scope.index(variable)))
    moments = sum((table for _, table in buckets.get(-1, ())), np.zeros(len(_POWERS)))
    return float(((moments + log(drawn)) / _POWERS).min())


def _factors(index: Index, findings: Findings) -> Iterator[Factor]:
    for variable, state in findings.observed.items():
        yield restrict(index.families[variable][:-1], log_likelihood(index, variable, state), findings.observed)
    for scope, table in findings.weights.items():
        yield restrict(scope, np.asarray(table, dtype=float), findings.observed)


def _log_cpd(index: Index, findings: Findings, variable: int) -> Factor:
    table = index.tables[variable]
    if variable in index.functions:
        table = one_hot(table, index.sizes[variable])
    with np.errstate(divide="ignore"):
        return restrict(index.families[variable], np.log(table)[..., None], findings.observed)


def _product(first: Factor, second: Factor) -> Factor:
    scope = tuple(sorted({*first[0], *second[0]}))
    left, right = (align(table, (*own, "power"), (*scope, "power")) for own, table in (first, second))
    return scope, left + right
