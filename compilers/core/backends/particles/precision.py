"""A trace's continuous values in forms that keep their digits, by the rules of `graph/rewriting.py`."""

from __future__ import annotations

from ...distributions.density import Density
from ...distributions.transforms import LOG, LOGIT, Transform
from ...graph.reals import ContinuousDraw, Expressions, Formula, LogMass, bounds_of
from ...graph.rewriting import Rewriter
from ...graph.values import Distribution, Real, Value


class RealRewriter(Rewriter):
    def __init__(self) -> None:
        super().__init__(Expressions())
        self._twins: dict[Real, Value] = {}
        self._raws: dict[ContinuousDraw, ContinuousDraw] = {}

    def twin(self, real: Real) -> Value:
        """What to compute in place of a value; the value itself if it has no better form."""
        if real not in self._twins:
            found = None
            if type(real) is Formula and isinstance(real.operation, LogMass):
                found = self.log_mass(real.operation.family, real.operands[0], real.operands[1:])
            elif type(real) is Formula:
                found = self.better(real)
            elif raw := self.log_of_draw(real):
                found = self.make(LOG.constrain, raw)
            elif raw := self.odds_of_draw(real):
                found = self.make(LOGIT.constrain, raw)
            self._twins[real] = found if isinstance(found, Real) else real
        return self._twins[real]

    def log_of_draw(self, node: Value) -> ContinuousDraw | None:
        return self._raw(node, LOG)

    def odds_of_draw(self, node: Value) -> ContinuousDraw | None:
        return self._raw(node, LOGIT)

    def _raw(self, node: Value, transform: Transform) -> ContinuousDraw | None:
        """The draw's coordinate, if it has this transform and may lie closer to an end than a float can show."""
        if type(node) is not ContinuousDraw:
            return None
        family, parameters = node.family, node.operands
        if not (isinstance(family, Density) and family.transform is transform and family.has_standard_support):
            return None
        if node not in self._raws and family.crowds_an_end(*map(bounds_of, parameters)):
            self._raws[node] = ContinuousDraw(Distribution(family.unconstrained, parameters), node.path, node.at)
        return self._raws.get(node)
