"""A distribution as a value of a program."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from ..distributions.family import Family
from .values import Compound, Value


class Distribution(Compound):
    """A family with its parameters. With `outcomes`, the draw is an index into them."""

    __slots__ = ("family", "outcomes", "parameters")

    def __init__(self, family: Family, parameters: Sequence[Value], outcomes: Sequence[Value] | None = None) -> None:
        self.family = family
        self.parameters = tuple(parameters)
        self.outcomes = None if outcomes is None else tuple(outcomes)

    @property
    def shape(self) -> Hashable:
        return (self.family, len(self.parameters), self.outcomes and len(self.outcomes))

    @property
    def parts(self) -> tuple[Value, ...]:
        return (self.parameters, self.outcomes)

    def with_parts(self, parts: tuple[Value, ...]) -> Distribution:
        return type(self)(self.family, *parts)
