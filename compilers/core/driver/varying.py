"""Answers for other values of a number literal, from one evaluation of the program."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from bnkit.answers import Answer
from bnkit.errors import BnkitError

from ..assembly.stops import Stopped
from ..backends.tables import TableSolution
from ..evaluation.jobs import Job, python_limits
from ..graph.parametric import ParametricTrace
from ..graph.reals import Parameter

if TYPE_CHECKING:
    from bnkit.model import program
    from bnkit.queries.syntax import Query


class Variation:
    """A `bnkit.languages.Variation`. `job_with` gives the program with nodes in place of some literals."""

    def __init__(
        self, job_with: Callable[[Mapping[int, Parameter]], Job], literal: program.Parameter, query: Query | None
    ) -> None:
        self._query = query
        self._nodes = {at: Parameter(at, value, (0.0, 1.0)) for at, value in literal.rest}
        self._nodes[literal.at] = Parameter(literal.at, literal.value, (literal.low, literal.high))
        # An inner query would be solved once, and so for one value alone. Without a solver it is refused.
        self._job = job_with(self._nodes)._replace(inner_solver=None)
        self._trace: ParametricTrace | None = None
        with suppress(BnkitError), python_limits():
            self._trace = ParametricTrace(self._job.trace())

    def __call__(self, values: Mapping[int, float]) -> Answer | None:
        for at, node in self._nodes.items():
            node.value = values[at]
        if self._trace is None or not all(n.bounds[0] <= n.value <= n.bounds[1] for n in self._nodes.values()):
            return None
        # An error is left for a compilation with these very values to confirm, and to put into words.
        with suppress(BnkitError), python_limits():
            solution = TableSolution(self._trace.current(), self._job.budget)
            if solution.stopped == Stopped():
                return solution.result() if self._query is None else solution.answer(self._query)
        return None
