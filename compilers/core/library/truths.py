"""Syntax for languages in which truths are the numbers 0 and 1."""

from __future__ import annotations

from ..syntax import Call, Const, Expr
from .operators import AS_INTEGER, NOT

_AS_INTEGER, _NOT = Const(AS_INTEGER), Const(NOT)


def truth_as_number(truth: Expr, at: int) -> Expr:
    return Call(_AS_INTEGER, (truth,), at)


def as_condition(expr: Expr) -> Expr:
    """A condition need not make the round trip through a number."""
    return expr.arguments[0] if type(expr) is Call and expr.function is _AS_INTEGER else expr


def negated(operand: Expr, truth_of: Expr, at: int) -> Expr:
    """`!operand`, where `truth_of` is the language's function from a number to a truth."""
    truth = as_condition(operand)
    return truth_as_number(Call(_NOT, (Call(truth_of, (operand,), at) if truth is operand else truth,), at), at)
