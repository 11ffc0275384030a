"""The graph's formulas as functions of the axes of an integral and of the discrete variables that are summed.

A term evaluates to an array with an axis for each variable in its scope, and a last one for the points.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bnkit.errors import LimitError

from ...distributions.family import Family
from ...distributions.intervals import ANYTHING, Interval
from ...distributions.numerics import Floats
from ...graph.reals import Expressions, bounds_of_result
from ...graph.tables import cells, joined, shape_over, spread
from ...graph.values import Operation, Real, Scope, Variable

Points: TypeAlias = "dict[Term, np.ndarray]"
"""The values of some axes, each with one entry for each point."""

_MOST_AXES = 500
"""Each term holds the set of its axes, so a sum of many draws takes memory that grows with their square."""
_MOST_CELLS = 1 << 16
"""A term is computed for each of its cells at each of hundreds of points."""
_TIE = 1e-13
"""Numbers within a few hundred roundings of each other count as equal."""
_NO_AXES: frozenset[Axis] = frozenset()


class Term(Real):
    """A node that knows the `axes` and the `scope` of variables that it depends on.

    Without an operation it is an axis or, if it has no `axes`, the number or table `data`.
    """

    __slots__ = ("axes", "data", "scope", "serial")

    def __init__(self, serial: int, scope: Scope, bounds: Interval, data: Any = None) -> None:
        self.serial = serial
        self.scope = scope
        self.bounds = bounds
        self.data = data
        self.operation: Any = None
        self.operands: tuple[Term, ...] = ()
        self.axes = _NO_AXES

    @property
    def number(self) -> float | None:
        """Its value, if it has only one."""
        return None if self.axes or self.scope else float(self.data)


class Axis(Term):
    """A continuous variable. `data` holds a few ordinary values of it, at which identities are tested."""

    __slots__ = ("raw",)

    def __init__(self, serial: int, bounds: Interval, examples: np.ndarray) -> None:
        super().__init__(serial, (), bounds, examples)
        self.axes = frozenset({self})
        self.raw = Term(serial, (), ANYTHING)
        """The coordinate on which its prior is computed without loss, such as the logarithm of a tiny value."""
        self.raw.axes = self.axes


class Terms(Expressions[Term]):
    """Makes the terms of one problem."""

    def __init__(self) -> None:
        self._serials = count()
        super().__init__()

    def axis(self, bounds: Interval, examples: np.ndarray) -> Axis:
        return Axis(next(self._serials), bounds, examples)

    def constant(self, number: float) -> Term:
        if (term := self._known.get(number)) is None:
            bounds = (number, number) if number == number else ANYTHING
            term = self._known[number] = Term(next(self._serials), (), bounds, np.float64(number))
        return term

    def table(self, scope: Scope, table: np.ndarray) -> Term:
        key = (scope, table.tobytes())
        if (term := self._known.get(key)) is None:
            low, high = float(table.min()), float(table.max())
            if low == high or not scope:
                return self.constant(low)
            bounds = (low, high) if low < high else ANYTHING
            term = self._known[key] = Term(next(self._serials), scope, bounds, table.reshape(*shape_over(scope), 1))
        return term

    def every_state(self, variable: Variable) -> Term:
        """A log-weight of 0 that keeps a variable among those that are summed."""
        return Term(next(self._serials), (variable,), (0.0, 0.0), np.zeros((variable.size, 1)))

    def _made(self, operation: Operation, operands: tuple[Term, ...]) -> Term:
        scope: Scope = ()
        axes = _NO_AXES
        for operand in operands:
            if operand.scope:
                scope = joined(scope, operand.scope)
            if not operand.axes <= axes:
                axes = axes | operand.axes if axes else operand.axes
        if len(axes) > _MOST_AXES:
            raise LimitError(f"one value depends on more than {_MOST_AXES} continuous draws")
        if scope and cells(scope) > _MOST_CELLS:
            raise LimitError(f"a continuous value depends on discrete ones with more than {_MOST_CELLS:,} cases")
        term = Term(next(self._serials), scope, ANYTHING)
        term.operation, term.operands = operation, operands
        if not axes:
            value = _compute(term, [operand.data for operand in operands])
            return self.table(scope, np.ascontiguousarray(value)) if scope else self.constant(float(value))
        term.axes, term.bounds = axes, bounds_of_result(operation, operands)
        return term

    def add(self, first: Term, second: Term) -> Term:
        return self.apply(np.add, first, second)

    def subtract(self, first: Term, second: Term) -> Term:
        return self.apply(np.subtract, first, second)

    def multiply(self, first: Term, second: Term) -> Term:
        return self.apply(np.multiply, first, second)

    def divide(self, first: Term, second: Term) -> Term:
        return self.apply(np.divide, first, second)

    def scaled(self, factor: float, term: Term) -> Term:
        return self.apply(np.multiply, self.constant(factor), term)

    def substitute(self, terms: Sequence[Term], changes: Mapping[Term, Term]) -> list[Term]:
        new = dict(changes)
        for term in in_order(terms):
            if term not in new and not new.keys().isdisjoint(term.operands):
                new[term] = self.apply(term.operation, *[new.get(operand, operand) for operand in term.operands])
        return [new.get(term, term) for term in terms]


def in_order(terms: Iterable[Term]) -> list[Term]:
    """The terms with all their parts, in the order in which they were made."""
    found = fresh = set(terms)
    while fresh := {operand for term in fresh for operand in term.operands} - found:
        found |= fresh
    return sorted(found, key=attrgetter("serial"))


def aligned(values: Iterable[np.ndarray], terms: Iterable[Term], scope: Scope) -> list[np.ndarray]:
    """The values of some terms, ready to broadcast over a scope that includes their own."""
    return [spread(value, own.scope, scope) if own.scope else value for value, own in zip(values, terms, strict=True)]


def _compute(term: Term, values: list[np.ndarray]) -> np.ndarray:
    if scope := term.scope:
        values = aligned(values, term.operands, scope)
    result = np.asarray(term.operation(*values), dtype=float)
    if scope and result.shape[:-1] != (shape := shape_over(scope)):
        return np.broadcast_to(result, (*shape, result.shape[-1] if result.ndim else 1))
    return result


class Program:
    """Some terms, ready to be evaluated many times."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = terms
        self.order = in_order(terms)

    @property
    def work(self) -> int:
        """About how many passes over the points one evaluation makes."""
        return sum([cells(t.scope) * getattr(t.operation, "work", 1) for t in self.order if t.operation is not None])

    def __call__(self, points: Points) -> list[np.ndarray]:
        found: dict[Term, np.ndarray] = {}
        for term in self.order:
            if term.operation is not None:
                found[term] = _compute(term, [found[operand] for operand in term.operands])
            else:
                found[term] = points[term] if term.axes else term.data
        return [found[term] for term in self.terms]


def examples(*terms: Term) -> list[np.ndarray]:
    """The terms' values at the ordinary points of their axes."""
    return Program(terms)({axis: axis.data for term in terms for axis in term.axes})


def take(points: Points, rows: np.ndarray | slice) -> Points:
    return {axis: values[rows] for axis, values in points.items()}


# The operations of terms that are not NumPy's own.


class Mass(NamedTuple):
    """The log-probability or log-density of the first operand. The value `tail` stands for all from it on."""

    family: Family
    tail: int | None = None
    work: int = 8

    def __call__(self, value: Floats, *parameters: Floats) -> Floats:
        parameters = tuple(self.family.made_valid(parameters))
        logs = self.family.log_mass(value, *parameters)
        if self.tail is None:
            return logs
        return np.where(value == self.tail, np.fmin(self.family.log_tail(self.tail, *parameters), 0.0), logs)


def close(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second) | (abs(first - second) < _TIE * (abs(first) + abs(second)))


def stays_equal(*pairs: np.ndarray) -> np.ndarray:
    """Whether the first pair is equal, and so is one of two pairs close by: a tie at one point alone is none."""
    here, before, after = (close(pairs[index], pairs[index + 1]) for index in (0, 2, 4))
    return here & (before | after)


def same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Equality of whole numbers, which needs no care about ties."""
    return first == second


def only_if(truth: np.ndarray) -> np.ndarray:
    """The log-weight that keeps the runs on which a truth holds."""
    return np.where(truth == 1, 0.0, -math.inf)
