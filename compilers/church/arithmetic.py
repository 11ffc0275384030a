"""Arithmetic, comparisons and logic. As in JavaScript, a division by zero is Infinity or NaN."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from ..core.evaluation.machine import Machine
from ..core.evaluation.tasks import Task
from ..core.graph.events import is_zero
from ..core.graph.merging import select
from ..core.graph.values import NUMBERS, Choice, Fault, Primitive, Value, is_structure
from ..core.library import operators
from ..core.library.control import fold_values
from ..core.scripts import lists
from .data import as_list, as_number, wrong


def _numeric(name: str, function: Callable[..., Value], like: Primitive | None = None, real: Any = None) -> Primitive:
    """A function of numbers alone, which treats tables and continuous values `like` one of the core's."""
    real = real or (like and like.real)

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
    "=": Primitive("=", _numeric("=", operator.eq).function, vector=operators.on_numbers(np.equal), real=np.equal),
}
"""What a function of any number of arguments does with two."""


def _truth(machine: Machine, value: Value) -> Task | Value:
    """JavaScript's: #f, 0, NaN, "" and undefined are false, and every list is true."""
    if type(value) is Choice:
        return machine.apply_by_cases(TRUTH, [value], 0)
    return True if is_structure(value) else machine.apply(_ATOM_TRUTH, [value])


_ATOM_TRUTH = Primitive("if", lambda atom: bool(atom) and atom == atom, real=operators.NON_ZERO.real)
TRUTH = Primitive("if", _truth, controls=True)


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


def _over_list(name: str, operation: Primitive, start: Value) -> Primitive:
    return Primitive(
        name,
        lambda machine, items: _total(machine, operation, as_list(name, items), start),
        inspects=(0,),
        controls=True,
    )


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


def _not(machine: Machine, value: Value) -> Task | Value:
    def negated() -> Task:
        return is_zero((yield machine.truth(value)))

    return not value if type(value) is bool else negated()


def _comparing(name: str, *, chained: bool) -> Primitive:
    """WebChurch's `<` compares its first argument with each of the others, and its `.<.` each with the next."""

    def compare(machine: Machine, first: Value, *others: Value) -> Task:
        lefts = [left for left, _ in pairwise((first, *others))] if chained else [first] * len(others)
        return conjunction(machine, *(yield lists.mapped(machine, tuple, BINARY[name], lefts, others)))

    return Primitive(name, compare, controls=True)


def _round(machine: Machine, number: Value) -> Task:
    return machine.apply(_FLOOR, [(yield machine.apply(ADD, [number, 0.5]))])


def _logical(name: str, function: Callable[..., Value]) -> Primitive:
    return Primitive(
        name, lambda machine, items: function(machine, *as_list(name, items)), inspects=(0,), controls=True
    )


FUNCTIONS: dict[str, Primitive] = {
    "+ plus": _folding("+", 0),
    "* mult": _folding("*", 1),
    "- minus": _folding("-", 0, lambda machine, number: machine.apply(_NEGATE, [number])),
    "/ div": _folding("/", 1, lambda machine, number: machine.apply(DIVIDE, [1, number])),
    "min": _folding("min", math.inf),
    "max": _folding("max", -math.inf),
    **{name: _comparing(name, chained=False) for name in ("<", "<=", ">", ">=", "=")},
    **{f".{name}.": _comparing(name, chained=True) for name in ("<", "<=", ">", ">=")},
    "sum": _over_list("sum", ADD, 0),
    "prod": _over_list("prod", MULTIPLY, 1),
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
    "not": Primitive("not", _not, controls=True),
    "all": _logical("all", conjunction),
    "any some": _logical("any", _disjunction),
}
