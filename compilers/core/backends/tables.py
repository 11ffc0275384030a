"""The network of a discrete trace, and the distribution of its result."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnkit.answers import Answer, Distribution
from bnkit.errors import ImpossibleEvidenceError, LimitError
from bnkit.inference import joint, log_evidence_of
from bnkit.model import Model
from bnkit.model.compiled import Sketch

from ..assembly.naming import name_network, whole_variable
from ..assembly.networks import Presentation, as_state, assemble
from ..assembly.stops import Weigh, first_fault, first_impossible, heaviest_cut, log_weights, weigh_stops
from ..effort import Budget
from ..graph.ancestry import variables_in
from ..graph.events import CUT, FAULT, Event, Score, Stop
from ..graph.tables import as_array
from ..graph.trace import Trace
from ..graph.values import ABSENT, Random, Value, Variable, key_of

if TYPE_CHECKING:
    from bnkit.queries.syntax import Query

_MOST_ZEROS_SHOWN = 32


class Solution:
    """A trace whose faults and cuts have been weighed. Making one raises the first fault, unless it is reported."""

    def __init__(self, trace: Trace, budget: Budget) -> None:
        self.trace, self.budget = trace, budget
        self.weigh: Weigh = lambda events, variable: log_weights(events, variable, budget.max_seconds)
        events = trace.events
        self.stopped = weigh_stops(events, self.weigh)
        if self.stopped.fault > -math.inf and not trace.reports_faults:
            fault = first_fault(events)
            raise fault.error(trace.source.at(fault.at))
        reached = {FAULT: self.stopped.fault > -math.inf, CUT: self.stopped.cut > -math.inf}
        self.events: list[Event] = [event for event in events if type(event) is not Stop or reached[event.kind]]

    @property
    def is_cut(self) -> bool:
        return self.stopped.cut > -math.inf

    @cached_property
    def model(self) -> Model:
        """The network of the runs that end, as if nothing were cut."""
        trace = self.trace
        result = None if trace.result is ABSENT else trace.result
        assigned = {key: name for key, name in trace.naming.assigned.items() if isinstance(key, Variable)}
        naming = name_network(trace, assigned, trace.variables, result, trace.show)
        presentation = Presentation(naming.names, trace.source, trace.show)
        model, self._name_of, _ = assemble(self.events, [*naming.wanted, *self._stopping()], presentation)
        unsettable = trace.unsettable
        return model.replace(
            unsettable=[naming.names[each] for each in naming.wanted if each in unsettable] if unsettable else (),
            result=naming.result,
            constants=naming.constants,
        )

    def _stopping(self) -> dict[Variable, int]:
        stops = [event for event in self.events if type(event) is Stop]
        return {variable: stop.kind for stop in stops for variable in variables_in(stop.which)}

    def sketches(self) -> dict[str, Sketch]:
        """The nodes that a cut or a reported fault bears on, with the reason, the program's own first."""
        model = self.model
        reasons = {CUT: Sketch.CUT, FAULT: Sketch.CAN_FAIL}
        found = {self._name_of[variable]: reasons[kind] for variable, kind in self._stopping().items()}
        for name in model.order:
            for parent in model.node[name].parents:
                if parent in found and model.node[parent].auxiliary:
                    found.setdefault(name, found[parent])
        return dict(sorted(found.items(), key=lambda item: model.node[item[0]].auxiliary))

    def result(self) -> Answer:
        """The distribution of the program's result over the runs that end."""
        trace = self.trace
        try:
            variable, events = whole_variable(None if trace.result is ABSENT else trace.result), self.events
        except LimitError:
            variable, events = self._listed_result()
        model, name_of, _ = assemble(events, [variable])
        with self.blaming_evidence():
            table, log_evidence = joint(model, [name_of[variable]], max_seconds=self.budget.max_seconds)
        shown = self.shown_states(variable, table)
        values, show = variable.values[shown].tolist(), trace.show
        found = Distribution(
            [as_state(value, show) for value in values],
            table[shown],
            labels=list(map(show, values)),
            name=trace.naming.assigned.get(variable, "result"),
            log_evidence=log_evidence,
        )
        found.outcomes = values
        return found

    def _listed_result(self) -> tuple[Variable, list[Event]]:
        """For a result with many parts that depend closely on each other: only the combinations that runs give."""
        from ..evaluation.loops.runs import Ending, Subprogram, add_to

        values, logs = {}, dict[Value, float]()
        for _, value, weight in Subprogram(self.events, self.trace.result, 0).outcomes(1, {}, self.budget):
            if type(value) is not Ending:
                values[key := key_of(value)] = value
                add_to(logs, key, weight)
        if not values:
            return whole_variable(None), self.events
        variable = Variable(as_array(list(values.values())), (), np.full(len(values), 1 / len(values)))
        return variable, [Score(Random((variable,), np.array(list(logs.values())) + math.log(len(values))), 0)]

    def shown_states(self, variable: Variable, table: np.ndarray) -> np.ndarray:
        """All the states that a draw declares if they are few, and else those that are possible."""
        declared = variable.path is not None and variable.size <= _MOST_ZEROS_SHOWN and not self.is_cut
        return np.arange(variable.size) if declared else np.flatnonzero(table)

    def answer(self, query: Query) -> Answer:
        from bnkit.queries import answer_from_tables
        from bnkit.queries.conditions import Context
        from bnkit.queries.names import Vocabulary

        # While runs are cut, a value that no state has may yet turn up, and the error asks for a deeper trace.
        names = Vocabulary(self.model.node, self.model.constants, of_program=not self.is_cut)
        return answer_from_tables(self.model, query, Context(names), self.budget.max_seconds)

    def log_evidence(self) -> float:
        with self.blaming_evidence():
            return log_evidence_of(self.model, max_seconds=self.budget.max_seconds)

    @contextmanager
    def blaming_evidence(self) -> Iterator[None]:
        """Point an error about the program's impossible evidence at the statement that makes it so."""
        try:
            yield
        except ImpossibleEvidenceError:
            position = self.trace.source.at(first_impossible(self.events, self.weigh))
            message = "the evidence is impossible: the runs that get past this point have probability 0"
            raise ImpossibleEvidenceError(message, position) from None

    def unbounded(self, why: str) -> LimitError:
        cut = heaviest_cut(self.trace.events, self.stopped.cut, self.weigh)
        return LimitError(f"{cut.reasons[0]} cannot be bounded: {why}", self.trace.source.at(cut.at))
