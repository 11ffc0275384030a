"""Interval arithmetic: what a function of continuous values can be, given what its operands can be."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from .numerics import Floats

Interval: TypeAlias = tuple[float, float]

ANYTHING: Interval = (-math.inf, math.inf)


def logistic(odds: Floats) -> np.ndarray:
    return np.exp(np.minimum(odds, 0.0)) / (1 + np.exp(-np.abs(odds)))


_RISING = frozenset({logistic, np.exp, np.expm1, np.tanh, np.arctan, np.sinh, np.cbrt, np.positive})
_RISING_FROM_0 = frozenset({np.log, np.log2, np.log10, np.sqrt})
_STEP_PROBES = np.array([-1234.56, -2.7, -0.2, 0.3, 0.7, 1.4, 987.65])
"""Rising numbers that are not whole, of both signs, and on both sides of a half."""


@lru_cache(maxsize=256)
def is_step(function: Callable[..., np.ndarray]) -> bool:
    """Whether a function of one number rounds it in some way, as floor and sign do."""
    with np.errstate(all="ignore"):
        values = np.asarray(function(_STEP_PROBES))
    whole = values.dtype.kind != "b" and np.isfinite(values).all() and (values == np.floor(values)).all()
    return bool(whole and (np.diff(values) >= 0).all())


def hull(intervals: Sequence[Interval]) -> Interval:
    return min([low for low, _ in intervals]), max([high for _, high in intervals])


def image(function: Callable[..., np.ndarray], operands: Sequence[Interval]) -> Interval:
    """An interval that holds every value that is defined."""
    if len(operands) == 1:
        low, high = _image_of_one(function, *operands[0])
    elif len(operands) == 2:
        low, high = _image_of_two(function, *operands[0], *operands[1])
    else:
        return ANYTHING
    return (low, high) if low <= high else ANYTHING


def _image_of_one(function: Callable[..., np.ndarray], low: float, high: float) -> Interval:
    if function is np.negative:
        return -high, -low
    if function is np.abs:
        return max(low, -high, 0.0), max(-low, high)
    if function is np.sin or function is np.cos:
        return -1.0, 1.0
    if function in _RISING_FROM_0:
        low = max(low, 0.0)
    elif function not in _RISING and not is_step(function):
        return ANYTHING
    with np.errstate(all="ignore"):
        low, high = function(np.array([low, high])).tolist()
    return low, high


def _image_of_two(function: Callable[..., np.ndarray], a: float, b: float, c: float, d: float) -> Interval:
    if function is np.add:
        return a + c, b + d
    if function is np.subtract:
        return a - d, b - c
    if function is np.minimum:
        return min(a, c), min(b, d)
    if function is np.maximum:
        return max(a, c), max(b, d)
    if function is np.divide and (c >= 0 or d <= 0):
        function, c, d = np.multiply, 1 / d if d else -math.inf, 1 / c if c else math.inf
    if function is np.multiply:
        corners = [x * y if x and y else 0.0 for x in (a, b) for y in (c, d)]
        return min(corners), max(corners)
    if function is np.mod and c >= 0:
        return 0.0, d
    if function is np.power and c == d and c % 2 == 0:
        a, b = _image_of_one(np.abs, a, b)
    if function is np.power and (a >= 0 or (c == d > 0 and c % 2 == 1)):
        with np.errstate(all="ignore"):
            powers = np.power([[a], [b]], [c, d])
        return float(powers.min()), float(powers.max())
    return ANYTHING
