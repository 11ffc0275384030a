"""The operations of terms that are not NumPy's own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...distributions.families import BERNOULLI, BINOMIAL, CATEGORICAL, GEOMETRIC, POISSON

_TIE = 1e-13


def safe(family: Any, parameters: Sequence[Any]) -> Sequence[Any]:
    """Valid parameters in place of those of runs that are off the draw's path or have failed, so that it sums to 1."""
    if family is BERNOULLI or family is BINOMIAL or family is GEOMETRIC:
        *others, chance = parameters
        return *map(_as_count, others), np.fmin(np.fmax(chance, 1e-300 * (family is GEOMETRIC)), 1.0)
    if family is CATEGORICAL or family is POISSON:
        parameters = [np.fmax(parameter, 0.0) for parameter in parameters]
    valid = np.asarray(family.valid(*parameters))
    if valid.all():
        return parameters
    usual = np.arange(1, len(parameters) + 1) / (len(parameters) + 1)
    return [np.where(valid, parameter, other) for parameter, other in zip(parameters, usual, strict=True)]


def _as_count(number: Any) -> Any:
    return np.floor(np.fmax(number, 0.0))


class Mass(NamedTuple):
    """The log-probability or log-density of the first operand. The value `tail` stands for all from it on."""

    family: Any
    tail: int | None = None
    work: int = 8

    def __call__(self, value: Any, *parameters: Any) -> Any:
        parameters = tuple(safe(self.family, parameters))
        logs = self.family.log_mass(value, *parameters)
        if self.tail is None:
            return logs
        return np.where(value == self.tail, np.fmin(self.family.log_tail(self.tail, *parameters), 0.0), logs)


class Summary(NamedTuple):
    """One of the pair that a density's method `bounds` or `spot` gives."""

    family: Any
    method: str
    position: int

    def __call__(self, *parameters: Any) -> Any:
        found = getattr(self.family, self.method)(*safe(self.family, parameters))[self.position]
        return np.broadcast_arrays(found, *parameters)[0]


def close(first: Any, second: Any) -> Any:
    return (first == second) | (abs(first - second) < _TIE * (abs(first) + abs(second)))


def stays_equal(*pairs: Any) -> Any:
    """Whether the first pair is equal, and so is one of two pairs close by: a tie at one point alone is none."""
    here, before, after = (close(pairs[index], pairs[index + 1]) for index in (0, 2, 4))
    return here & (before | after)


def same(first: Any, second: Any) -> Any:
    """Equality of whole numbers, which needs no care about ties."""
    return first == second


def only_if(truth: Any) -> Any:
    """The log-weight that keeps the runs on which a truth holds."""
    return np.where(truth == 1, 0.0, -math.inf)
