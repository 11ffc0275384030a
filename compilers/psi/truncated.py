"""The Gaussian between two ends."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..core.distributions.densities import GAUSSIAN, Density
from ..core.distributions.families import show


class _TruncatedGaussian(Density):
    name = "truncatedGauss"
    parameters = ("mean", "standard deviation", "lower end", "upper end")
    positive = ("standard deviation",)

    def valid(self, mean: Any, deviation: Any, low: Any, high: Any) -> Any:
        return super().valid(mean, deviation, low, high) & (low < high)

    def complaint(self, *parameters: float) -> str:
        *_, low, high = parameters
        if low >= high:
            return f"the lower end must be below the upper end, but they are {show(low)} and {show(high)}"
        return super().complaint(*parameters)

    def bounds(self, mean: Any, deviation: Any, low: Any, high: Any) -> tuple[Any, Any]:
        return low, high

    def spot(self, mean: Any, deviation: Any, low: Any, high: Any) -> tuple[Any, Any]:
        peak = np.clip(mean, low, high)
        return peak, np.minimum(deviation / (1 + abs(peak - mean) / deviation), (high - low) / 2)

    def inside(self, value: Any, mean: Any, deviation: Any, low: Any, high: Any) -> Any:
        from scipy.special import log_ndtr

        # Mirrored into the lower tail, where the CDF keeps its digits.
        sign = np.where(low > mean, -1, 1)
        ends = log_ndtr(sign * (low - mean) / deviation), log_ndtr(sign * (high - mean) / deviation)
        kept = np.maximum(*ends) + np.log(-np.expm1(-abs(ends[0] - ends[1])))
        return np.where(kept > -math.inf, GAUSSIAN.inside(value, mean, deviation) - kept, -math.inf)

    def sample(self, random: np.random.Generator, size: Any, mean: Any, deviation: Any, low: Any, high: Any) -> Any:
        from scipy.stats import truncnorm

        ends = (low - mean) / deviation, (high - mean) / deviation
        return truncnorm.rvs(*ends, loc=mean, scale=deviation, size=size, random_state=random)


TRUNCATED_GAUSSIAN = _TruncatedGaussian()
