"""Replacing a program's number literals, which are known by their offsets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction

from .graph.values import NUMBERS, Primitive, Real, Value
from .syntax import Assign, Block, Call, Const, Expr, If, Lambda, Logic, Return, Var, While, children, walk


def literal_of(expr: Expr) -> Const | None:
    """The number that an expression spells out. A fraction such as 1/3 is one literal, placed at its first number."""
    if type(expr) is Const:
        return expr if type(expr.value) in NUMBERS and expr.at >= 0 else None
    if type(expr) is not Call or len(expr.arguments) != 2 or not _is_division(expr.function):
        return None
    top, bottom = expr.arguments
    if type(top) is Const and type(bottom) is Const and literal_of(top) and literal_of(bottom) and bottom.value:
        return Const(top.value / bottom.value, top.at)
    return None


def _is_division(function: Expr) -> bool:
    if type(function) is Const:
        return type(function.value) is Primitive and function.value.name == "/"
    return type(function) is Var and function.name == "/"


def overridden(program: Expr, overrides: Mapping[int, float | Real], *, exact: bool = False) -> Expr:
    """The program with other values, or nodes, for some literals. With `exact`, values are rationals."""
    if not overrides:
        return program
    # Without recursion, since a chain of `else if` can be as deep as the program is long.
    changed: dict[int, Expr] = {}
    for expr in reversed(list(walk(program))):
        if (literal := literal_of(expr)) is not None:
            if literal.at in overrides:
                changed[id(expr)] = Const(_as_typed(overrides[literal.at], exact), literal.at)
        elif not changed.keys().isdisjoint(map(id, parts := children(expr))):
            changed[id(expr)] = _with_children(expr, [changed.get(id(part), part) for part in parts])
    return changed.get(id(program), program)


def _as_typed(value: float | Real, exact: bool) -> Value:
    if isinstance(value, Real):
        return value
    if value == int(value):
        return int(value)
    return Fraction(repr(float(value))) if exact else float(value)


def _with_children(expr: Expr, parts: Sequence[Expr]) -> Expr:
    match expr:
        case Assign():
            return expr._replace(indices=tuple(parts[:-1]), value=parts[-1])
        case Call():
            return Call(parts[0], tuple(parts[1:]), expr.at)
        case Lambda():
            return expr._replace(body=parts[0])
        case If():
            return If(parts[0], parts[1], parts[2], expr.at)
        case Logic():
            return expr._replace(operands=tuple(parts))
        case Block():
            return expr._replace(statements=tuple(parts))
        case While():
            return expr._replace(condition=parts[0], update=expr.update and parts[1], body=parts[2])
    assert type(expr) is Return
    return Return(parts[0], expr.at)
