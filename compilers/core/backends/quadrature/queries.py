"""The back end that answers a query about a continuous model by integration."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from bnkit.answers import Answer, Distribution, Number
from bnkit.errors import BnkitError, LimitError
from bnkit.model import Node
from bnkit.queries.expressions import division_by_zero
from bnkit.queries.lowering import Responder, Target
from bnkit.queries.syntax import Query

from ...graph.events import Event, Observation
from ...graph.tables import align, common_scope, make
from ...graph.trace import Trace
from ...graph.values import Real, Value
from ..trace_queries import Operand, Symbolic, TraceQuery
from .lowering import observed_states
from .splitting import estimate
from .summaries import Held, chances, marginals, moments, real_answers

_MOST_STATES = 1 << 16
"""Each state of a joint distribution is an integral with its own error estimate, so a larger one is sampled."""


class QuadratureResponder(Responder[Operand]):
    """The posterior that the `events` of a trace and the query's conditions make together."""

    def __init__(self, trace: Trace, events: Sequence[Event], query: Query) -> None:
        self._show = trace.show
        self._query = lowered = TraceQuery(trace, query, readings=True)
        self._events = [*events, *lowered.conditions]
        self.evaluator = lowered.evaluator
        held = observed_states(events)
        self.observed = lowered.observed | {name for name, value in lowered.values.items() if value in held}
        if any(map(self._is_possible, lowered.undefined)):
            raise division_by_zero(in_condition=True)

    def mean(self, number: Operand) -> Answer:
        found = moments(self._events, self._defined(self._query.algebra.number(number)), mean_only=True)
        if math.isnan(found.mean):
            raise BnkitError("the expectation does not settle in the tails, and may be infinite or undefined")
        return Number(found.mean, **found.details)

    def probability(self, event: Operand) -> Answer:
        table, details = chances(self._events, self._defined(self._query.algebra.symbolic(event)), 2)
        return Number(float(table[1]), **details)

    def joint(self, targets: Sequence[Target[Operand]]) -> Answer:
        nodes, values = self._columns(targets)
        if values and isinstance(values[0], Real):
            return real_answers(self._events, {nodes[0].name: values[0]}, self._show)[nodes[0].name]
        return self._table(nodes, values)

    def marginals(self, targets: Sequence[Target[Operand]]) -> Answer:
        nodes, values = self._columns(targets)
        shown = {node.name: node for node in nodes}
        named = {node.name: value for node, value in zip(nodes, values, strict=True)}
        return marginals(
            self._events, named, self._show, lambda name, index, held: self._table([shown[name]], [index], held)
        )

    def is_continuous(self, target: Target[Operand]) -> bool:
        return isinstance(self._query.column(target)[1].value, Real)

    def _columns(self, targets: Sequence[Target[Operand]]) -> tuple[list[Node], list[Value]]:
        columns = list(map(self._query.column, targets))
        return [node for node, _ in columns], [self._defined(found) for _, found in columns]

    def _table(self, nodes: Sequence[Node], indices: Sequence[Value], held: Held = None) -> Distribution:
        sizes = [len(node.states) for node in nodes]
        if math.prod(sizes) > _MOST_STATES:
            raise LimitError(f"the joint distribution has more than {_MOST_STATES:,} states")
        scope = common_scope(indices)
        cell = np.ravel_multi_index(np.broadcast_arrays(*[align(index, scope) for index in indices]), sizes)
        table, details = chances(self._events, make(scope, np.asarray(cell)), math.prod(sizes), held)
        return Distribution.over(nodes, table.reshape(sizes)).with_details(**details)

    def _defined(self, found: Symbolic) -> Value:
        if self._is_possible(found.undefined):
            raise division_by_zero()
        return found.value

    def _is_possible(self, event: Value) -> bool:
        return event is not False and estimate([*self._events, Observation(event, -1)]).log_weight > -math.inf
