"""What the form of a term shows: its degree as a polynomial, and where it equals a given value."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np

from ...distributions.discrete import Categorical, Trials
from ...distributions.intervals import is_step
from ...graph.reals import COMPARISONS, choose
from ...graph.values import Operation
from .lowering import is_constant, is_piecewise
from .terms import Axis, Mass, Term, Terms, in_order, stays_equal

Degree: TypeAlias = dict[Axis, float]

_LINEAR = frozenset({np.add, np.subtract, np.negative, np.abs, np.minimum, np.maximum, choose})
_BENDS = frozenset({np.abs, np.square, np.cosh, np.hypot, np.sin, np.cos, np.tan, np.mod, np.fmod})
_STRAIGHT = frozenset({None, np.add, np.subtract, np.negative, choose})
_MOST_PARTS = 200
"""Each part is expanded anew, so the search costs the square of their number."""
_INVERSES: dict[Operation, tuple[Operation, Operation]] = {
    np.tanh: (np.arctanh, lambda y: np.where(abs(y) < 1, 1 / (1 - y * y), np.nan)),
    np.arctan: (np.tan, lambda y: np.where(abs(y) < math.pi / 2, 1 / np.cos(y) ** 2, np.nan)),
    np.log2: (np.exp2, lambda y: np.exp2(y) * math.log(2)),
    np.log1p: (np.expm1, lambda y: np.exp(y)),
    np.expm1: (np.log1p, lambda y: np.where(y > -1, 1 / (1 + y), np.nan)),
}
"""Each with its derivative, which is NaN outside its range."""


class Degrees:
    """The degree in each axis of terms and of their exponentials, between corners; inf for no polynomial."""

    def __init__(self, terms: Terms, roots: Iterable[Term]) -> None:
        self.terms = terms
        self.of: dict[Term, Degree] = {}
        self.of_exp: dict[Term, Degree] = {}
        self.broken: set[Axis] = set()
        """The axes along which there are corners or jumps."""
        for term in in_order(roots):
            self.of[term] = self._degree(term) if term.axes else {}
            self.of_exp[term] = self._exp_degree(term) if term.axes else {}
            if term.operation is not None and (is_piecewise(term) or _is_flat_density(term)):
                self.broken |= term.axes

    def _degree(self, term: Term) -> Degree:
        operation, operands = term.operation, term.operands
        if operation is None:
            return dict.fromkeys(term.axes, 1)
        parts = [self.of[operand] for operand in operands]
        if operation in _LINEAR:
            return _largest(parts)
        if operation is np.multiply:
            return total(parts)
        if operation is np.divide and not any(parts[1].values()):
            return parts[0]
        if operation is np.power and _is_count(operands[1]):
            return _times(operands[1].bounds[1], parts[0])
        if operation is np.exp:
            return self.of_exp[operands[0]]
        is_flat = not any(degree for part in parts for degree in part.values())
        if operation is stays_equal and all(degree < math.inf for part in parts for degree in part.values()):
            return {}
        if is_flat or operation in COMPARISONS or (len(parts) == 1 and is_step(operation) and has_few_steps(term)):
            return {}
        return dict.fromkeys(term.axes, math.inf)

    def _exp_degree(self, term: Term) -> Degree:
        operation, operands = term.operation, term.operands
        if not any(self.of[term].values()):
            return {}
        if operation is np.log:
            return self.of[operands[0]]
        if operation is np.add:
            return total([self.of_exp[operand] for operand in operands])
        if operation is choose:
            return _largest([self.of_exp[operand] for operand in operands])
        if operation is np.multiply:
            for times, other in (operands, operands[::-1]):
                if _is_count(times):
                    return _times(times.bounds[1], self.of_exp[other])
        if _is_flat_density(term) and not (operands[1].axes or operands[2].axes):
            return {}
        if type(operation) is Mass and not operands[0].axes:
            family, parameters = operation.family, operands[1:]
            if isinstance(family, Trials) and not family.infinite:
                return _times(family.largest(*[own.bounds for own in parameters]), self.of[parameters[-1]])
            if isinstance(family, Categorical) and is_constant(reduce(self.terms.add, parameters)):
                return _largest([self.of[weight] for weight in parameters])
        return dict.fromkeys(term.axes, math.inf)


def _is_flat_density(term: Term) -> bool:
    return type(mass := term.operation) is Mass and mass.family.continuous and mass.family.is_flat


def has_few_steps(term: Term) -> bool:
    low, high = term.operands[0].bounds
    return high - low <= 4096 or term.operation is np.sign


def _is_count(term: Term) -> bool:
    return not term.axes and term.bounds[0] >= 0 and bool(np.all(term.data % 1 == 0))


def total(parts: Iterable[Degree]) -> Degree:
    found: Counter[Axis] = Counter()
    for part in parts:
        found.update(part)
    return found  # type: ignore[return-value]


def _largest(parts: Iterable[Degree]) -> Degree:
    found: Degree = {}
    for part in parts:
        for axis, degree in part.items():
            found[axis] = max(found.get(axis, 0), degree)
    return found


def _times(factor: float, part: Degree) -> Degree:
    return {axis: factor * degree for axis, degree in part.items()} if factor else {}


def coefficients(terms: Terms, term: Term, axis: Axis) -> list[Term] | None:
    """The term as a polynomial in the axis of degree 2 at most, lowest power first; None if it is none."""
    found: dict[Term, list[Term]] = {}
    for part in in_order([term]):
        own: list[Term] | None = [terms.zero, terms.one] if part is axis else [part]
        if part.operation is not None and axis in part.axes:
            own = _combined(terms, part, [found[operand] for operand in part.operands])
        if own is None or len(own) > 3:
            return None
        while len(own) > 1 and own[-1] is terms.zero:
            own.pop()
        found[part] = own
    return found[term]


def _combined(terms: Terms, term: Term, parts: list[list[Term]]) -> list[Term] | None:
    operation = term.operation
    if operation in (np.add, np.subtract, np.negative):
        return [terms.apply(operation, *column) for column in zip_longest(*parts, fillvalue=terms.zero)]
    if operation is choose and len(parts[0]) == 1:
        return [terms.apply(choose, parts[0][0], *column) for column in zip_longest(*parts[1:], fillvalue=terms.zero)]
    if operation is np.divide and len(parts[1]) == 1:
        return [terms.divide(part, parts[1][0]) for part in parts[0]]
    if operation is np.power and term.operands[1].number == 2:
        operation, parts = np.multiply, [parts[0], parts[0]]
    if operation is not np.multiply:
        return None
    product = [terms.zero] * (len(parts[0]) + len(parts[1]) - 1)
    for i, first in enumerate(parts[0]):
        for j, second in enumerate(parts[1]):
            product[i + j] = terms.add(product[i + j], terms.multiply(first, second))
    return product


class Root(NamedTuple):
    """A value of an axis, and how fast it moves with the value sought. That is NaN where it is no solution."""

    place: Term
    slope: Term


def solve(terms: Terms, term: Term, axis: Axis, value: Term) -> list[Root] | None:
    """The values of the axis at which the term has the given value; None if they have no closed form."""
    roots = [Root(value, terms.one)]
    while term is not axis:
        holders = [position for position, operand in enumerate(term.operands) if axis in operand.axes]
        if len(holders) == 1 and term.operation is not choose:
            steps = [_undo(terms, term, holders[0], root.place) for root in roots]
            term = term.operands[holders[0]]
        elif term.operation is np.multiply and term.operands[0] is term.operands[1]:
            steps = [_undo_power(terms, root.place, terms.constant(2.0)) for root in roots]
            term = term.operands[0]
        else:
            steps = [_solve_quotient(terms, term, axis, root.place) for root in roots]
            term = axis
        if None in steps:
            return None
        pairs = [(root, step) for root, own in zip(roots, steps, strict=True) for step in own or ()]
        roots = [Root(step.place, terms.multiply(root.slope, step.slope)) for root, step in pairs]
        if len(roots) > 16:
            return None
    return roots


def _undo(terms: Terms, term: Term, position: int, value: Term) -> list[Root] | None:
    """What one operand must be for the term to have a value."""
    operation, other, one = term.operation, term.operands[-1 - position], terms.one
    if operation is np.add:
        return [Root(terms.subtract(value, other), one)]
    if operation is np.subtract:
        return [Root(terms.subtract(other, value) if position else terms.add(value, other), one)]
    if operation is np.negative:
        return [Root(terms.scaled(-1.0, value), one)]
    if operation is np.multiply:
        return [Root(terms.divide(value, other), terms.divide(one, other))]
    if operation is np.divide:
        place = terms.divide(other, value) if position else terms.multiply(value, other)
        return [Root(place, terms.divide(place, value) if position else other)]
    if operation is np.exp or (operation is np.power and position):
        rate = one if operation is np.exp else terms.apply(np.log, other)
        return [Root(terms.divide(terms.apply(np.log, value), rate), terms.divide(one, terms.multiply(value, rate)))]
    if operation is np.log:
        return [Root(place := terms.apply(np.exp, value), place)]
    if operation in _INVERSES:
        inverse, derivative = _INVERSES[operation]
        return [Root(terms.apply(inverse, value), terms.apply(derivative, value))]
    if operation is np.abs:
        slope = _unless_negative(terms, value)
        return [Root(value, slope), Root(terms.scaled(-1.0, value), slope)]
    if operation is np.sqrt:
        return _undo_power(terms, value, terms.constant(0.5))
    return _undo_power(terms, value, other) if operation is np.power else None


def _unless_negative(terms: Terms, value: Term) -> Term:
    return terms.apply(choose, terms.apply(np.less, value, terms.zero), terms.one, terms.constant(math.nan))


def _undo_power(terms: Terms, value: Term, exponent: Term) -> list[Root] | None:
    if not (power := exponent.number):
        return None
    roots = []
    for sign in (1.0, -1.0) if power % 1 == 0 else (1.0,):
        size = terms.scaled(sign**power, value)
        place = terms.apply(np.sqrt, size) if power == 2 else terms.apply(np.power, size, terms.constant(1 / power))
        slope = terms.multiply(terms.divide(place, terms.scaled(power, size)), _unless_negative(terms, size))
        roots.append(Root(terms.scaled(sign, place), slope))
    return roots


def _solve_quotient(terms: Terms, term: Term, axis: Axis, value: Term) -> list[Root] | None:
    """For a polynomial of low degree, or one over another."""
    over, under = term.operands if term.operation is np.divide else (term, terms.one)
    found = coefficients(terms, terms.subtract(over, terms.multiply(value, under)), axis)
    if found is None or len(found) == 1:
        return None if found is None else []
    if len(found) == 2:
        places, rate = [terms.divide(terms.scaled(-1.0, found[0]), found[1])], found[1]
    else:
        c, b, a = found
        rate = terms.apply(np.sqrt, terms.subtract(terms.multiply(b, b), terms.scaled(4.0, terms.multiply(a, c))))
        # This form loses no digits, and is right when `a` is 0.
        q = terms.scaled(-0.5, terms.add(b, terms.apply(np.copysign, rate, b)))
        places = [terms.divide(q, a), terms.divide(c, q)]
    return [Root(place, terms.divide(terms.substitute([under], {axis: place})[0], rate)) for place in places]


def vertices(terms: Terms, term: Term, axis: Axis) -> list[Term]:
    """Where the parts of a term that are quadratic in the axis turn."""
    places, pending, seen = [], [term], {term}
    while pending and len(seen) < _MOST_PARTS:
        part = pending.pop()
        if (found := coefficients(terms, part, axis)) is None:
            fresh = [operand for operand in part.operands if axis in operand.axes and operand not in seen]
            seen.update(fresh)
            pending += fresh
        elif len(found) == 3:
            places.append(terms.divide(terms.scaled(-0.5, found[1]), found[2]))
    return places


def is_bent(term: Term) -> bool:
    """Whether the term may turn back along an axis."""
    repeats = curves = False
    for part in in_order([term]):
        operation, operands = part.operation, part.operands
        if operation in _BENDS or type(operation) is Mass:
            return True
        if operation is np.power and operands[0].bounds[0] < 0:
            return True
        repeats |= sum(len(operand.axes) for operand in operands) > len(part.axes)
        is_scaling = operation in (np.multiply, np.divide) and not operands[1].axes
        curves |= not (operation in _STRAIGHT or is_scaling or (operation is np.multiply and not operands[0].axes))
    return repeats and curves
