"""An integrand in forms that keep their digits, by the rules of `graph/rewriting.py`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...distributions.density import LocationScale
from ...distributions.discrete import Trials
from ...distributions.numerics import log_complement
from ...distributions.transforms import LOG, LOGIT, Transform
from ...graph.ancestry import walk
from ...graph.reals import COMPARISONS, choose
from ...graph.rewriting import Rewriter
from .lowering import Integrand
from .priors import known_numbers, standardised
from .terms import Axis, Mass, Term, Terms, in_order, stays_equal

_EXACT_AT_ENDS = frozenset(
    {None, choose, np.add, np.subtract, np.multiply, np.negative, np.minimum, np.maximum, np.abs}
)
"""Formulas of these alone reach a limit at a point, and do not creep up to it over a whole tail."""
_NUDGE = 1 - 2.0**-51
"""Two roundings below 1. An answer that this changes has lost its digits to cancellation."""
_FAR = 1e5
"""A draw that lies this many widths from 0 would leave its variance fewer than 11 digits."""


class TermRewriter(Rewriter):
    """`transforms` has the transform of each axis that is integrated on panels, and so has a raw coordinate."""

    def __init__(self, terms: Terms, transforms: Mapping[Axis, Transform], *, nudged: bool) -> None:
        super().__init__(terms)
        self.terms = terms
        self.may_cancel = False
        """Whether a complement was met for which no better form is known."""
        self.close_calls: dict[Term, Term] = {}
        """Differences of two terms that have the same limit, each with its nudged form. Landmarks must move with it."""
        self._nudged = nudged
        self._transforms = transforms
        self._done: dict[Term, Term] = {}
        self._twins: dict[Term, Term | None] = {}

    def log_of_draw(self, node: Term) -> Term | None:
        return node.raw if type(node) is Axis and self._transforms.get(node) is LOG else None

    def odds_of_draw(self, node: Term) -> Term | None:
        return node.raw if type(node) is Axis and self._transforms.get(node) is LOGIT else None

    def precise(self, whole: Term) -> Term:
        """The term with each of its parts in its best form."""
        return walk([whole], self._sources, self._rebuilt, self._done)[whole]

    def _sources(self, term: Term) -> Sequence[Term]:
        if term.operands and term not in self._twins:
            self._twins[term] = self._twin(term)
        return [twin] if (twin := self._twins.get(term)) else term.operands[::-1]

    def _rebuilt(self, term: Term) -> Term:
        if twin := self._twins.get(term):
            return self._done[twin]
        return self.terms.apply(term.operation, *map(self._done.__getitem__, term.operands)) if term.operands else term

    def _twin(self, term: Term) -> Term | None:
        if type(mass := term.operation) is not Mass:
            twin = self.better(term)
        elif isinstance(mass.family, LocationScale):
            value, *shape, location, scale = term.operands
            is_plain = bool(value.axes and location.axes) or not (value.operands or location.operands)
            miss = None if is_plain else self.beside_constant(np.subtract, value, location)
            twin = miss and self.make(mass, miss, *shape, 0.0, scale)
        else:
            twin = self.log_mass(mass.family, term.operands[0], term.operands[1:], mass.tail)
        if twin is None and (position := self._cancelling(term)) is not None:
            self.may_cancel = True
            if self._nudged:
                operands = list(term.operands)
                operands[position] = self.make(_rounded_down, operands[position])
                twin = self.make(term.operation, *operands)
        elif twin is None and term.operation is np.subtract and (creeping := _creeping(*term.operands)):
            self.may_cancel = True
            moved = [self.terms.scaled(_NUDGE, own) if own is creeping else own for own in term.operands]
            self.close_calls[term] = self.terms.subtract(*moved)
        # The variables that a factor names are summed over, so it may not lose one.
        return twin if twin and twin is not term and set(twin.scope) == set(term.scope) else None

    def _cancelling(self, term: Term) -> int | None:
        """The position of an operand that is taken from a number which it may approach without limit."""
        if type(mass := term.operation) is Mass and isinstance(mass.family, Trials):
            if mass.family.is_one_trial and term.operands[0].number == 1:
                return None
            level, position = 1.0, len(term.operands) - 1
        elif term.operation is log_complement:
            level, position = 1.0, 0
        elif term.operation is np.subtract and not (term.operands[0].axes and term.operands[1].axes):
            position = int(not term.operands[0].axes)
            level = term.operands[1 - position].number or math.nan
        else:
            return None
        low, high = (operand := term.operands[position]).bounds
        is_near = low <= level == 1 <= high or math.isclose(level, high) or math.isclose(level, low)
        if not is_near or not operand.axes or operand.operation is _rounded_down:
            return None
        if operand.operation is stays_equal or operand.operation in COMPARISONS:
            return None  # The complement of a truth is exact.
        return position if _creeps(operand) else None


def _creeps(term: Term) -> bool:
    return any(part.operation not in _EXACT_AT_ENDS for part in in_order([term]))


def _creeping(first: Term, second: Term) -> Term | None:
    """The one of two terms that may creep up to a limit which they share."""
    if (
        first.axes
        and second.axes
        and 0 < first.bounds[1] < math.inf
        and math.isclose(first.bounds[1], second.bounds[1])
    ):
        return next(filter(_creeps, (second, first)), None)
    return None


def _rounded_down(value: np.ndarray) -> np.ndarray:
    return value * _NUDGE


def without_offsets(integrand: Integrand) -> Integrand:
    """Each draw that lies far from 0 as its location plus a draw about 0, so that the location can cancel."""
    for axis in list(integrand.priors):
        prior = integrand.priors.get(axis)
        form = prior and known_numbers(prior.parameters) and standardised(integrand.terms, prior)
        if form and abs(form.location.data) > _FAR * form.scale.data > 0:
            integrand = form.in_place_of(axis, integrand)
    return integrand
