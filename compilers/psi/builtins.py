"""PSI's built-in functions, and how it prints values."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from importlib import import_module

from bnkit.model import State, spell

from ..core.evaluation.dialect import Dialect
from ..core.evaluation.machine import Machine
from ..core.evaluation.tasks import Task
from ..core.graph.frames import Closure
from ..core.graph.structures import FILLED_ARRAY, Array
from ..core.graph.values import NUMBERS, Distribution, Primitive, Value
from ..core.library.operators import AS_INTEGER
from . import operators
from .distributions import DRAWS, HOLDER, require


def show(value: Value) -> str:
    if type(value) in NUMBERS:
        return spell(value)
    if type(value) is Array:
        return f"[{', '.join(map(show, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(show, value))}{',' * (len(value) == 1)})"
    if type(value) is Distribution and value.outcomes is not None:
        pairs = zip(value.outcomes, value.parameters, strict=True)
        return f"{{{', '.join(f'{show(outcome)}: {float(chance):.12g}' for outcome, chance in pairs)}}}"
    return "undefined" if value is None else "a function" if type(value) in (Closure, Primitive) else str(value)


def _from_state(state: State) -> Value:
    if type(state) is float and math.isfinite(state):
        state = Fraction(repr(state))
    return int(state) if type(state) is bool or (type(state) is Fraction and state.denominator == 1) else state


def _on_demand(module: str, function: str) -> Callable[..., Value]:
    """Few programs need these, and their imports count against start-up."""
    return lambda *arguments: getattr(import_module(f".{module}", __package__), function)(*arguments)


def _assert(machine: Machine, condition: Value) -> Task:
    at = machine.at
    truth = yield machine.truth(condition)
    machine.at = at
    return require(machine, truth, "an assertion fails")


def _array(length: Value, value: Value = 0) -> Value:
    return FILLED_ARRAY.function(length, value)


def _is_integer(machine: Machine, number: Value) -> Task:
    floor = yield machine.apply(operators.FLOOR, [number])
    return machine.apply(AS_INTEGER, [(yield machine.apply(operators.EQUAL, [number, floor]))])


def _run_main(machine: Machine, main: Closure, uses_cobserve: bool) -> Task:
    if uses_cobserve:
        from .cobserve import Cells

        machine.dialect = machine.dialect._replace(builtins={**machine.dialect.builtins, HOLDER: Cells()})
    return machine.call(main, (), as_model=True)


def _nested(name: str, function: str) -> tuple[Primitive, int]:
    return Primitive(name, _on_demand("nested", function), controls=True), 1


def _as_value(draw: Primitive) -> Primitive:
    """`Flip(p)` is the distribution from which `flip(p)` draws."""
    name = draw.name[0].upper() + draw.name[1:]
    return Primitive(name, partial(_on_demand("nested", "distribution_of"), draw), controls=True)


_FUNCTIONS = [
    *DRAWS,
    *[(_as_value(draw), count) for draw, count in DRAWS],
    *[(function, 1) for function in (operators.FLOOR, operators.CEIL, operators.ABS, operators.EXP, operators.LOG)],
    (operators.SIN, 1),
    (operators.COS, 1),
    (operators.MINIMUM, 2),
    (operators.MAXIMUM, 2),
    (Primitive("inℤ", _is_integer, controls=True), 1),
    (Primitive("array", _array, inspects=(0,)), 2),
    (Primitive("vector", lambda length, value: tuple(_array(length, value)), inspects=(0,)), 2),
    _nested("infer", "infer"),
    _nested("sample", "sample"),
    _nested("expectation", "expectation"),
    _nested("errorPr", "error_probability"),
    _nested("Marginal", "marginal"),
    _nested("Expectation", "expectation_so_far"),
]

ARITY = {function.name: (count,) for function, count in _FUNCTIONS} | {"array": (1, 2)}
BUILTINS = {function.name: function for function, _ in _FUNCTIONS} | {"π": math.pi, "pi": math.pi}

ASSERT = Primitive("assert", _assert, controls=True)
COBSERVE = Primitive("cobserve", _on_demand("cobserve", "cobserve"), controls=True, raises_weight=True)
RUN_MAIN = Primitive("main", _run_main, controls=True)
by_known_inputs = _on_demand("nested", "by_known_inputs")

DIALECT = Dialect(BUILTINS, operators.TRUTH, show, reports_faults=True, from_state=_from_state)
