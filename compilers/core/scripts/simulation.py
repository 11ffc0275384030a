"""The handler for a script's top level: one seeded run."""

from __future__ import annotations

from functools import cached_property
from random import Random

import numpy as np

from ..distributions.families import BERNOULLI, CATEGORICAL, UNIFORM_INTEGER
from ..evaluation.draws import are_weights, known_parameters
from ..evaluation.machine import Handler, Machine
from ..graph.distribution import Distribution
from ..graph.events import Event, Stop
from ..graph.values import Value


class Conditioned(Exception):
    """The top level meets evidence, which means something only if the whole program is a model."""


class Simulation(Handler):
    """Python's generator makes the common draws, since it is several times quicker than NumPy's for one value."""

    is_simulation = True

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.count = 0
        """How many draws have been made."""
        self._random = Random(seed)

    @cached_property
    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def draw(self, machine: Machine, distribution: Distribution) -> Value:
        self.count += 1
        family, parameters = distribution.family, distribution.parameters
        value: Value
        if family is CATEGORICAL and are_weights(parameters):
            value = self._random.choices(range(len(parameters)), parameters)[0]
        else:
            numbers = known_parameters(family, parameters)
            if family is BERNOULLI:
                value = int(self._random.random() < numbers[0])
            elif family is UNIFORM_INTEGER:
                value = self._random.randint(*map(int, numbers))
            else:
                value = (float if family.continuous else int)(family.sample(self.generator, None, *numbers))
        return value if distribution.outcomes is None else distribution.outcomes[value]

    def record(self, machine: Machine, event: Event) -> None:
        if type(event) is Stop:
            raise event.error()
        raise Conditioned
