"""Distributions for one draw at a time. Python's generator makes the common ones, much quicker than NumPy's."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Hashable
from itertools import accumulate
from random import Random
from typing import Any

import numpy as np

from ...distributions.densities import Density, Shifted
from ...distributions.families import BERNOULLI, CATEGORICAL, UNIFORM_INTEGER, Family
from ...evaluation.draws import are_weights, known_parameters
from ...graph.values import Value
from .coordinates import coordinate_of
from .rare_states import FEW_STATES, RAISED_TO, RARE

_REMEMBERED = 4096
_FEW_VALUES = 128
_FINEST_STEP = 0.003


class Law:
    """A family with valid parameters. A draw can be kept under another law of the same `kind`."""

    chances: list[float] | None = None
    """If the values are few, their probabilities. They are consecutive from `first` on."""
    first = 0
    raised: Law | None = None
    """If some of those are rare, a law that makes them less so."""

    def __init__(self, family: Family, parameters: list[float], laws: Laws) -> None:
        self.family = family
        self.parameters = parameters
        self.kind: Hashable = family.name, len(parameters)
        self._generator, self._random, self._uniform = laws.generator, laws.random, laws.random.random

    def sample(self) -> Value:
        number = self.family.sample(self._generator, None, *self.parameters)
        return int(number)

    def value(self, number: Value) -> Value:
        return number

    def log_mass(self, number: Value) -> float:
        return float(self.family.log_mass(float(number), *self.parameters))

    def log_density(self, number: Value) -> float:
        """That of the value, where `log_mass` is that of the coordinate."""
        return float(self.family.log_mass(float(self.value(number)), *self.parameters))

    def nudged(self, number: Value) -> tuple[Value, float]:
        """A proposal near a number, and the log-ratio of the two that Metropolis-Hastings needs."""
        changed = number + self._random.choice((-1, 1)) * int(
            (2 + math.sqrt(abs(self.parameters[0]))) ** self._uniform()
        )
        return changed, self.log_mass(changed) - self.log_mass(number)


class _Density(Law):
    """Its draws are coordinates, as for particles, so that a step never leaves the support."""

    family: Density

    def __init__(self, family: Density, parameters: list[float], laws: Laws) -> None:
        super().__init__(family, parameters, laws)
        self._coordinate = coordinate_of(family)

    def sample(self) -> float:
        return float(self._coordinate.draw(self._generator, None, *self.parameters))

    def value(self, number: float) -> float:
        return float(self._coordinate.value(number, *self.parameters))

    def log_mass(self, number: float) -> float:
        return float(self._coordinate.log_density(number, self.value(number), *self.parameters))

    def nudged(self, number: float) -> tuple[float, float]:
        """Steps of every order of size, since how narrow the posterior is cannot be known."""
        width = self.parameters[-1] if isinstance(self.family, Shifted) else 1.5
        changed = number + self._random.gauss() * width * _FINEST_STEP ** self._uniform() ** 1.5
        return changed, self.log_mass(changed) - self.log_mass(number)


class _Table(Law):
    chances: list[float]

    def __init__(self, family: Family, parameters: list[float], laws: Laws, *, may_raise: bool = True) -> None:
        super().__init__(family, parameters, laws)
        total = sum(parameters)
        self.chances = [1 - total, total] if family is BERNOULLI else [weight / total for weight in parameters]
        self._sums = list(accumulate(self.chances))
        self._total = self._sums.pop()
        if min(self.chances) < RARE and len(self.chances) <= FEW_STATES and may_raise:
            rare = [0 < chance < RARE for chance in self.chances]
            if any(rare):
                floor = max(RAISED_TO / sum(rare), RARE)
                lifted = [floor if is_rare else chance for chance, is_rare in zip(self.chances, rare, strict=True)]
                self.raised = _Table(CATEGORICAL, lifted, laws, may_raise=False)

    def sample(self) -> int:
        return bisect(self._sums, self._uniform() * self._total)

    def log_mass(self, number: int) -> float:
        return math.log(share) if (share := self.chances[number]) > 0 else -math.inf

    def nudged(self, number: int) -> tuple[int, float]:
        """Any other index, by weight."""
        if len(self.chances) == 2:
            return 1 - number, self.log_mass(1 - number) - self.log_mass(number)
        for _ in range(2):
            if (changed := self.sample()) != number:
                return changed, math.log((1 + self.chances[changed]) / (1 + self.chances[number]))
        return number, 0.0


class _Range(Law):
    def __init__(self, family: Family, parameters: list[float], laws: Laws) -> None:
        super().__init__(family, parameters, laws)
        self.first, self._count = int(parameters[0]), int(parameters[1] - parameters[0]) + 1
        if self._count <= _FEW_VALUES:
            self.chances = [1 / self._count] * self._count

    def sample(self) -> int:
        return self.first + int(self._uniform() * self._count)

    def log_mass(self, number: int) -> float:
        return -math.log(self._count) if 0 <= number - self.first < self._count else -math.inf

    def nudged(self, number: int) -> tuple[int, float]:
        step = self._random.choice((-1, 1)) * int(self._count ** self._uniform())
        return self.first + (number - self.first + step) % self._count, 0.0


_QUICK: dict[Family, Any] = {BERNOULLI: _Table, CATEGORICAL: _Table, UNIFORM_INTEGER: _Range}


class Laws:
    """Checks each distribution's parameters once."""

    def __init__(self, generator: np.random.Generator) -> None:
        self.generator = generator
        self.random = Random(int(generator.integers(1 << 62)))
        self.is_continuous = False
        self._known: dict[Hashable, Law] = {}

    def of(self, family: Family, parameters: tuple[Value, ...]) -> Law:
        key = family, parameters
        if (law := self._known.get(key)) is None:
            if len(self._known) > _REMEMBERED:
                self._known.clear()
            self.is_continuous |= family.continuous
            if family is CATEGORICAL and are_weights(parameters):
                numbers = list(map(float, parameters))
            else:
                numbers = known_parameters(family, parameters)
            law = self._known[key] = _QUICK.get(family, _Density if family.continuous else Law)(family, numbers, self)
        return law
