"""Adaptive quadrature along one axis, for many rows at once and in logarithms.

A panel's error is estimated from how badly a polynomial through its points fits: the size of the last coefficients,
and the miss at a probe just inside each end. That is far above the true error of a smooth integrand, and of its order
at a jump. A panel is also split if the slopes of the logarithm leave room for a peak between two points.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bnkit.errors import UnsupportedError

from ...distributions.gauss_rules import Rule, legendre_rule
from .substitutions import FARTHEST, Substitution

ORDER = 16
"""The points of a panel's Gauss rule. On smooth integrands, so many reach a float's precision in a few panels."""
EPSILON = 2.0**-52
_ROUNDS = 64
"""Enough halvings to use up a float's 53 bits."""
_DIVERGENT = 1e15
"""A log-density above this has no digits after the point, and comes from an integral that is infinite."""
_LOPSIDED = 8
"""A panel whose one half is this many times heavier is cut near that end, and not in the middle."""
_GRADED = np.array([[1 / 64], [1 / 16], [1 / 4]])
"""Where such a panel is cut. Steps that shrink geometrically close in on a singularity at its end."""
_PROBE = 1 - 1e-10
"""Each panel is also read just inside its ends, where a jump could hide beyond the rule's outermost points."""


def legendre(points: np.ndarray, count: int) -> np.ndarray:
    """The first Legendre polynomials at some points, along a new first axis.

    Importing those of `numpy.polynomial` would add 4% to a small run.
    """
    values = np.ones((count, *points.shape))
    values[1] = points
    for n in range(1, count - 1):
        values[n + 1] = ((2 * n + 1) * points * values[n] - n * values[n - 1]) / (n + 1)
    return values


NODES, WEIGHTS = legendre_rule(ORDER)
TO_COEFFICIENTS = legendre(NODES, ORDER) * WEIGHTS * (np.arange(ORDER) + 0.5)[:, None]
_PLACES = np.concatenate([[-_PROBE], NODES, [_PROBE]])
_GAPS = np.diff(_PLACES)


def _checks() -> np.ndarray:
    """Columns that give a panel's integral, its last two coefficients and the misses at its probes."""
    checks = np.zeros((ORDER + 2, 5))
    checks[1:-1, 0] = WEIGHTS
    checks[1:-1, 1:3] = TO_COEFFICIENTS[-2:].T
    checks[1:-1, 3:] = (legendre(_PLACES[[0, -1]], ORDER).T @ TO_COEFFICIENTS).T
    checks[0, 3] = checks[-1, 4] = -1
    checks[:, 3:] *= 4 * _GAPS[0]
    return checks


_CHECKS = _checks()
_INFLUENCE = np.concatenate([WEIGHTS[:1], WEIGHTS, WEIGHTS[:1]]) / np.array([16, *[1] * ORDER, 16])


class Sums(NamedTuple):
    """For each row, along the last axis: the log-weight, the means of what is asked for, and errors.

    `errors[0]` is the relative error of the weight, and the others are those of weight times mean, over the weight.
    """

    log: np.ndarray
    means: np.ndarray
    errors: np.ndarray


class Goal(NamedTuple):
    tolerance: float
    floor: float
    """A mean that is smaller than this need only be as accurate as one of this size."""


Integrand = Callable[[np.ndarray, np.ndarray, np.ndarray], Sums]
"""From coordinates, their rows and the logarithms of their weights in the rule, to the density there."""


class Stakes(NamedTuple):
    """How much each row of an inner integral counts in the whole, so that work is not spent on those that do not."""

    logs: np.ndarray
    highest: np.ndarray
    """The most that any row has yet given to the weight and to each mean, in logarithms. It is updated in place."""

    def slack(self, peak: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """A size that is negligible, in each row's own unit."""
        units = self.logs + peak
        np.fmax(self.highest, np.fmax.reduce(np.log(sizes) + units, axis=1), out=self.highest)
        return np.asarray(np.exp(np.fmin(self.highest[:, None] - units, 600.0)) / 100)


class Panels(NamedTuple):
    """The last axis runs over the panels. The first of the two-axis tables has the weight and then each mean."""

    owners: np.ndarray
    low: np.ndarray
    high: np.ndarray
    peak: np.ndarray
    """The logarithm of the unit of all that follows."""
    threat: np.ndarray
    """The logarithm of the weight that a peak between two points could have."""
    lean: np.ndarray
    """-1 or 1 if the misfit lies at one end, as it does beside a pole."""
    heights: np.ndarray
    sums: np.ndarray
    sizes: np.ndarray
    errors: np.ndarray
    noise: np.ndarray
    """The errors that splitting cannot lower: those of inner integrals, and rounding."""
    at_low: np.ndarray
    at_high: np.ndarray

    def select(self, which: np.ndarray) -> Panels:
        return Panels(*[field[..., which] for field in self])


def weighted(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Their product, in which what has no weight does not count, even if it is infinite or undefined."""
    return np.where(weights > 0, weights * values, 0.0)


def merge(sums: Sums, owners: np.ndarray, rows: int) -> Sums:
    """Add up the entries of each row. `owners` is sorted."""
    peak, scale, total = _by_row(sums.log, owners, rows)
    weight = total(scale)
    shares = scale / weight[owners]
    return Sums(peak + np.log(weight), total(weighted(shares, sums.means)), total(weighted(shares, sums.errors)))


def _by_row(
    logs: np.ndarray, owners: np.ndarray, rows: int
) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Each row's largest logarithm, each entry relative to it, and a function that sums entries by row."""
    if rows == 1:
        peak = logs.max(initial=-1e300, keepdims=True)
        return peak, np.exp(logs - peak), lambda table: table.sum(-1, keepdims=True)
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    present = owners[starts]

    def total(table: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
        found = np.zeros((*table.shape[:-1], rows))
        found[..., present] = combine.reduceat(table, starts, axis=-1)
        return found

    peak = np.maximum(total(logs, np.maximum), -1e300)
    return peak, np.exp(logs - peak[owners]), total


def spans(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row and the ends of each panel between the edges."""
    owners, at = np.nonzero((edges[1:] > edges[:-1]).T)
    return owners, edges[at, owners], edges[at + 1, owners]


def integrate_pieces(integrand: Integrand, edges: np.ndarray, rule: Rule) -> Sums:
    """For an integrand that is a polynomial between the edges, of a degree that the rule integrates exactly."""
    owners, low, high = spans(edges)
    half = (high - low)[:, None] / 2
    owners = owners.repeat(len(rule.points))
    weights = np.log(half * rule.weights).ravel()
    found = integrand((low[:, None] + half * (1 + rule.points)).ravel(), owners, weights)
    return merge(found._replace(log=found.log + weights), owners, edges.shape[1])


def integrate(
    integrand: Integrand, substitution: Substitution, edges: np.ndarray, goal: Goal, stakes: Stakes | None
) -> tuple[Sums, Panels]:
    rows, blur = edges.shape[1], substitution.blur()
    first, last = np.fmin.reduce(edges), np.fmax.reduce(edges)
    is_open = bool((first > substitution.low).any() or (last < substitution.high).any())
    panels = _measure(integrand, *spans(edges), blur)
    for round_ in range(_ROUNDS):
        owners, low, high = panels[:3]
        peak, scale, total = _by_row(panels.peak, owners, rows)
        sizes = total(weighted(scale, panels.sizes))
        allowed = goal.tolerance * (sizes + goal.floor * sizes[0])[:, owners]
        enough = allowed + goal.tolerance * stakes.slack(peak, sizes)[:, owners] if stakes else allowed
        errors = weighted(scale, panels.errors)
        threat = np.exp(np.minimum(panels.threat - peak[owners], 650.0))
        is_rough = ((errors > enough) & (panels.errors > panels.noise)).any(0) | (threat > enough[0])
        is_rough &= high - low > 4096 * EPSILON * (abs(low) + blur[owners]) + (1e-200 if rows == 1 else 1e-24)
        fresh = [_split(panels.select(is_rough))] if is_rough.any() else []
        for end, at, height, limit in (
            (first, low, panels.at_low, substitution.low),
            (last, high, panels.at_high, substitution.high),
        ):
            if not is_open:
                break
            # A tail that falls no slower than exp(-coordinate / its extent) holds less than this.
            beyond = weighted(scale * ((at == end[owners]) & (at != limit[owners])), height * abs(at))
            errors += beyond
            if (grows := (beyond > allowed / 16).any(0) & (abs(at) < FARTHEST)).any():
                further = np.clip(at[grows] * 1.75, -FARTHEST, FARTHEST)
                end[owners[grows]] = further
                fresh.append((owners[grows], np.minimum(at[grows], further), np.maximum(at[grows], further)))
        if not fresh or round_ == _ROUNDS - 1:
            break
        owners, low, high = map(np.concatenate, zip(*fresh, strict=True))
        added = _measure(integrand, owners, low, high, blur)
        panels = Panels(*[np.concatenate(pair, axis=-1) for pair in zip(panels, added, strict=True)])
        kept = np.flatnonzero(np.concatenate([~is_rough, np.ones(len(added.low), dtype=bool)]))
        panels = panels.select(kept[panels.owners[kept].argsort(kind="stable")])
    if peak.max() > _DIVERGENT:
        raise UnsupportedError("the weight of the runs grows without bound")
    errors[0] += threat
    sums = total(weighted(scale, panels.sums))
    errors = total(errors + weighted(scale, panels.noise))
    unit = np.where(sums[0] > 0, sums[0], np.inf)
    return Sums(peak + np.log(sums[0]), sums[1:] / unit, errors / unit), panels


def _split(panels: Panels) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Into halves, quarters where the fit is nowhere near, or pieces that shrink towards a pole."""
    is_wild = (panels.errors > 1e-2 * panels.sizes).any(0) | (panels.threat > -np.inf)
    shares = np.where(is_wild, [[0.25], [0.5], [0.75]], 0.5)
    shares = np.where(panels.lean < 0, _GRADED, np.where(panels.lean > 0, 1 - _GRADED[::-1], shares))
    edges = np.concatenate([[panels.low], panels.low + (panels.high - panels.low) * shares, [panels.high]])
    which, low, high = spans(edges)
    return panels.owners[which], low, high


def _measure(integrand: Integrand, owners: np.ndarray, low: np.ndarray, high: np.ndarray, blur: np.ndarray) -> Panels:
    half = (high - low) / 2
    coordinates = (low + half)[:, None] + half[:, None] * _PLACES
    rounding = EPSILON * (np.maximum(abs(low), abs(high)) + blur[owners])
    inset = np.minimum(half * (1 - _PROBE) + 64 * rounding, half * _GAPS[0] / 2)
    coordinates[:, 0], coordinates[:, -1] = low + inset, high - inset
    found = integrand(coordinates.ravel(), owners.repeat(ORDER + 2), np.log(half[:, None] * _INFLUENCE).ravel())
    logs = found.log.reshape(coordinates.shape)
    # A probe that rounding puts right on a pole says nothing.
    logs = np.where(logs < np.inf, logs, -np.inf)
    peak = logs.max(1)
    heights = np.exp(logs - np.maximum(peak, -1e300)[:, None])
    values = np.concatenate([[heights], weighted(heights, found.means.reshape(-1, *logs.shape))])
    checks = (values @ _CHECKS) * half[:, None]
    magnitudes = abs(values)
    sizes = (magnitudes @ _CHECKS[:, 0]) * half
    noise = sizes * (EPSILON * (8 + 4 * np.minimum(abs(peak), 1e18))) + 4 * rounding * np.ptp(
        values[..., 1:-1], axis=-1
    )
    if found.errors.any():
        noise += (weighted(heights, found.errors.reshape(-1, *logs.shape)) @ _CHECKS[:, 0]) * half
    threat = _hidden_peaks(logs, peak) + np.log(half)
    errors = abs(checks[..., 1:]).sum(-1)
    left, right = (abs(checks[..., end]) / np.maximum(sizes, 1e-300) for end in (3, 4))
    lean = (right.max(0) > _LOPSIDED * left.max(0)) * 1 - (left.max(0) > _LOPSIDED * right.max(0))
    ends = magnitudes[..., 0], magnitudes[..., -1]
    return Panels(owners, low, high, peak, threat, lean, heights.T[1:-1], checks[..., 0], sizes, errors, noise, *ends)


def _hidden_peaks(logs: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """How high a concave logarithm could rise between two points, where that is well above both."""
    threat = np.full(len(logs), -np.inf)
    steep = np.flatnonzero(peak - logs.min(1) > 8)
    if len(steep):
        logs = logs[steep]
        slopes = np.diff(logs) / _GAPS
        bounds = np.full(slopes.shape, np.inf)
        bounds[:, 1:] = logs[:, 1:-1] + np.maximum(slopes[:, :-1], 0) * _GAPS[1:]
        bounds[:, :-1] = np.minimum(bounds[:, :-1], logs[:, 1:-1] - np.minimum(slopes[:, 1:], 0) * _GAPS[:-1])
        seen = np.maximum(logs[:, 1:], logs[:, :-1])
        is_open = (bounds > seen + 1 + 1e-9 * abs(seen)) & (bounds < np.inf)
        threat[steep] = np.where(is_open, bounds, -np.inf).max(1)
    return threat


def partial_integrals(heights: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The polynomial through each column of heights at a place from -1 to 1, and its integral up to there."""
    coefficients, basis = TO_COEFFICIENTS @ heights, legendre(places, ORDER + 1)
    rising = (basis[2:] - basis[:-2]) / (2 * np.arange(1, ORDER) + 1)[:, None]
    return (coefficients * basis[:-1]).sum(0), coefficients[0] * (places + 1) + (coefficients[1:] * rising).sum(0)
