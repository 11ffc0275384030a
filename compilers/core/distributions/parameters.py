"""What the parameters of a family may be."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Generic, TypeVar

from .numerics import ROUNDING, Floats, Truths, is_whole

T = TypeVar("T")
"""A parameter in the caller's own form: a number, an array or an expression."""


class Inequality(Generic[T]):
    """`lesser` must be below `greater`, or unless `strict` equal to it. `reason` tells the user so."""

    def __init__(self, lesser: T | float, greater: T | float, reason: str, *, strict: bool = True) -> None:
        self.lesser, self.greater, self.reason, self.strict = lesser, greater, reason, strict


class Domain:
    """The finite numbers from `low` to `high`, less `low` itself if `is_open`.

    `rule` begins a message that goes on with "is 1.5" or "can be negative". It may use {name} and {family}.
    """

    def __init__(
        self, rule: str, low: float = -math.inf, high: float = math.inf, *, is_open: bool = False, whole: bool = False
    ) -> None:
        self.rule, self.low, self.high, self.whole = rule, low, high, whole
        self.is_open = is_open or low == -math.inf

    def contains(self, x: Floats) -> Truths:
        above = x > self.low if self.is_open else x >= self.low
        within = above & (x < math.inf if self.high == math.inf else x <= self.high)
        return within & is_whole(x) if self.whole else within

    def inequalities(self, parameter: T, name: str, family: str) -> Iterator[Inequality[T]]:
        """For a parameter that is computed from continuous values, and so may miss a closed end by rounding."""
        rule = self.rule.format(name=name, family=family)
        if not self.is_open:
            below = f"below {self.low:g}" if self.low else "negative"
            yield Inequality(self.low - ROUNDING, parameter, f"{rule} can be {below}", strict=False)
        elif self.low > -math.inf:
            yield Inequality(self.low, parameter, f"{rule} can be {self.low:g} or less")
        if self.high < math.inf:
            yield Inequality(parameter, self.high + ROUNDING, f"{rule} can be above {self.high:g}", strict=False)


REAL = Domain("the {name} of {family} must be finite, but it")
POSITIVE = Domain("the {name} of {family} must be positive and finite, but it", 0, is_open=True)
NOT_NEGATIVE = Domain("a {name} must be finite and not negative, but this one", 0)
PROBABILITY = Domain("a probability must lie between 0 and 1, but this one", 0, 1)
COUNT = Domain("the {name} must be 0, 1, 2, ..., but it", 0, whole=True)
INTEGER = Domain("the ends of the range must be whole numbers below 2^53, but the {name}", whole=True)
