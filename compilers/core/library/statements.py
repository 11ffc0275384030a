"""Syntax for the statements that languages like C share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..syntax import Block, Call, Expr, Lambda, Var


def sequence(statements: Sequence[Expr]) -> Expr:
    return statements[0] if len(statements) == 1 else Block(tuple(statements))


def evaluated_once(values: Sequence[Expr], use: Callable[..., Expr], at: int) -> Expr:
    """Evaluates `values` in order, and then what `use` makes of variables that hold them.

    An index may draw, for example, and `a[i] += 1` must then read and write the same element.
    """
    held = [Var(f"value {number} at {at}") for number in range(len(values))]
    return Call(Lambda(tuple([each.name for each in held]), use(*held), at), tuple(values), at) if held else use()


def indexed(container: Expr, indices: Sequence[Expr], element: Expr, at: int) -> Expr:
    """`container[i][j]`, where `element` is the language's function for one index."""
    for index in indices:
        container = Call(element, (container, index), at)
    return container


def split_indices(expr: Expr, element: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    """The container and the indices of what `indexed` makes."""
    indices: tuple[Expr, ...] = ()
    while type(expr) is Call and expr.function is element:
        indices = (expr.arguments[1], *indices)
        expr = expr.arguments[0]
    return expr, indices
