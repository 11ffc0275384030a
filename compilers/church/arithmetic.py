"""Arithmetic, comparisons and logic. As in JavaScript, a division by zero is Infinity or NaN."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise

import numpy as np

from ..core.evaluation.machine import Machine
from ..core.evaluation.tasks import Task
from ..core.graph.merging import select
from ..core.graph.values import NUMBERS, Fault, Operation, Primitive, Value
from ..core.library import operators
from ..core.library.control import fold_values
from ..core.scripts import lists
from ..core.scripts.javascript import negation
from .data import as_number, wrong
from .sequences import by_shape


def _numeric(
    name: str, function: Callable[..., Value], like: Primitive | None = None, real: Operation | None = None
) -> Primitive:
    """A function of numbers alone, which treats tables and continuous values `like` one of the core's."""
    real = like.real if like else real
    assert real is not None

    def checked(*arguments: Value) -> Value:
        for argument in arguments:
            if type(argument) not in NUMBERS:
                raise wrong(name, "a number", argument)
        try:
            return as_number(function(*arguments))
        except (ArithmeticError, ValueError):
            with np.errstate(all="ignore"):
                return float(real(*map(float, arguments)))

    return Primitive(name, checked, vector=like.vector if like else None, real=real)


def _remainder(first: Value, second: Value) -> Value:
    result = math.fmod(first, second)
    return int(result) if type(first) is int and type(second) is int else result


def _power(base: Value, exponent: Value) -> Value:
    result = math.pow(base, exponent)
    return int(result) if type(base) is int and type(exponent) is int and exponent >= 0 else result


ADD = _numeric("+", operator.add, operators.ADD)
MULTIPLY = _numeric("*", operator.mul, operators.MULTIPLY)
DIVIDE = _numeric("/", operator.truediv, operators.DIVIDE)
_SUBTRACT = _numeric("-", operator.sub, operators.SUBTRACT)
_NEGATE = _numeric("-", operator.neg, operators.NEGATE)
_FLOOR = _numeric("floor", math.floor, operators.FLOOR)

BINARY = {
    "+": ADD,
    "-": _SUBTRACT,
    "*": MULTIPLY,
    "/": DIVIDE,
    "min": _numeric("min", lambda one, other: other if other < one or one != one else one, operators.MINIMUM),
    "max": _numeric("max", lambda one, other: other if other > one or one != one else one, operators.MAXIMUM),
    "<": _numeric("<", operator.lt, operators.LESS),
    "<=": _numeric("<=", operator.le, operators.AT_MOST),
    ">": _numeric(">", operator.gt, operators.GREATER),
    ">=": _numeric(">=", operator.ge, operators.AT_LEAST),
    "=": _numeric("=", operator.eq, Primitive("=", operator.eq, vector=operators.on_numbers(np.equal), real=np.equal)),
}
"""What a function of any number of arguments does with two."""


def _folding(name: str, start: Value, alone: Callable[[Machine, Value], Value] | None = None) -> Primitive:
    def fold(machine: Machine, *arguments: Value) -> Task | Value:
        if alone is not None and len(arguments) < 2:
            if not arguments:
                raise Fault(f"'{name}' needs at least one argument")
            return alone(machine, arguments[0])
        return _total(machine, BINARY[name], arguments, start)

    return Primitive(name, fold, controls=True)


def _total(machine: Machine, operation: Primitive, values: tuple[Value, ...], start: Value) -> Task | Value:
    if operation is ADD and NUMBERS.issuperset(map(type, values)):
        return as_number(reduce(operator.add, values, 0))  # `sum` rounds otherwise from Python 3.12 on.
    if operation is DIVIDE and len(values) > 2:
        return _divide_by_product(machine, *values)
    return fold_values(machine, operation, values if len(values) > 1 else (start, *values))


def _divide_by_product(machine: Machine, numerator: Value, *others: Value) -> Task:
    return machine.apply(DIVIDE, [numerator, (yield fold_values(machine, MULTIPLY, others))])


def _over_list(name: str, function: Callable[..., Value]) -> Primitive:
    """From a function of any number of arguments, one of a list."""
    return by_shape(name, lambda machine, items: function(machine, *items), slice(1))


def conjunction(machine: Machine, *values: Value) -> Task | Value:
    """WebChurch's `and` is a function, so all its arguments have been evaluated."""
    return all(values) if {bool}.issuperset(map(type, values)) else _combined(machine, values, True)


def _disjunction(machine: Machine, *values: Value) -> Task | Value:
    return any(values) if {bool}.issuperset(map(type, values)) else _combined(machine, values, False)


def _combined(machine: Machine, values: tuple[Value, ...], neutral: bool) -> Task:
    total: Value = neutral
    for value in values:
        truth = yield machine.truth(value)
        total = select(total, (False, truth) if neutral else (truth, True))
    return total


def _comparing(name: str, *, chained: bool) -> Primitive:
    """WebChurch's `<` compares its first argument with each of the others, and its `.<.` each with the next."""

    def compare(machine: Machine, first: Value, *others: Value) -> Task:
        lefts = [left for left, _ in pairwise((first, *others))] if chained else [first] * len(others)
        return conjunction(machine, *(yield lists.mapped(machine, BINARY[name], lefts, others)))

    return Primitive(name, compare, controls=True)


def _round(machine: Machine, number: Value) -> Task:
    return machine.apply(_FLOOR, [(yield machine.apply(ADD, [number, 0.5]))])


FUNCTIONS: dict[str, Primitive] = {
    "+ plus": _folding("+", 0),
    "* mult": _folding("*", 1),
    "- minus": _folding("-", 0, lambda machine, number: machine.apply(_NEGATE, [number])),
    "/ div": _folding("/", 1, lambda machine, number: machine.apply(DIVIDE, [1, number])),
    "min": _folding("min", math.inf),
    "max": _folding("max", -math.inf),
    **{name: _comparing(name, chained=False) for name in ("<", "<=", ">", ">=", "=")},
    **{f".{name}.": _comparing(name, chained=True) for name in ("<", "<=", ">", ">=")},
    "sum": _over_list("sum", _folding("+", 0).function),
    "prod": _over_list("prod", _folding("*", 1).function),
    "modulo mod": _numeric("modulo", _remainder, real=np.fmod),
    "expt pow": _numeric("expt", _power, operators.POWER),
    "round": Primitive("round", _round, controls=True),
    "floor": _FLOOR,
    "ceil ceiling": _numeric("ceil", math.ceil, operators.CEIL),
    "abs": _numeric("abs", abs, operators.ABS),
    "sqrt": _numeric("sqrt", math.sqrt, operators.SQRT),
    **{
        name: _numeric(name, getattr(math, name), real=getattr(np, name))
        for name in ("exp", "log", "sin", "cos", "tan")
    },
    **{
        f"a{name}": _numeric(f"a{name}", getattr(math, f"a{name}"), real=getattr(np, f"arc{name}"))
        for name in ("sin", "cos", "tan", "tan2")
    },
    "and": Primitive("and", conjunction, controls=True),
    "or": Primitive("or", _disjunction, controls=True),
    "not": Primitive("not", negation, controls=True),
    "all": _over_list("all", conjunction),
    "any some": _over_list("any", _disjunction),
}
