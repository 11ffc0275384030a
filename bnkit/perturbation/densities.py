"""Distances between two continuous answers, from their densities and CDFs.

The line is cut into cells. Where a Gauss rule on the densities agrees with the CDFs, it is trusted for the divergence.
Other cells hold a jump or a pole, and are split until they are too light to matter.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..answers import Continuous
from ..model import FloatArray

Distances = dict[str, float]
"""By metric, without those that have no meaning. That of the expectation keeps its sign."""

_POINTS, _WEIGHTS = (np.array(np.polynomial.legendre.leggauss(5)) + np.array([[1], [0]])) / 2
"""The Gauss-Legendre rule of five points, on the unit interval."""

_EVEN = np.linspace(0, 1, 25)
_HALVES = 0.5 ** np.arange(15)
_SPLIT = np.union1d(_HALVES, 1 - _HALVES)
"""Where a cell is split: finely at both ends, where poles lie."""
_ROUNDS, _MOST_SPLIT = 4, 16
"""How often cells are split, and how many each time. Three splits narrow a pole to 1e-13 of its cell."""
_LIGHT = 1e-11
"""A cell that holds less probability cannot change a distance in the digits that are shown."""
_FADING = 1e-9
"""A density that falls to this share of its peak is in a tail, where a 0 is too faint to compute and not impossible."""


def divergence(base: FloatArray, moved: FloatArray) -> FloatArray:
    """Terms that sum to KL(moved || base) if both sum to the same. None is negative, so no digits cancel."""
    with np.errstate(all="ignore"):
        change = moved / base - 1
        series = change**2 * (1 / 2 - change * (1 / 6 - change * (1 / 12 - change / 20)))
        near = base * np.where(abs(change) < 1e-3, series, (1 + change) * np.log1p(change) - change)
        terms = np.where(abs(change) < 0.5, near, moved * (np.log(moved) - np.log(base) - 1) + base)
    return np.where(moved > 0, terms, base)


def density_distances(base: Continuous, moved: Continuous) -> Distances:
    """The Kolmogorov-Smirnov and total variation distances and, where it can be told, the divergence."""
    pair = (base, moved)
    atoms = np.array(sorted({*base.point_masses, *moved.point_masses}))
    masses = np.array([[answer.point_masses.get(atom, 0.0) for atom in atoms.tolist()] for answer in pair])

    def smooth_cdfs(x: FloatArray) -> FloatArray:
        """Without the point masses."""
        steps = np.concatenate([np.zeros((2, 1)), masses.cumsum(1)], 1)[:, atoms.searchsorted(x, "right")]
        return np.array([answer.cdf(x) for answer in pair]) - steps

    def density_gap(x: FloatArray) -> FloatArray:
        return moved.density(x) - base.density(x)

    tolerance = max(_LIGHT, *(answer.error_estimate or 0 for answer in pair))
    edges = _first_edges(pair)[None]
    kl = float(divergence(*masses).sum())
    places, gaps, is_fading = [], [], False
    for number in range(_ROUNDS):
        widths = np.diff(edges).ravel()
        starts = edges[:, :-1].ravel()
        points = starts[:, None] + widths[:, None] * _POINTS
        heights = np.array([answer.density(points) for answer in pair])
        peak = heights[0][np.isfinite(heights[0])].max(initial=0)
        is_fading |= not number and bool(((heights[0] > 0) & (heights[0] < _FADING * peak)).any())
        cdfs = smooth_cdfs(edges)
        weights = np.maximum(np.diff(cdfs), 0).reshape(2, -1)
        with np.errstate(invalid="ignore"):
            miss = np.nan_to_num(abs(heights @ _WEIGHTS * widths - weights).max(0), nan=np.inf)
        is_smooth = miss <= tolerance + 1e-9 * weights.max(0)
        spans = _WEIGHTS * widths[is_smooth, None]
        terms = divergence(*heights[:, is_smooth]) * spans
        # Far in a tail a density underflows to 0 without being 0.
        kl += float(terms[np.isfinite(terms) | (heights[1, is_smooth] * spans > tolerance)].sum())
        places.append(points.ravel())
        gaps.append((heights[1] - heights[0]).ravel())
        rough = np.flatnonzero(~is_smooth)
        rough = rough[np.argsort(-miss[rough])]
        is_split = (np.arange(len(rough)) < _MOST_SPLIT) & (widths[rough] > 1e-12 * abs(starts[rough]))
        is_split &= number < _ROUNDS - 1
        whole = weights[:, rough[~is_split]]
        kl += float(divergence(*whole[:, whole.max(0) > tolerance]).sum())
        if not is_split.any():
            break
        edges = starts[rough[is_split], None] + widths[rough[is_split], None] * _SPLIT
    # The CDFs are furthest apart where the densities cross, or at a point mass.
    turns = np.unique([*_crossings(np.concatenate(places), np.concatenate(gaps), density_gap), *atoms])
    apart = np.diff(smooth_cdfs(turns), axis=0)[0] if len(turns) else np.zeros(0)
    jumps = masses[1] - masses[0]
    steps = np.concatenate([[0], jumps.cumsum()])
    ks = max(abs(apart + steps[atoms.searchsorted(turns, side)]).max(initial=0) for side in ("left", "right"))
    tvd = (abs(np.diff([0, *apart, -steps[-1]])).sum() + abs(jumps).sum()) / 2
    found = {"ks": float(ks), "tvd": float(tvd)}
    return found if is_fading and kl == np.inf and (masses[0] > 0).all() else found | {"kl": kl}


def _first_edges(pair: tuple[Continuous, Continuous]) -> FloatArray:
    """Even cells over what is worth plotting, and ever wider ones over the tails."""
    marks = [mark for answer in pair for mark in answer.span]
    low, high = min(marks), max(marks)
    tails = (high - low) * 1.5 ** np.arange(-8.0, 48)
    edges = [low + (high - low) * _EVEN, marks, list(pair[0].quantiles.values())]
    for end, sign, total in (low, -1, 0), (high, 1, 1):
        if any(abs(answer.cdf(np.nextafter(end, sign * np.inf)) - total) > _LIGHT / 100 for answer in pair):
            edges.append(end + sign * tails)
    return np.unique(np.concatenate(edges))


def _crossings(places: FloatArray, gaps: FloatArray, gap_at: Callable[[FloatArray], FloatArray]) -> FloatArray:
    """Where the gap between the densities changes sign, by passing through 0 or by a jump."""
    order = np.argsort(places)
    order = order[np.isfinite(gaps[order]) & (gaps[order] != 0)]
    places, signs = places[order], np.sign(gaps[order])
    changes = np.flatnonzero(signs[1:] != signs[:-1])
    low, high, sign = places[changes], places[changes + 1], signs[changes, None]
    rows = np.arange(len(changes))
    # More than a few are the noise of two densities that are the same.
    for _ in range(_ROUNDS if 0 < len(changes) <= _MOST_SPLIT else 0):
        grid = low[:, None] + (high - low)[:, None] * _EVEN
        first = np.maximum((gap_at(grid) * sign <= 0).argmax(1), 1)
        low, high = grid[rows, first - 1], grid[rows, first]
    return (low + high) / 2
