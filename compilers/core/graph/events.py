"""What a run does besides computing: it is observed, weighted or stopped."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from .merging import select
from .tables import make
from .values import Random, Value

FAULT, CUT = 1, 2


class Observation(NamedTuple):
    """Only the runs on which `holds` is true count."""

    holds: Value
    at: int

    def only_if(self, guard: Value) -> Observation:
        return Observation(select(guard, (True, self.holds)), self.at)


class Score(NamedTuple):
    """Each run's weight is multiplied by exp(`log_weight`). It is `bounded` if that is known to be at most 1."""

    log_weight: Value
    at: int
    bounded: bool = True

    def only_if(self, guard: Value) -> Score:
        return self._replace(log_weight=select(guard, (0.0, self.log_weight)))


class Stop(NamedTuple):
    """The runs on which `which` is not 0 go no further, for the reason `reasons[which - 1]`.

    `kind` is FAULT for a run-time error, and CUT for runs that go deeper than the compiler followed.
    """

    kind: int
    which: Value
    reasons: Sequence[str]
    at: int

    def only_if(self, guard: Value) -> Stop:
        return self._replace(which=select(guard, (0, self.which)))

    def avoided(self) -> Observation:
        return Observation(is_zero(self.which), self.at)


Event: TypeAlias = Observation | Score | Stop


def is_zero(index: Value) -> Value:
    """Whether an index, random or not, is 0; of a truth, its negation."""
    return make(index.scope, np.asarray(index.table == 0)) if type(index) is Random else index == 0
