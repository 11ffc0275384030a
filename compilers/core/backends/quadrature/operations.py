"""The operations of terms that are not NumPy's own."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...distributions.density import Density
from ...distributions.family import Family
from ...distributions.numerics import Floats

_TIE = 1e-13
"""Numbers within a few hundred roundings of each other count as equal."""


class Mass(NamedTuple):
    """The log-probability or log-density of the first operand. The value `tail` stands for all from it on."""

    family: Family
    tail: int | None = None
    work: int = 8

    def __call__(self, value: Floats, *parameters: Floats) -> Floats:
        parameters = tuple(self.family.made_valid(parameters))
        logs = self.family.log_mass(value, *parameters)
        if self.tail is None:
            return logs
        return np.where(value == self.tail, np.fmin(self.family.log_tail(self.tail, *parameters), 0.0), logs)


class Summary(NamedTuple):
    """The centre of a density if `position` is 0, and its width if it is 1."""

    family: Density
    position: int

    def __call__(self, *parameters: np.ndarray) -> np.ndarray:
        found = self.family.centre_and_width(*self.family.made_valid(parameters))[self.position]
        return np.broadcast_arrays(found, *parameters)[0]


def close(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first == second) | (abs(first - second) < _TIE * (abs(first) + abs(second)))


def stays_equal(*pairs: np.ndarray) -> np.ndarray:
    """Whether the first pair is equal, and so is one of two pairs close by: a tie at one point alone is none."""
    here, before, after = (close(pairs[index], pairs[index + 1]) for index in (0, 2, 4))
    return here & (before | after)


def same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Equality of whole numbers, which needs no care about ties."""
    return first == second


def only_if(truth: np.ndarray) -> np.ndarray:
    """The log-weight that keeps the runs on which a truth holds."""
    return np.where(truth == 1, 0.0, -math.inf)
