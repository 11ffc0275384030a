"""The curve of a distance between the points where it was computed. What is smooth is its slope, distance / |eps|."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from ..model import FloatArray

SHARE = 0.1
"""How far a parameter moves each way by default, as a share of its value."""
_MOST_DEGREE = 7
"""Above this, a polynomial through evenly spaced points starts to swing between them."""
_ROUGH = 2e-3
"""A miss of this share of the curve's height would just show in a plot."""
_PEAKS, _CLIMBS = 4, 36
"""How many of the highest peaks are climbed, and in how many steps at most."""
_LEVEL = 1e-7
"""Heights that differ by less than this share are the same in the digits that are shown."""
_GOLDEN = (3 - math.sqrt(5)) / 2


def _sides(eps: FloatArray) -> Iterator[tuple[int, np.ndarray]]:
    """The two sides of 0 need not join smoothly."""
    return ((sign, own) for sign in (-1, 1) if (own := eps * sign > 0).any())


def _polynomial(eps: FloatArray, values: FloatArray, degree: int, x: FloatArray) -> FloatArray:
    reach = abs(eps).max()
    return np.polyval(np.polyfit(eps / reach, values, degree), x / reach)


def interpolated(eps: FloatArray, slopes: FloatArray, x: FloatArray) -> FloatArray:
    """By a polynomial on each side, or by straight lines if the curve was so rough that it took many points."""
    result = np.zeros(len(x))
    for sign, own in _sides(eps):
        degree = int(own.sum()) - 1
        is_smooth = degree <= _MOST_DEGREE
        side = _polynomial(eps[own], slopes[own], degree, x) if is_smooth else np.interp(x, eps[own], slopes[own])
        result = np.where(x * sign > 0, side, result)
    return np.maximum(result, 0)


def is_rough(eps: FloatArray, slopes: FloatArray) -> bool:
    """Whether a polynomial of one degree less would miss the points noticeably, or they are too many for one."""
    if any(own.sum() > _MOST_DEGREE + 1 for _, own in _sides(eps)):
        return True
    misses = [
        abs(_polynomial(eps[own], slopes[own], int(own.sum()) - 2, eps[own]) - slopes[own]).max()
        for _, own in _sides(eps)
        if own.sum() > 2
    ]
    return bool(max(misses, default=0) > _ROUGH * slopes.max())


def jumps_at_zero(eps: FloatArray, slopes: FloatArray) -> bool:
    """Whether the distance does not shrink with eps, as when a point mass moves."""
    for _, own in _sides(eps):
        nearest = (slopes * abs(eps))[own][np.argsort(abs(eps[own]))][:2]
        if len(nearest) == 2 and nearest[0] > 0.95 * nearest[1] > 0:
            return True
    return False


def filled(points: Iterable[float], gap: float) -> list[float]:
    """The points and 0, with evenly spaced ones wherever two are further apart than `gap`."""
    known = sorted({*points, 0.0})
    steps = (np.linspace(low, high, math.ceil((high - low) / gap) + 1)[1:-1] for low, high in pairwise(known))
    return sorted([*known, *(point for between in steps for point in between.tolist())])


def climb(height: Callable[[float], float], points: Iterable[float], snap: Callable[[float], float]) -> float:
    """Where a curve is highest: at one of the points, or at a peak beside one that stands above its neighbours.

    `snap` gives the nearest place where the curve has a height.
    """
    places = sorted(set(points))
    heights = list(map(height, places))
    inner = [k for k in range(1, len(places) - 1) if heights[k - 1] <= heights[k] >= heights[k + 1]]
    # On a plateau there is nothing to climb.
    inner = [k for k in inner if heights[k] - min(heights[k - 1], heights[k + 1]) > _LEVEL * abs(heights[k])]
    for k in sorted(inner, key=lambda k: -heights[k])[:_PEAKS]:
        places.append(_peak(height, places[k - 1], places[k], places[k + 1], snap))
    top = max(map(height, places))
    return next(place for place in sorted(places) if height(place) >= top - 1e-9 * abs(top))


def _peak(
    height: Callable[[float], float], low: float, best: float, high: float, snap: Callable[[float], float]
) -> float:
    """Parabolas home in on a smooth peak, and golden sections in between on a corner or a step."""
    for turn in range(_CLIMBS):
        left, right = height(best) - height(low), height(best) - height(high)
        if not _LEVEL * abs(height(best)) < max(left, right) < math.inf:
            break
        before, after = best - low, high - best
        place = best + (after**2 * left - before**2 * right) / (2 * (after * left + before * right))
        if turn % 2 or snap(place) in (low, best, high):
            place = best + _GOLDEN * (after if after > before else -before)
        if (place := snap(place)) in (low, best, high):
            break
        if height(place) > height(best):
            low, best, high = (best, place, high) if place > best else (low, place, best)
        else:
            low, high = (low, place) if place > best else (place, high)
    return best
