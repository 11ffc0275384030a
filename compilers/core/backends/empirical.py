"""The shape of a continuous value, estimated from draws of it."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from bnkit.answers import Continuous

from .results import LEVELS

_BINS = 512


def from_draws(
    mean: float, variance: float, values: np.ndarray, shares: np.ndarray, is_atom: np.ndarray, size: float
) -> Continuous:
    """From different numbers in order, which are worth `size` draws. Those that are atoms become point masses."""
    steps = np.append(0.0, shares.cumsum())
    quantiles = values[steps[1:].searchsorted(np.multiply(LEVELS, steps[-1]))].tolist()
    atoms, loose = is_atom & (shares > 0), ~is_atom & (shares > 0) & np.isfinite(values)
    density, span = kernel_density(values[loose], shares[loose], size) if loose.any() else (None, None)
    return Continuous(
        mean,
        variance,
        quantiles=dict(zip(LEVELS, quantiles, strict=True)),
        density=density,
        cdf=lambda x: steps[values.searchsorted(x, "right")],
        span=span or (float(values[0]), float(values[-1])),
        point_masses=dict(zip(values[atoms].tolist(), shares[atoms].tolist(), strict=True)),
    )


def kernel_density(
    values: np.ndarray, shares: np.ndarray, size: float
) -> tuple[Callable[[np.ndarray], np.ndarray] | None, tuple[float, float] | None]:
    """A Gaussian kernel estimate from sorted numbers that are worth `size` draws, and the range that it covers.

    It has Silverman's width, and is mirrored at the ends of the range.
    """
    sums = shares.cumsum()
    low, first, third, high = values[sums.searchsorted(np.multiply([0.001, 0.25, 0.75, 0.999], sums[-1]))].tolist()
    if low == high:
        low, high = float(values[0]), float(values[-1])
    if not max(1e-12 * abs(low), 1e-290) < high - low < 1e150:
        return None, None
    masses, edges = np.histogram(values, _BINS, (low, high), weights=shares)
    step = (high - low) / _BINS
    middles = edges[1:] - step / 2
    deviation = math.sqrt(np.average((middles - np.average(middles, weights=masses)) ** 2, weights=masses))
    width = 0.9 * min(deviation, (third - first) / 1.34 or math.inf) * size**-0.2
    kernel = np.exp(-0.5 * (np.arange(-_BINS, _BINS + 1) * step / max(width, step)) ** 2)
    heights = np.convolve(np.pad(masses, _BINS, "symmetric"), kernel / kernel.sum(), "valid") / step
    return lambda x: np.where((x < low) | (x > high), 0.0, np.interp(x, middles, heights)), (low, high)
