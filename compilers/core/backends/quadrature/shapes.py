"""The density, CDF and quantiles of a continuous value.

The value takes the place of one of the axes that it depends on, and is integrated last: its panels are its density.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bnkit.errors import LimitError, UnsupportedError

from ...distributions.intervals import is_step
from ...graph.reals import choose
from ...graph.tables import distinct
from .algebra import solve
from .integration import Integrator, estimate_cases
from .lowering import Integrand, Prior, new_axis
from .panels import Goal, partial_integrals
from .plans import MOST_WORK, make_plan
from .substitutions import Substitution
from .terms import Axis, Mass, Term, examples, in_order, only_if, same

_MOST_PIECES = 128
"""Each piece of a density takes integrals of its own at every point of the curve."""
_MOST_MISSING = 1e-5
"""A curve that lacks more of the mass has missed a part of the distribution, and is not shown as exact."""
_TOLERANCES = (1e-11, 1e-8, 1e-5)
"""By the number of adaptive integrals inside each other."""


class Curve(NamedTuple):
    """Polynomials on the panels of one substitution. `before` holds the mass up to each panel, and then all of it."""

    substitution: Substitution
    low: np.ndarray
    high: np.ndarray
    heights: np.ndarray
    before: np.ndarray

    @property
    def mass(self) -> float:
        return float(self.before[-1])

    def at(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The density at each value, and the mass up to it."""
        substitution = self.substitution
        inside = np.clip(values, substitution.transform.low, substitution.transform.high)
        true = substitution.coordinate(inside)
        coordinates = np.clip(true, self.low[0], self.high[-1])
        panel = np.minimum(self.high.searchsorted(coordinates), len(self.low) - 1)
        half = (self.high[panel] - self.low[panel]) / 2
        height, mass = partial_integrals(self.heights[:, panel], (coordinates - self.low[panel]) / half - 1)
        stretch = np.exp(substitution.place(coordinates, 0)[2] + substitution.log_slope(values))
        return np.where(true == coordinates, np.maximum(height, 0) / stretch, 0.0), self.before[panel] + half * mass

    def edges(self) -> np.ndarray:
        return self.substitution.place(np.append(self.low, self.high[-1]), 0)[0]


class Shape:
    """A distribution as point masses and curves, which sum to 1."""

    def __init__(self, point_masses: dict[float, float], curves: list[Curve]) -> None:
        self.point_masses = dict(sorted(point_masses.items()))
        self.curves = curves
        self._points = np.array(list(self.point_masses))
        self._steps = np.cumsum([0.0, *self.point_masses.values()])

    def without_point_masses(self) -> Shape:
        scale = 1 / sum(curve.mass for curve in self.curves)
        return Shape({}, [c._replace(heights=c.heights * scale, before=c.before * scale) for c in self.curves])

    def density(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return sum((curve.at(values)[0] for curve in self.curves), np.zeros(len(values)))

    def cdf(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            steps = self._steps[self._points.searchsorted(values, "right")]
            return np.clip(sum((curve.at(values)[1] for curve in self.curves), steps), 0.0, 1.0)

    def quantiles(self, levels: Sequence[float]) -> list[float]:
        """The least values at which the CDF reaches the levels."""
        with np.errstate(all="ignore"):
            edges = np.sort(np.concatenate([self._points, *[curve.edges() for curve in self.curves]]))
        wanted, each = np.array(levels)[:, None] - 1e-14, np.arange(len(levels))
        after = np.minimum((self.cdf(edges) < wanted).sum(1), len(edges) - 1)
        low, high = edges[np.maximum(after - 1, 0)], edges[after]
        for _ in range(8):
            with np.errstate(all="ignore"):  # a point mass may lie at infinity
                grid = np.fmin(np.linspace(low, high, 33), high).T
            after = np.clip((self.cdf(grid.ravel()).reshape(grid.shape) < wanted).sum(1), 1, 32)
            low, high = grid[each, after - 1], grid[each, after]
        return [float(f"{value:.11g}") if value not in self.point_masses else value for value in high.tolist()]


def shape_of(parts: Sequence[Integrand], log_weight: float, mean: float, variance: float) -> Shape:
    """The distribution of the target of an integrand's parts, whose weight and moments are known."""
    masses: dict[float, float] = {}
    curves = []
    with np.errstate(all="ignore"):
        pieces = [piece for part in parts for piece in _pieces(part)]
        spread = [change for piece in pieces if piece.targets[0].axes for change in _in_value(piece, mean, variance)]
        plans = [make_plan(integrand, first=axis) for integrand, axis in spread]
        if sum(plan.cost for plan in plans) > MOST_WORK:
            raise LimitError("this density would take too many steps")
        integrator = Integrator() if all(plan.adaptive_depth == 1 for plan in plans) else Integrator(MOST_WORK)
        for piece in pieces:
            if not piece.targets[0].axes:
                for value, log_mass in _point_masses(piece):
                    if mass := math.exp(log_mass - log_weight):
                        masses[value] = masses.get(value, 0.0) + mass
        for plan, (_, axis) in zip(plans, spread, strict=True):
            integrator.goal = Goal(_TOLERANCES[min(plan.adaptive_depth, len(_TOLERANCES)) - 1], 1.0)
            level = next(level for level in plan.inner if level.axis is axis)
            if (others := integrator.inside(plan, {}, 1, skip=level).log[0]) == -math.inf:
                continue
            _, panels, substitution = integrator.adapt(level, {}, 1, np.zeros(1))
            panels = panels.select(panels.low.argsort())
            scale = np.exp(panels.peak + others - log_weight)
            if (before := np.append(0.0, (panels.sums[0] * scale).cumsum()))[-1] > 1e-300:
                curves.append(Curve(substitution, panels.low, panels.high, panels.heights * scale, before))
    if not abs(sum(masses.values()) + sum(curve.mass for curve in curves) - 1) < _MOST_MISSING:
        raise UnsupportedError("this density cannot be found accurately")
    return Shape(masses, curves)


def _pieces(whole: Integrand) -> list[Integrand]:
    """Parts in which the target is smooth and, if it has axes, moves with them."""
    done, pending = [], [whole]
    while pending:
        integrand = pending.pop()
        target = integrand.targets[0]
        arms = next((arms for term in in_order([target]) if target.axes and (arms := _arms(integrand, term))), None)
        if arms is None:
            done.append(integrand)
        for condition, changes in arms or ():
            piece = integrand._replace(targets=tuple(integrand.terms.substitute([target], changes)))
            pending.append(piece.times(integrand.terms.apply(only_if, condition)).pruned())
        if len(done) + len(pending) > _MOST_PIECES:
            raise LimitError("this value has too many pieces")
    return done


def _arms(integrand: Integrand, term: Term) -> list[tuple[Term, dict[Term, Term]]]:
    """The conditions under which a term is something simpler, each with what it then is."""
    terms, operation, operands = integrand.terms, term.operation, term.operands
    if operation is np.minimum or operation is np.maximum:
        is_less = terms.apply(np.less, *operands)
        ordered = operands if operation is np.maximum else operands[::-1]
        return [(terms.apply(same, is_less, terms.constant(i)), {term: ordered[i]}) for i in (0, 1)]
    if operation is choose:
        return [(terms.apply(same, operands[0], terms.constant(i)), {term: o}) for i, o in enumerate(operands[1:])]
    if operation is np.multiply:
        for table, other in (operands, operands[::-1]):
            if not table.axes and (table.data == 0).any():
                is_zero = terms.apply(same, table, terms.zero)
                rest = terms.multiply(terms.add(table, is_zero), other)
                return [(is_zero, {term: terms.zero}), (terms.subtract(terms.one, is_zero), {term: rest})]
    if len(operands) == 1 and is_step(operation) and term.bounds[1] - term.bounds[0] < _MOST_PIECES:
        steps = map(terms.constant, range(int(term.bounds[0]), int(term.bounds[1]) + 1))
        return [(terms.apply(same, term, step), {term: step}) for step in steps]
    return []


def _point_masses(piece: Integrand) -> Iterator[tuple[float, float]]:
    target = piece.targets[0]
    values, codes = distinct(np.atleast_1d(target.data))
    index = piece.terms.table(target.scope, codes.astype(float))
    found = estimate_cases([piece._replace(targets=(index,))], True, len(values))
    return zip(values.tolist(), (np.log(found.means) + found.log_weight).tolist(), strict=True)


def _in_value(piece: Integrand, mean: float, variance: float) -> Iterator[tuple[Integrand, Axis]]:
    """The piece with its target as an axis, once for each way in which the target can have a value."""
    terms, target = piece.terms, piece.targets[0]
    if type(target) is Axis and not any(parameter.axes for parameter in piece.priors[target].parameters):
        yield piece, target
        return
    width = math.sqrt(variance)
    if not 0 < width < math.inf:
        [values] = examples(target)
        values = np.nan_to_num(values, posinf=0.0, neginf=0.0)
        mean, width = float(np.median(values)), float(np.std(values)) or 1.0
    value = new_axis(terms, target.bounds, mean, width, *target.bounds)
    if 0 < 5 * (mean - target.bounds[0]) < width:
        # Most of the mass lies close to the lower end, from which the substitution then runs on a logarithmic scale.
        mean, width = target.bounds[0], (mean - target.bounds[0]) ** 3 / variance if variance < math.inf else width
    free = {value: Prior(None, (terms.constant(mean), terms.constant(width)))}
    for axis in _last_first(piece):
        if (roots := solve(terms, target, axis, value)) is None:
            continue
        family, parameters = piece.priors[axis]
        assert family is not None
        for place, slope in roots:
            stretch = terms.apply(np.log, terms.apply(np.abs, slope))
            rest = piece._replace(priors=free | piece.priors, targets=(value,))
            yield rest.times(terms.apply(Mass(family), axis, *parameters), stretch).changed({axis: place}), value
        return
    raise UnsupportedError("this value's density has no closed form")


def _last_first(piece: Integrand) -> Iterator[Axis]:
    """The target's axes from which none of its others descends."""
    ancestors: set[Axis] = set()
    for axis, prior in reversed(piece.priors.items()):
        is_read = axis in piece.targets[0].axes
        if is_read and axis not in ancestors:
            yield axis
        if is_read or axis in ancestors:
            ancestors.update(*[parameter.axes for parameter in prior.parameters])
