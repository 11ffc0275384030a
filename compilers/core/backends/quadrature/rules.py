"""Gauss rules: n points whose weighted sum is the exact expectation of any polynomial of degree below 2n.

`scipy.special` has such rules, but importing it takes 0.13 s, as long as all the rest of a small run.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...distributions.densities import BETA, EXPONENTIAL, GAMMA, GAUSSIAN, UNIFORM

MOST_POINTS = 128
FAMILIES = (UNIFORM, BETA, GAMMA, EXPONENTIAL, GAUSSIAN)


class Rule(NamedTuple):
    points: np.ndarray
    weights: np.ndarray


def gauss_rule(family: Any, parameters: list[float], count: int) -> Rule:
    """The rule of one of `FAMILIES`."""
    if family is BETA:
        a, b = parameters
        # Points close to 0 keep more digits than those close to 1.
        points, weights = _standard(BETA, count, min(a, b), max(a, b))
        return Rule(points, weights) if a <= b else Rule(1 - points[::-1], weights[::-1])
    if family is UNIFORM:
        start, scale, rule = parameters[0], parameters[1] - parameters[0], _standard(BETA, count, 1.0, 1.0)
    elif family is GAUSSIAN:
        start, scale, rule = parameters[0], parameters[1], _standard(GAUSSIAN, count, 0.0, 0.0)
    else:
        shape, scale = parameters if family is GAMMA else (1.0, 1 / parameters[0])
        start, rule = 0.0, _standard(GAMMA, count, shape, 0.0)
    return Rule(start + scale * rule.points, rule.weights)


@lru_cache(maxsize=512)
def _standard(family: Any, count: int, a: float, b: float) -> Rule:
    """The points are the eigenvalues of the matrix of the orthogonal polynomials' recurrence."""
    k = np.arange(count, dtype=float)
    if family is GAUSSIAN:
        diagonal, beside = np.zeros(count), np.sqrt(k[1:])
    else:
        odd, even = k + a, k.copy()
        if family is BETA:
            j, s = k[1:], a + b
            odd[0] /= s
            odd[1:] *= (j - 1 + s) / ((2 * j - 1 + s) * (2 * j + s))
            even[1:] *= (j - 1 + b) / ((2 * j - 2 + s) * (2 * j - 1 + s))
        diagonal, beside = odd + even, np.sqrt(odd[:-1] * even[1:])
    points = np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside, -1))
    # The eigenvectors would give the weights too, but not the digits of the tiny ones.
    values = np.zeros((count + 1, count))
    values[0] = 1
    for n in range(count - 1):
        values[n + 1] = ((points - diagonal[n]) * values[n] - beside[n - 1] * values[n - 1]) / beside[n]
    weights = 1 / (values**2).sum(0)
    return Rule(points, weights / weights.sum())


def legendre_rule(count: int) -> Rule:
    """For integrals from -1 to 1."""
    points, weights = gauss_rule(UNIFORM, [-1.0, 1.0], count)
    return Rule((points - points[::-1]) / 2, weights + weights[::-1])


def legendre(points: np.ndarray, count: int) -> np.ndarray:
    """The first Legendre polynomials at some points, along a new first axis."""
    values = np.ones((count, *points.shape))
    values[1] = points
    for n in range(1, count - 1):
        values[n + 1] = ((2 * n + 1) * points * values[n] - n * values[n - 1]) / (n + 1)
    return values
