"""Values that depend on continuous draws. They stay expressions until the network is built.

Each has `bounds`, which hold all its values, and is `diffuse` if no one value is known to have a probability above 0.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..distributions.intervals import ANYTHING, Interval, hull, image, is_step
from .values import Primitive, Random, Real, Value

if TYPE_CHECKING:
    from .distribution import Distribution
    from .paths import Path


class Continuous(Real):
    """A draw from a distribution with a density. Its parameters need only be valid on `path`."""

    __slots__ = ("at", "bounds", "distribution", "path")
    diffuse = True

    def __init__(self, distribution: Distribution, path: Path, at: int) -> None:
        self.distribution = distribution
        self.path = path
        self.at = at
        self.bounds = support_of(distribution.family, list(map(bounds_of, distribution.parameters)))


class Formula(Real):
    """`operation.real` of numbers, `Random` numbers and at least one `Real`. It need only be defined on `path`."""

    __slots__ = ("at", "bounds", "diffuse", "operands", "operation", "path")

    def __init__(self, operation: Primitive, operands: tuple[Value, ...], path: Path, at: int) -> None:
        self.operation = operation
        self.operands = operands
        self.path = path
        self.at = at
        function = operation.real
        assert function is not None
        bounds = list(map(bounds_of, operands))
        if function is np.multiply and operands[0] is operands[1]:
            self.bounds = image(np.power, [bounds[0], (2.0, 2.0)])
        else:
            self.bounds = image(function, bounds)
        self.diffuse: bool = _stays_diffuse(function, operands, bounds)


class Switch(Real):
    """`options[selector]`, where each option is a number, a `Random` number or a `Real`."""

    __slots__ = ("bounds", "diffuse", "options", "selector")

    def __init__(self, selector: Random, options: tuple[Value, ...]) -> None:
        self.selector = selector
        self.options = options
        self.bounds = hull(list(map(bounds_of, options)))
        self.diffuse: bool = all(map(is_diffuse, options))


class Reading(Primitive):
    """The operation of a score by a density, under which some draws have one value wherever they are used."""

    __slots__ = ("draws", "value")

    def __init__(self, draws: list[Continuous], value: float) -> None:
        super().__init__("reading", np.positive, real=np.positive)
        self.draws = draws
        self.value = value


def support_of(family: Any, parameters: list[Interval]) -> Interval:
    """The ends of a density's support grow with its parameters."""
    lows, highs = zip(*parameters, strict=True)
    return family.bounds(*lows)[0], family.bounds(*highs)[1]


def bounds_of(value: Value) -> Interval:
    if isinstance(value, Real):
        return value.bounds  # type: ignore[attr-defined]
    try:
        low, high = (value.table.min(), value.table.max()) if type(value) is Random else (value, value)
        return (float(low), float(high)) if -math.inf <= low <= high else ANYTHING
    except (TypeError, ValueError, OverflowError):
        return ANYTHING


def is_diffuse(value: Value) -> bool:
    return isinstance(value, Real) and value.diffuse  # type: ignore[attr-defined]


def _stays_diffuse(function: Any, operands: tuple[Value, ...], bounds: list[Interval]) -> bool:
    spread = list(map(is_diffuse, operands))
    if len(operands) == 1:
        return spread[0] and not is_step(function)
    if function is np.add or function is np.subtract:
        return any(spread) and operands[0] is not operands[1]
    if function is np.multiply or function is np.divide or function is np.power:
        return any(spread) and all(own or not low <= 0 <= high for own, (low, high) in zip(spread, bounds, strict=True))
    return all(spread)
