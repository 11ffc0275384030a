"""Legendre polynomials and their Gauss rule. Importing those of `numpy.polynomial` would add 4% to a small run."""

from __future__ import annotations

import numpy as np

from ...distributions.gauss_rules import Rule, jacobi


def legendre_rule(count: int) -> Rule:
    """For integrals from -1 to 1. It is made exactly symmetric."""
    points, weights = jacobi(count, 1.0, 1.0).moved(-1.0, 2.0)
    return Rule((points - points[::-1]) / 2, weights + weights[::-1])


def legendre(points: np.ndarray, count: int) -> np.ndarray:
    """The first Legendre polynomials at some points, along a new first axis."""
    values = np.ones((count, *points.shape))
    values[1] = points
    for n in range(1, count - 1):
        values[n + 1] = ((2 * n + 1) * points * values[n] - n * values[n - 1]) / (n + 1)
    return values
