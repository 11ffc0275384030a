"""Changes of variable after which a prior is smooth and of moderate extent, however long its tails or sharp its poles.

The family's transform takes away a pole: the value is `transform.constrain(raw)`. Then `raw = centre + width * sinh(t)`
draws the tails in, and the panels are laid out along the coordinate t.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...distributions.density import Density, LocationScale
from ...distributions.numerics import Floats
from ...distributions.transforms import IDENTITY, LOGIT, Transform
from .lowering import Prior
from .priors import possible
from .terms import Axis, Mass, Term, Terms

_WIDTHS = 4
"""A substitution is this many times as wide as the prior, so that it is nearly linear where most of the mass lies."""
CORE = 1.5625
"""Up to this coordinate a Gaussian has 9 deviations. Beyond it, panels are added only while they matter."""
FARTHEST = 140.0
"""The last coordinate, 1e60 widths away. The fourth power of a value there is still a float."""
MOST_BLUR = 1e10
"""A prior that is this many widths from 0 leaves its coordinate only six digits."""
_STEP = 3.0
"""How far in the raw coordinate an integrand is probed again, to see whether it still changes near an end."""


def transform_of(prior: Prior) -> Transform:
    """The family's own, if the prior needs it and the raw coordinate would be the value's logarithm or log-odds."""
    family = prior.family
    if family is None or not family.has_standard_support or family.transform is IDENTITY:
        return IDENTITY
    return IDENTITY if family.is_smooth(*possible(prior.parameters)) else family.transform


def is_plain(prior: Prior) -> bool:
    """Whether the value itself serves as the coordinate: the prior is smooth, and its support short."""
    family = prior.family
    return (
        family is not None
        and family.transform is LOGIT
        and (family.is_flat or family.is_smooth(*possible(prior.parameters)))
    )


def _is_centred(prior: Prior) -> bool:
    """Whether the prior is computed from the distance to its location, which keeps the digits of a narrow one."""
    return isinstance(prior.family, LocationScale) and not prior.parameters[-2].scope


def log_prior(terms: Terms, axis: Axis, prior: Prior) -> Term:
    """The prior's density over the axis's raw coordinate."""
    family, parameters = prior
    if family is None:
        return terms.zero
    if transform_of(prior) is not IDENTITY:
        return terms.apply(_UnconstrainedDensity(family), axis.raw, axis, *parameters)
    return terms.apply(_CentredDensity(family) if _is_centred(prior) else Mass(family), axis.raw, *parameters)


class _UnconstrainedDensity(NamedTuple):
    family: Density
    work: int = 8

    def __call__(self, raw: Floats, value: Floats, *parameters: Floats) -> Floats:
        return self.family.unconstrained_log_density(raw, value, *self.family.made_valid(parameters))


class _CentredDensity(NamedTuple):
    family: Density
    work: int = 8

    def __call__(self, offset: Floats, *parameters: Floats) -> Floats:
        *shape, _, scale = self.family.made_valid(parameters)
        return self.family.log_density(offset, *shape, 0.0, scale)


class Substitution:
    """That of one axis. Its arrays have an entry for each row, which is one point of the integrals outside it."""

    def __init__(self, prior: Prior, parameters: Sequence[Floats], rows: int) -> None:
        """`parameters` have the rows last, after any axes of discrete variables, for all of whose cases it serves."""
        family, self.transform = prior.family, transform_of(prior)
        self.is_plain, self._is_centred = is_plain(prior), _is_centred(prior)
        low: Floats = -math.inf
        high: Floats = math.inf
        if family is None:
            centre, width = parameters
        elif self.transform is IDENTITY:
            parameters = family.made_valid(parameters)
            (low, high), (centre, width) = family.bounds(*parameters), family.centre_and_width(*parameters)
        else:
            centre, width = family.unconstrained_peak(*family.made_valid(parameters))
        self._centre, self._width = _over_cases(np.mean, centre, rows), _WIDTHS * _over_cases(np.min, width, rows)
        self.low = self._from_raw(_over_cases(np.min, low, rows))
        self.high = self._from_raw(_over_cases(np.max, high, rows))

    def place(self, coordinates: np.ndarray, rows: np.ndarray | int) -> tuple[np.ndarray, np.ndarray, Floats]:
        """The value, the raw coordinate and the logarithm of how fast that grows."""
        if self.is_plain:
            return coordinates, coordinates, 0.0
        width = self._width[rows]
        offset = width * np.sinh(coordinates)
        raw, stretch = self._centre[rows] + offset, np.log(width * np.cosh(coordinates))
        return np.asarray(self.transform.constrain(raw)), offset if self._is_centred else raw, stretch

    def coordinate(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `place`, for values whose last axis is that of the rows. It is NaN outside the support."""
        return self._from_raw(self.transform.unconstrain(values))

    def _from_raw(self, raw: Floats) -> np.ndarray:
        return np.asarray(raw if self.is_plain else np.arcsinh((raw - self._centre) / self._width))

    def log_slope(self, values: np.ndarray) -> Floats:
        """The logarithm of how fast the value grows with the raw coordinate."""
        return self.transform.log_jacobian(self.transform.unconstrain(values))

    def lost(self, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points that lie too close to an end for a float to tell where.

        With each come a value a step further in, and how many such steps the point's true place is away.
        """
        lowest, highest = self.transform.resolved
        which = np.arange(0) if self.transform is IDENTITY else np.flatnonzero((raw < lowest) | (raw > highest))
        if not len(which):
            return which, which, which
        edges = np.clip(raw[which], lowest, highest)
        further_in = np.asarray(self.transform.constrain(edges - np.sign(edges) * _STEP))
        return which, further_in, 1 + abs(raw[which] - edges) / _STEP

    def blur(self) -> np.ndarray:
        """Rounding moves a coordinate by about the precision of floats times its size plus this."""
        return np.zeros_like(self.low) if self.is_plain else np.minimum(abs(self._centre) / self._width, MOST_BLUR)


def _over_cases(reduce: Callable[..., np.ndarray], values: Floats, rows: int) -> np.ndarray:
    if np.ndim(values) > 1:
        values = reduce(np.reshape(values, (-1, np.shape(values)[-1])), axis=0)
    return values + np.zeros(rows)
