"""PROB's functions and distributions. A function's name ends in `()`, so that a variable may share it."""

from __future__ import annotations

from fractions import Fraction
from functools import partial
from typing import Any

from bnkit.model import State, spell

from ..core.dialect import Dialect
from ..core.evaluation.machine import Machine
from ..core.evaluation.tasks import Task
from ..core.library import densities, distributions, operators
from ..core.library.control import FACTOR, fold_values
from ..core.library.distributions import Distribution, Family
from ..core.library.scoring import observe_value
from ..core.symbolic.structures import LENGTH, Array, Record
from ..core.symbolic.values import Choice, Closure, Fault, Primitive, Value, is_structure


def show(value: Value) -> str:
    if type(value) is Array:
        return f"[{', '.join(map(show, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(show, value))})"
    if type(value) is Record:
        return f"{{{', '.join(f'{show(key)}: {show(part)}' for key, part in value.fields.items())}}}"
    return "nothing" if value is None else "a function" if type(value) in (Closure, Primitive) else spell(value)


def _from_state(state: State) -> Value:
    if type(state) is Fraction:
        return float(state)
    return int(state) if type(state) is bool else state


def _draw(name: str, family: Family, *parameters: str) -> Primitive:
    def draw(machine: Machine, *arguments: Value) -> Value:
        if len(arguments) != len(parameters):
            raise Fault(f"{name} is called as {name}({', '.join(parameters)})")
        return machine.draw(Distribution(family, arguments))

    return Primitive(name, draw, controls=True)


def _observed(name: str, family: Family, *parameters: str) -> Primitive:
    def observe(machine: Machine, *arguments: Value) -> Task:
        if len(arguments) != len(parameters) + 1:
            raise Fault(f"{name} is called as {name}(value, {', '.join(parameters)})")
        return observe_value(machine, Distribution(family, arguments[1:]), arguments[0])

    return Primitive(name, observe, controls=True, raises_weight=family.continuous)


def _categorical(machine: Machine, *arguments: Value) -> Task | Value:
    if len(arguments) == 1 and type(arguments[0]) is Choice:
        return machine.by_cases(arguments[0], partial(_categorical, machine))
    if len(arguments) == 1 and type(table := arguments[0]) is Record:
        return machine.draw(Distribution(distributions.CATEGORICAL, table.parts, tuple(table.fields)))
    if len(arguments) == 1 and not is_structure(arguments[0]):
        raise Fault('Categorical takes weights, as in Categorical([1, 3]) or Categorical({"a": 1, "b": 3})')
    return machine.draw(Distribution(distributions.CATEGORICAL, arguments[0] if len(arguments) == 1 else arguments))


def _over_elements(name: str, operation: Primitive, empty: Value = None) -> Primitive:
    """A function of several numbers, or of one array."""

    def reduce(machine: Machine, *arguments: Value) -> Task | Value:
        if len(arguments) == 1 and type(arguments[0]) is Choice:
            return machine.by_cases(arguments[0], partial(reduce, machine))
        values = tuple(arguments[0]) if len(arguments) == 1 and type(arguments[0]) in (Array, tuple) else arguments
        if not values and empty is None:
            raise Fault(f"{name} needs at least one value")
        return fold_values(machine, operation, values) if values else empty

    return Primitive(name, reduce, controls=True)


_FAMILIES: dict[str, Any] = {
    "Bernoulli": (distributions.BERNOULLI, "p"),
    "UniformInt": (distributions.UNIFORM_INTEGER, "low", "high"),
    "Binomial": (distributions.BINOMIAL, "n", "p"),
    "Poisson": (distributions.POISSON, "rate"),
    "Geometric": (distributions.GEOMETRIC, "p"),
    "Uniform": (densities.UNIFORM, "low", "high"),
    "Beta": (densities.BETA, "a", "b"),
    "Gamma": (densities.GAMMA, "shape", "scale"),
    "Gaussian": (densities.GAUSSIAN, "mean", "deviation"),
    "Normal": (densities.GAUSSIAN, "mean", "deviation"),
    "Exponential": (densities.EXPONENTIAL, "rate"),
}

_FUNCTIONS = {
    **{name: _draw(name, *family) for name, family in _FAMILIES.items()},
    **{f"observe{name}": _observed(f"observe{name}", *family) for name, family in _FAMILIES.items()},
    "Categorical": Primitive("Categorical", _categorical, inspects=(), controls=True),
    "factor": FACTOR,
    "abs": operators.ABS,
    "floor": operators.FLOOR,
    "ceil": operators.CEIL,
    "round": operators.ROUND,
    "sqrt": operators.SQRT,
    "exp": operators.EXP,
    "log": operators.LOG,
    "sin": operators.SIN,
    "cos": operators.COS,
    "pow": operators.POWER,
    "min": _over_elements("min", operators.MINIMUM),
    "max": _over_elements("max", operators.MAXIMUM),
    "sum": _over_elements("sum", operators.ADD, 0),
    "length": LENGTH,
    "len": LENGTH,
}

DIALECT = Dialect(
    builtins={
        f"{spelling}()": function
        for name, function in _FUNCTIONS.items()
        for spelling in (name.lower(), name.upper(), name.title(), name)
    },
    truth=operators.NON_ZERO,
    show=show,
    unset=0,
    result_is_optional=True,
    from_state=_from_state,
)
