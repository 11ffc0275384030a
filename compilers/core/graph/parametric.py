"""A discrete trace whose tables are functions of its `Parameter` nodes, and can be made again for other values."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from bnkit.errors import UnsupportedError

from ..distributions.family import Family
from .ancestry import has_real, inputs_of, nodes_in, subject_of, walk
from .events import CUT, Score, Stop
from .reals import Formula, Parameter, StateIndex
from .tables import LEAST_LOG, as_floats, cells, joined, make, spread, table_of
from .trace import Trace
from .values import Distribution, Node, Operation, Random, Real, Scope, Value, Variable

_MOST_CELLS = 1 << 16
"""A formula's table spans all the variables behind it, and so doubles with each turn of a loop that adds to it."""


class _Table(NamedTuple):
    """The result of the step with this number, with its axes standing for these variables."""

    step: int
    scope: Scope


class _Step(NamedTuple):
    operation: Operation
    operands: Sequence[_Table]
    scope: Scope


class ParametricTrace:
    """Steps that differ only in their variables are shared, so a loop's thousands of equal CPDs are computed once.

    It takes over the trace, whose variables it changes. It is refused if a parameter does more than weigh the runs.
    """

    def __init__(self, trace: Trace) -> None:
        stops = [event for event in trace.events if type(event) is Stop]
        if trace.is_continuous or has_real(trace.result) or any(stop.kind == CUT for stop in stops):
            raise UnsupportedError("the model is not finite, or a parameter is part of its result")
        variables = {name: value for name, value in trace.variables.items() if not has_real(value)}
        self._trace = trace._replace(variables=variables)
        self._steps: list[_Step] = []
        self._known: dict[Hashable, int] = {}
        self._tables: dict[Node, _Table | None] = {}
        subjects = [subject_of(event) for event in trace.events if type(event) is not Stop]
        self._add([*subjects, trace.result, *variables.values(), *(each.random() for each in _named(trace))])
        # A comparison may go either way by rounding. In the check for a fault, that at worst ends in a refusal.
        if any(isinstance(variable.definition, Formula) for variable, _ in self._variables()):
            raise UnsupportedError("a parameter decides a branch")
        self._add([stop.which for stop in stops])
        self._cpds = self._variables()

    @np.errstate(all="ignore")
    def current(self) -> Trace:
        """The trace for the values that the parameters have now. It holds until the next call."""
        found: list[np.ndarray] = []
        for operation, operands, scope in self._steps:
            found.append(np.asarray(operation(*[spread(found[step], own, scope) for step, own in operands])))
        for variable, (step, scope) in self._cpds:
            variable.parents, variable.table, variable.definition = scope, found[step], None
        events = list(self._trace.events)
        for number, event in enumerate(events):
            if type(event) is Score and isinstance(event.log_weight, Real):
                step, scope = self._table(event.log_weight)
                if not (found[step] < math.inf).all():
                    raise UnsupportedError("a weight is not defined for these values")
                events[number] = event._replace(log_weight=make(scope, found[step]))
        return self._trace._replace(events=events)

    def _variables(self) -> list[tuple[Variable, _Table]]:
        return [(node, table) for node, table in self._tables.items() if table and isinstance(node, Variable)]

    def _add(self, values: Sequence[Value]) -> None:
        walk(nodes_in(values), inputs_of, self._node, self._tables)

    def _node(self, node: Node) -> _Table | None:
        """None for a variable that does not depend on a parameter directly."""
        if isinstance(node, Parameter):
            return self._step(node, lambda: node.value, (), ())
        if isinstance(node, Real):
            assert node.operation is not None
            return self._applied(node.operation, node.operands)
        if (definition := node.definition) is None or node.is_symbolic:
            return None
        first = int(node.values[0])
        if isinstance(definition, Distribution):
            return self._applied(_Probabilities(definition.family, first, node.size), definition.parameters)
        assert definition.operation is not None
        return self._applied(StateIndex(definition.operation, first, node.size), definition.operands)

    def _applied(self, operation: Operation, operands: Sequence[Value]) -> _Table:
        tables = list(map(self._table, operands))
        scope: Scope = reduce(joined, [own for _, own in tables], ())
        if cells(scope) > _MOST_CELLS:
            raise UnsupportedError("a formula of a parameter depends on too many variables")
        return self._step(
            (operation, *[(step, *map(scope.index, own)) for step, own in tables]), operation, tables, scope
        )

    def _table(self, value: Value) -> _Table:
        if isinstance(value, Real):
            found = self._tables[value]
            assert found is not None
            return found
        scope, table = (value.scope, value.table) if type(value) is Random else ((), table_of(value))
        table = as_floats(table)
        return self._step((table.shape, table.tobytes()), lambda: table, (), scope)

    def _step(self, key: Hashable, operation: Operation, operands: Sequence[_Table], scope: Scope) -> _Table:
        if (step := self._known.setdefault(key, len(self._steps))) == len(self._steps):
            self._steps.append(_Step(operation, operands, scope))
        return _Table(step, scope)


def _named(trace: Trace) -> list[Variable]:
    return [node for node in trace.naming.assigned if isinstance(node, Variable)]


class _Probabilities(NamedTuple):
    """The CPD of a draw whose `size` values start at `first`."""

    family: Family
    first: int
    size: int

    def __call__(self, *parameters: np.ndarray) -> np.ndarray:
        columns = [table[..., None] for table in np.broadcast_arrays(*parameters)]
        if not np.all(self.family.valid(*columns)):
            raise UnsupportedError("a parameter is not valid on some runs, which may or may not make the draw")
        logs = np.asarray(self.family.log_mass(np.arange(self.first, self.first + self.size), *columns))
        if ((logs < LEAST_LOG) & (logs > -math.inf)).any():
            raise UnsupportedError("a probability would underflow")
        return np.exp(logs)
