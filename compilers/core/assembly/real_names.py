"""Names for the values of a trace that has continuous ones."""

from __future__ import annotations

from collections.abc import Callable

from ..graph.ancestry import has_real
from ..graph.trace import Trace
from ..graph.values import ABSENT, PLAIN, Choice, Random, Real, Value, Variable, parts_of, with_parts
from .naming import Naming, name_network, scalars_of


def name_trace(trace: Trace, stand_in: Callable[[Real], Random]) -> tuple[Naming, dict[Variable, Real]]:
    """The names of a trace's values, with a variable for each continuous one, and what each of those stands for."""
    standing: dict[Real, Random] = {}

    def replaced(value: Value) -> Value:
        if isinstance(value, Real):
            if value not in standing:
                standing[value] = stand_in(value)
            return standing[value]
        if type(value) in PLAIN or not has_real(value):
            return value
        return None if type(value) is Choice else with_parts(value, list(map(replaced, parts_of(value))))

    assigned = {replaced(key).scope[0] if isinstance(key, Real) else key: n for key, n in trace.naming.assigned.items()}
    variables = {name: replaced(value) for name, value in trace.variables.items()}
    result = None if trace.result is ABSENT else replaced(trace.result)
    naming = name_network(trace, assigned, variables, result, trace.show)
    return naming, {value.scope[0]: real for real, value in standing.items()}


def named_parts(value: Value) -> dict[str, Value]:
    """The scalar parts of a structured result."""
    return {name.removeprefix("."): part for name, part in scalars_of("", value)}
