"""The answer to a query with infinitely many values, for a program that goes on to compute with it.

The table that is shown stops where the rest is negligible for that query. Later evidence can make the rest matter.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cached_property

import numpy as np

from .. import limits
from ..assembly.naming import whole_variable
from ..assembly.stops import heaviest_cut
from ..backends.exact import ExactSolution
from ..distributions.discrete import CATEGORICAL
from ..driver.deepening import Depths, far_solution
from ..evaluation.draws import draw_from_logs
from ..evaluation.jobs import FIRST_DEPTH
from ..evaluation.machine import Machine
from ..graph.cases import enumerate_cases
from ..graph.events import Stop
from ..graph.merging import select
from ..graph.values import ABSENT, Distribution, Value, Variable, key_of, settle

LOG_UNDERFLOW = -700.0
"""A probability below this is about to be 0 in a program's own arithmetic too."""

_SECONDS_FOR_A_VALUE = 2.0
"""A value that no depth has is searched for this long before it is taken to be impossible."""


class Tail:
    """A query's tables at greater depths than its own answer needed, which was that of `solution`."""

    def __init__(self, depths: Depths, solution: ExactSolution) -> None:
        self._depths, self._solution = depths, solution
        self._tables: dict[int, CutTable] = {}

    def for_depth(self, machine: Machine, depth: int) -> CutTable:
        """For a model that is followed to this depth. Both go deeper in proportion, and it is charged for the work."""
        if depth not in self._tables:
            with machine.budget.patiently():
                deeper = self._depths.at(min(self._solution.trace.depth * depth // FIRST_DEPTH, limits.DEPTH))
            machine.step(machine.at, "query", deeper.trace.steps)
            self._tables[depth] = CutTable(deeper)
        return self._tables[depth]

    @cached_property
    def far(self) -> CutTable:
        """For a use that cannot ask for more, such as a list of the values."""
        return CutTable(far_solution(self._depths, self._solution))

    def holding(self, value: Value) -> CutTable:
        """A table that has a known value, if one within reach does."""
        return self.far if self.far.has(value) or self.far.log_rest < LOG_UNDERFLOW else self._farthest

    @cached_property
    def _farthest(self) -> CutTable:
        return CutTable(far_solution(self._depths, self._solution, _SECONDS_FOR_A_VALUE))


class CutTable:
    """The log-probabilities of a query's values as far as one solution goes, and that of all the rest."""

    def __init__(self, solution: ExactSolution) -> None:
        self._solution = solution
        variable = whole_variable(solution.returned)
        index = Variable(np.arange(variable.size), (variable,), np.arange(variable.size))
        weights = np.array(list(solution.weigh(solution.events, index).values()))
        possible = weights > -math.inf
        total = np.logaddexp.reduce(weights)
        self.values: list[Value] = variable.values[possible].tolist()
        self.logs = weights[possible] - total
        self.log_rest = float(solution.stopped.cut - total)

    @cached_property
    def distribution(self) -> Distribution:
        """Without the rest, or the values whose probabilities underflow."""
        chances = np.exp(self.logs)
        return Distribution(CATEGORICAL, chances[chances > 0].tolist(), [self.values[k] for k in chances.nonzero()[0]])

    @property
    def log_left_out(self) -> float:
        """The log-probability that `distribution` lacks, unless that is only what floats cannot hold."""
        return self.log_rest if self.log_rest > LOG_UNDERFLOW else -math.inf

    @cached_property
    def _log_of(self) -> dict[Hashable, float]:
        return dict(zip(map(key_of, self.values), self.logs.tolist(), strict=True))

    @cached_property
    def _cut(self) -> Stop:
        solution = self._solution
        return heaviest_cut(solution.trace.events, solution.stopped.cut, solution.weigh)

    def has(self, value: Value) -> bool:
        return key_of(value) in self._log_of

    def draw(self, machine: Machine) -> Value:
        """A draw in a network. The runs that draw one of the rest are cut, so that it is deepened if they matter."""
        rest = machine.handler.past_table(machine, self.values)
        return select(self._index(machine, self.logs, cuts=rest is ABSENT), [*self.values, rest])

    def score(self, machine: Machine, value: Value, *, cuts: bool) -> Value:
        """A value's log-probability. That of the rest could all belong to it, so a network `cuts` as many runs."""
        if cuts:
            self._index(machine, np.zeros(1), cuts=True)
        selector, cases = enumerate_cases(value)
        return select(selector, [self._log_of.get(key_of(case), -math.inf) for case in cases])

    def _index(self, machine: Machine, logs: np.ndarray, *, cuts: bool) -> Value:
        index = settle(draw_from_logs(machine, np.arange(len(logs) + 1), (), np.append(logs, self.log_rest)))
        if cuts and self.log_rest > -math.inf:
            machine.record(self._cut._replace(which=select(index, [0] * len(logs) + [1])))
        return index
