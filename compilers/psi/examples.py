"""Values that an expression over draws can take, for checking that it is constant."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..core.graph.ancestry import inputs_of, nodes_in, walk
from ..core.graph.reals import Formula
from ..core.graph.tables import as_floats
from ..core.graph.values import Node, Random, Real, Value, Variable, settle

_STRIDES = np.sqrt(np.arange(64) + math.e) * 1000
"""Irrational, so that the fractions of their multiples scatter evenly without a random generator."""


def examples(numbers: Sequence[Value]) -> list[np.ndarray]:
    """What some numbers come to when all that they read is scattered over its range, with no regard to chance."""
    found: dict[Node, np.ndarray] = {}

    def of(value: Value) -> np.ndarray:
        if type(value := settle(value)) is not Random:
            return found[value] if isinstance(value, Real) else np.full(len(_STRIDES), float(value))
        return as_floats(value.table)[tuple([found[variable] for variable in value.scope])] + 0 * _STRIDES

    def inputs(node: Node) -> Sequence[Node]:
        return inputs_of(node) if isinstance(node, Formula) else ()

    def compute(node: Node) -> np.ndarray:
        if isinstance(node, Formula):
            return node.operation(*map(of, node.operands))
        shares = (_STRIDES * (len(found) + math.pi)) % 1
        if isinstance(node, Variable):
            return (shares * node.size).astype(int)
        low, high = np.clip(node.bounds, -9, 9)
        return low + (high - low) * shares

    with np.errstate(all="ignore"):
        walk(nodes_in(numbers), inputs, compute, found)
    return list(map(of, numbers))
