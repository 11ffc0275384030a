"""A trace's continuous values in forms that keep their digits, by the rules of `graph/rewriting.py`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...distributions.densities import BETA, GAMMA, Density
from ...distributions.intervals import ANYTHING, logistic
from ...graph.distribution import Distribution
from ...graph.reals import Continuous, Expressions, Formula, LogMass, bounds_of
from ...graph.rewriting import Rewriter
from ...graph.values import Real, Value
from .coordinates import ALMOST_ONE, BETA_AS_ODDS, GAMMA_AS_LOG, TINY

_SMALL_SHAPE = 0.5
"""Below this, over 1e-8 of a Beta's mass is closer to 1 than a float can show."""


def _from_log(log: Any) -> Any:
    return np.maximum(np.exp(log), TINY)


def _from_odds(odds: Any) -> Any:
    return np.clip(logistic(odds), TINY, ALMOST_ONE)


class RealRewriter(Rewriter):
    def __init__(self) -> None:
        super().__init__(Expressions())
        self._twins: dict[Real, Value] = {}
        self._raws: dict[Continuous, Continuous] = {}

    def twin(self, real: Real) -> Value:
        """What to compute in place of a value; the value itself if it has no better form."""
        if real not in self._twins:
            found = None
            if type(real) is Formula and isinstance(real.operation, LogMass):
                found = self.log_mass(real.operation.family, real.operands[0], real.operands[1:])
            elif type(real) is Formula:
                found = self.better(real)
            elif raw := self.log_of_draw(real):
                found = self.make(_from_log, raw)
            elif raw := self.odds_of_draw(real):
                found = self.make(_from_odds, raw)
            self._twins[real] = found if isinstance(found, Real) else real
        return self._twins[real]

    def log_of_draw(self, node: Value) -> Continuous | None:
        return self._raw(node, GAMMA, GAMMA_AS_LOG, shapes=1)

    def odds_of_draw(self, node: Value) -> Continuous | None:
        return self._raw(node, BETA, BETA_AS_ODDS, shapes=2)

    def _raw(self, node: Value, family: Density, raw_family: Density, *, shapes: int) -> Continuous | None:
        """The draw's coordinate, if it is of the family and may lie closer to an end than a float can show."""
        if type(node) is not Continuous or node.distribution.family is not family:
            return None
        parameters = node.distribution.parameters
        if node not in self._raws and any(bounds_of(shape)[0] < _SMALL_SHAPE for shape in parameters[:shapes]):
            raw = self._raws[node] = Continuous(Distribution(raw_family, parameters), node.path, node.at)
            raw.bounds = ANYTHING
        return self._raws.get(node)
