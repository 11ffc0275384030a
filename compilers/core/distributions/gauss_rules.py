"""Gauss rules: n points whose weighted sum is the exact expectation of any polynomial of degree below 2n.

They come from the recurrence of the distribution's orthogonal polynomials (Golub and Welsch, 1969). `scipy.special`
has them, but importing it takes 0.13 s and would double a small run; `numpy.polynomial` has none for Beta or Gamma.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

MOST_POINTS = 128
"""With many more, the weights of the outermost points of a Gamma's rule underflow."""


class Rule(NamedTuple):
    points: np.ndarray
    weights: np.ndarray

    def moved(self, location: float, scale: float) -> Rule:
        """The rule of `location + scale * x`."""
        return Rule(location + scale * self.points, self.weights)


@lru_cache(maxsize=MOST_POINTS)
def hermite(count: int) -> Rule:
    """For the standard Gaussian."""
    return _from_recurrence(np.zeros(count), np.sqrt(np.arange(1, count)))


@lru_cache(maxsize=256)
def laguerre(count: int, shape: float) -> Rule:
    """For a Gamma of scale 1."""
    k = np.arange(count, dtype=float)
    return _from_continued_fraction(k + shape, k)


@lru_cache(maxsize=256)
def jacobi(count: int, a: float, b: float) -> Rule:
    """For a Beta."""
    if a > b:
        # Points close to 0 keep more digits than those close to 1.
        points, weights = jacobi(count, b, a)
        return Rule(1 - points[::-1], weights[::-1])
    k, s = np.arange(1, count), a + b
    odd = (k + a) * ((k - 1 + s) / ((2 * k - 1 + s) * (2 * k + s)))
    even = k * ((k - 1 + b) / ((2 * k - 2 + s) * (2 * k - 1 + s)))
    return _from_continued_fraction(np.append(a / s, odd), np.append(0.0, even))


def legendre_rule(count: int) -> Rule:
    """For integrals from -1 to 1. It is made exactly symmetric."""
    points, weights = jacobi(count, 1.0, 1.0).moved(-1.0, 2.0)
    return Rule((points - points[::-1]) / 2, weights + weights[::-1])


def _from_continued_fraction(odd: np.ndarray, even: np.ndarray) -> Rule:
    """From the coefficients of Stieltjes's fraction, which are all positive and so lose no digits by cancelling."""
    return _from_recurrence(odd + even, np.sqrt(odd[:-1] * even[1:]))


def _from_recurrence(diagonal: np.ndarray, beside: np.ndarray) -> Rule:
    """The points are the eigenvalues of the symmetric tridiagonal matrix with these entries."""
    count = len(diagonal)
    points = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside, -1))
    # The eigenvectors would give the weights too, but not the digits of the tiny ones.
    values = np.zeros((count + 1, count))
    values[0] = 1
    for n in range(count - 1):
        values[n + 1] = ((points - diagonal[n]) * values[n] - beside[n - 1] * values[n - 1]) / beside[n]
    weights = 1 / (values**2).sum(0)
    return Rule(points, weights / weights.sum())
