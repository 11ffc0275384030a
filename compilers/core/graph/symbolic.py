"""Operations on wide integers that stay nodes, because their tables would be large.

`a < b` for two draws of a million values each has two states and 10^12 cells. The sampler applies the operation itself,
and never needs the table. `tables.tabulate` makes it for those who do.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .reals import COMPARISONS, Formula
from .tables import cells, certain, distinct
from .values import Primitive, Random, Scope, Value, Variable

LARGE = 1 << 22
"""A smaller table takes a few hundredths of a second, and is worth making: it shows which branches can be taken."""

_EQUALITIES = (np.equal, np.not_equal)
_FILLING = (np.add, np.subtract, np.minimum, np.maximum)
"""On two ranges of integers, these give every integer between their least and their greatest result."""


def symbolic(primitive: Primitive, operands: Sequence[Value], scope: Scope) -> Variable | None:
    """A variable without a table for an operation over `scope`; None if its values are not known without one."""
    operation = primitive.real
    if operation not in (*COMPARISONS, *_EQUALITIES, *_FILLING) or list(map(type, operands)) != [Random, Random]:
        return None
    first, second = tables = [operand.table for operand in operands]
    if cells(scope) <= max(first.size, second.size) or not all(
        _suits(table, operation in _FILLING) for table in tables
    ):
        return None
    # These operations are monotone, so the operands' extremes give the result's, in the language's own type.
    assert operation is not None and primitive.vector is not None
    corners = primitive.vector(np.array([[first.min()], [first.max()]]), np.array([[second.min(), second.max()]]))
    if corners is None:
        return None
    low, high = (0, 1) if operation in _EQUALITIES else (int(corners.min()), int(corners.max()))
    values = np.arange(low, high + 1).astype(corners.dtype)
    if low == high:
        return certain(values, scope)
    # Copies, since an operand changes its scope when it is given a node of its own.
    formula = Formula(operation, tuple([Random(operand.scope, operand.table) for operand in operands]))
    return Variable(values, scope, None, definition=formula)


def _suits(table: np.ndarray, must_be_range: bool) -> bool:
    if must_be_range:
        return table.dtype.kind == "i" and len(distinct(table)[0]) == np.ptp(table) + 1
    return table.dtype.kind in "if" and not np.isnan(table).any()
