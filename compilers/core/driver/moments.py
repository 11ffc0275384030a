"""Means and variances over an unbounded tail, where a small share of large values can still move them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from bnkit.answers import Answer, Continuous, Distribution, Marginals, Value

_SETTLED = 1e-6
"""A relative change this small between two depths stands as the error, even if nothing is known about the tail."""


class Moments(NamedTuple):
    """A figure for a mean and one for a variance."""

    mean: float
    variance: float

    @staticmethod
    def of(found: Answer) -> list[Moments]:
        """Those that an answer gives. An expectation counts as a mean."""
        if isinstance(found, Marginals):
            return [moments for part in found.values() for moments in Moments.of(part)]
        if isinstance(found, Distribution | Continuous) and found.mean is not None:
            return [Moments(found.mean, math.inf if found.variance is None else found.variance)]
        return [Moments(float(found.value), math.inf)] if isinstance(found, Value) else []

    @staticmethod
    def smallest(moments: Sequence[Moments]) -> Moments:
        """The scales against which errors are relative."""
        return Moments(*[min(max(1.0, abs(figure)) for figure in figures) for figures in zip(*moments, strict=True)])

    @staticmethod
    def differ(old: Sequence[Moments], new: Sequence[Moments], tolerance: float) -> bool:
        return max(_drifts(old, new)) > tolerance


def _drifts(old: Sequence[Moments], new: Sequence[Moments]) -> Moments:
    if len(old) != len(new) or not new:
        return Moments(math.inf, math.inf)

    def drift(before: float, now: float) -> float:
        if math.isfinite(before) and math.isfinite(now):
            return abs(now - before) / max(abs(now), 1.0)
        return math.inf if math.isfinite(before) or math.isfinite(now) else 0.0

    return Moments(*[max(drift(before[k], now[k]) for before, now in zip(old, new, strict=True)) for k in (0, 1)])


def relative_errors(*levels: tuple[int, float, Sequence[Moments]]) -> Moments:
    """From the depth, the cut share and the moments at two levels, an estimate of the errors at the deeper one."""
    (depth_before, share_before, before), (depth, share, now) = levels

    def error(drift: float, power: int) -> float:
        # If the values that came to light were no larger than a power of the depth, as counts are, what is left of the
        # drift is a geometric series.
        is_tame = drift <= share_before * max(1e4, 100.0 * depth**power)
        ratio = share / share_before * (depth / depth_before) ** power if share_before else 1.0
        if is_tame and ratio < 0.5:
            return min(drift, 10 * drift * ratio / (1 - ratio))
        return drift if drift <= _SETTLED else math.inf

    mean, variance = _drifts(before, now)
    return Moments(error(mean, 1), error(variance, 2))


def without_unsettled(found: Answer, errors: Moments, acceptable: float) -> Answer:
    """The answer without the moments whose errors are too large, and with a note on the others."""
    count = 0 if errors.mean > acceptable else 1 if errors.variance > acceptable else 2
    notes = [*found.notes]
    if count < 2:
        what = "Variances" if count else "Means and variances"
        notes.append(f"{what} are left out: they keep changing with the depth, and may be infinite.")
    if count:
        error = max(*errors[:count], found.error_estimate or 1e-15)
        what = "mean or variance" if count == 2 else "mean"
        notes.append(f"The error given is for probabilities. That of a {what} is an estimated {error:.0e} of its size.")
    return _with_moments(found, count).with_details(notes=notes)


def _with_moments(found: Answer, count: int) -> Answer:
    if count == 2:
        return found
    if isinstance(found, Marginals):
        parts = {name: _with_moments(part, count) for name, part in found.items()}
        return Marginals(parts, label=found.label, log_evidence=found.log_evidence)
    bare = found.with_details()
    if isinstance(bare, Continuous):
        bare.mean, bare.variance = bare.mean if count else math.nan, math.nan
    elif isinstance(bare, Distribution):
        bare.known_moments = count
    return bare
