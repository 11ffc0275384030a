"""Coordinates in which a prior is smooth and of moderate extent, however long its tails or sharp its poles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...distributions.densities import BETA, GAMMA, LOG_NORMAL, UNIFORM, WEIBULL, Shifted, log_gamma
from .lowering import Prior
from .operations import Mass, safe
from .terms import Axis, Term, Terms

PLAIN, LINE, CENTRED, LOG, LOGIT = range(5)
"""The coordinate is the value itself if PLAIN. Otherwise `centre + width * sinh(coordinate)` is the value, its
logarithm or its log-odds; CENTRED is like LINE, but the prior is computed from the distance to the centre."""

CORE = 1.5625
"""Up to this coordinate a Gaussian has 9 deviations. Beyond it, panels are added only while they matter."""

FARTHEST = 140.0
MOST_BLUR = 1e10
_TINY = 1e-300
_FARTHEST_LOG, _HIGHEST_ODDS, _STEP = 690.0, 33.0, 3.0


def kind_of(prior: Prior) -> int:
    family, parameters = prior
    if family is UNIFORM:
        return PLAIN
    if family is BETA:
        return PLAIN if all(map(_is_smooth_shape, parameters)) and not is_crowded(prior) else LOGIT
    if family is GAMMA:
        return LINE if parameters[0].number == 1 else LOG
    if family is WEIBULL or family is LOG_NORMAL:
        return LOG
    return CENTRED if isinstance(family, Shifted) and not parameters[-2].scope else LINE


def is_crowded(prior: Prior) -> bool:
    """Whether a Beta lies so close to 1 that its distance from there would keep fewer than 11 digits."""
    return prior.family is BETA and prior.parameters[0].bounds[0] > 1e5 * prior.parameters[1].bounds[1]


def _is_smooth_shape(shape: Term) -> bool:
    return not shape.axes and bool(np.all((shape.data >= 1) & ((shape.data % 1 == 0) | (shape.data > 8))))


def log_prior(terms: Terms, axis: Axis, prior: Prior) -> Term:
    """The prior's density over the axis's raw coordinate."""
    kind, (family, parameters) = kind_of(prior), prior
    if family is None:
        return terms.zero
    return terms.apply(Mass(family) if kind in (PLAIN, LINE) else _RawDensity(family), axis.raw, *parameters)


class _RawDensity(NamedTuple):
    family: Any
    work: int = 8

    def __call__(self, raw: Any, *parameters: Any) -> Any:
        family, (*others, a, b) = self.family, safe(self.family, parameters)
        if family is BETA:
            scale = log_gamma(a + b) - log_gamma(a) - log_gamma(b)
            return scale - a * np.logaddexp(0, -raw) - b * np.logaddexp(0, raw)
        if family is GAMMA:
            return a * (raw - np.log(b)) - np.exp(raw) / b - log_gamma(a)
        if family is WEIBULL:
            return np.log(b) + (z := b * (raw - np.log(a))) - np.exp(z)
        if family is LOG_NORMAL:
            return -(((raw - a) / b) ** 2) / 2 - np.log(b * math.sqrt(math.tau))
        return family.inside(raw, *others, 0.0, b)


class Chart(NamedTuple):
    """The coordinates of one axis, for each of some rows. `low` and `high` are the ends of its support."""

    kind: int
    centre: np.ndarray
    width: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def place(self, coordinates: np.ndarray, rows: Any) -> tuple[np.ndarray, np.ndarray, Any]:
        """The value, the raw coordinate and the logarithm of how fast that grows."""
        if self.kind == PLAIN:
            return coordinates, coordinates, 0.0
        width = self.width[rows]
        offset = width * np.sinh(coordinates)
        raw, stretch = self.centre[rows] + offset, np.log(width * np.cosh(coordinates))
        if self.kind == LOG:
            return np.clip(np.exp(raw), _TINY, 1 / _TINY), raw, stretch
        if self.kind == LOGIT:
            return np.clip(1 / (1 + np.exp(-raw)), _TINY, 1 - 2.0**-53), raw, stretch
        return raw, offset if self.kind == CENTRED else raw, stretch

    def lost(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points that lie too close to an end for a float to tell where.

        With each come a value a step further in, and how many such steps the point's true place is away.
        """
        highest = _HIGHEST_ODDS if self.kind == LOGIT else _FARTHEST_LOG
        which = np.flatnonzero((raw < -_FARTHEST_LOG) | (raw > highest)) if self.kind in (LOG, LOGIT) else np.arange(0)
        edges = np.clip(raw[which], -_FARTHEST_LOG, highest)
        inside = np.exp(edges - np.sign(edges) * _STEP)
        return which, inside / (1 + inside) if self.kind == LOGIT else inside, 1 + abs(raw[which] - edges) / _STEP

    def coordinate(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `place`, for values whose last axis is that of the rows. It is NaN outside the support."""
        if self.kind == PLAIN:
            return values
        if self.kind == LOG:
            values = np.log(values)
        elif self.kind == LOGIT:
            values = np.log(values) - np.log1p(-values)
        return np.asarray(np.arcsinh((values - self.centre) / self.width))

    def log_slope(self, values: np.ndarray) -> Any:
        """The logarithm of how fast the value grows with the raw coordinate."""
        return np.log(values) if self.kind == LOG else np.log(values * (1 - values)) if self.kind == LOGIT else 0.0

    def blur(self) -> np.ndarray:
        """Rounding moves a coordinate by about the precision of floats times its size plus this."""
        return np.zeros_like(self.low) if self.kind == PLAIN else np.minimum(abs(self.centre) / self.width, MOST_BLUR)


def make_chart(kind: int, family: Any, parameters: Sequence[Any], rows: int) -> Chart:
    """`parameters` have the rows last, after any axes of discrete variables, over all of which the chart must serve."""
    low: Any
    high: Any
    if family is None:
        low, high, (centre, width) = -math.inf, math.inf, parameters
    else:
        parameters = safe(family, parameters)
        low, high = family.bounds(*parameters)
        centre, width = _spot(kind, family, parameters)
    low, high = _over_cases(np.min, low, rows), _over_cases(np.max, high, rows)
    chart = Chart(kind, _over_cases(np.mean, centre, rows), 4 * _over_cases(np.min, width, rows), low, high)
    if kind in (LOG, LOGIT):
        return chart._replace(low=np.full(rows, -math.inf), high=np.full(rows, math.inf))
    return chart._replace(low=chart.coordinate(low), high=chart.coordinate(high))


def _spot(kind: int, family: Any, parameters: Sequence[Any]) -> tuple[Any, Any]:
    if kind not in (LOG, LOGIT):
        centre, width = family.spot(*parameters)
        return centre, width
    a, b = parameters
    if family is BETA:
        return np.log(a / b), np.minimum(np.sqrt(1 / a + 1 / b), 1.5)
    if family is GAMMA:
        return np.log(np.maximum(a, 1.0) * b), np.minimum(1 / np.sqrt(a), 1.0)
    return (np.log(a), 1 / b) if family is WEIBULL else (a, b)


def _over_cases(reduce: Any, values: Any, rows: int) -> np.ndarray:
    if np.ndim(values) > 1:
        values = reduce(np.reshape(values, (-1, values.shape[-1])), axis=0)
    return np.asarray(values + np.zeros(rows))
