"""Maps from all real numbers onto a standard support.

A sampler that steps in the unconstrained coordinate z never leaves the support, and a density with a pole at an end
is smooth in z, which quadrature needs.
"""

from __future__ import annotations

import math

import numpy as np

from .numerics import Floats

TINY, ALMOST_ONE = 1e-300, 1 - 2.0**-53
"""Values stay this far inside their support, so that their logarithms and reciprocals are finite."""
FARTHEST_LOG = 690.0
"""Just within log(1 / TINY)."""


class Transform:
    """The identity, onto all numbers."""

    low, high = -math.inf, math.inf
    resolved = -math.inf, math.inf
    """Outside this range of z, a float cannot tell how far the value is from an end."""

    def constrain(self, z: Floats) -> Floats:
        return z

    def unconstrain(self, value: Floats) -> Floats:
        """The inverse of `constrain`. It is NaN outside the support."""
        return value

    def log_jacobian(self, z: Floats) -> Floats:
        """The logarithm of how fast the value grows with z."""
        return 0.0


class _Log(Transform):
    low = 0.0
    resolved = -FARTHEST_LOG, FARTHEST_LOG

    def constrain(self, z: Floats) -> Floats:
        return np.minimum(np.maximum(np.exp(z), TINY), 1 / TINY)

    def unconstrain(self, value: Floats) -> Floats:
        return np.log(value)

    def log_jacobian(self, z: Floats) -> Floats:
        return z


class _Logit(Transform):
    low, high = 0.0, 1.0
    resolved = -FARTHEST_LOG, 33.0  # At log-odds of 33 the value is some forty floats away from 1.

    def constrain(self, z: Floats) -> Floats:
        return np.minimum(1 / (1 + np.exp(-z)) + TINY, ALMOST_ONE)

    def unconstrain(self, value: Floats) -> Floats:
        return np.log(value) - np.log1p(-value)

    def log_jacobian(self, z: Floats) -> Floats:
        size = -np.abs(z)
        return size - 2 * np.log1p(np.exp(size))


IDENTITY, LOG, LOGIT = Transform(), _Log(), _Logit()
"""Each is named for what z is of the value."""
