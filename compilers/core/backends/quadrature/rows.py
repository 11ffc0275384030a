"""Rows of a continuous program's variables, drawn from the posterior and not from the points of its network."""

from __future__ import annotations

import numpy as np

from bnkit.model import Node
from bnkit.queries.lowering import lower
from bnkit.queries.syntax import Query

from ...graph.values import Real
from ..exact import ExactSolution
from ..trace_queries import TraceQuery
from .sampling import Drawer


def draw_columns(solution: ExactSolution, query: Query, count: int, seed: int) -> list[tuple[Node, np.ndarray]]:
    """For each of the query's targets, floats if it is continuous, else indices among its node's states."""
    lowered = TraceQuery(solution.trace, query, readings=True)
    targets = list({node.name: (node, value) for node, value in lowered.columns(lower(query))}.values())
    drawer = Drawer([*solution.events, *lowered.conditions], tuple([value for _, value in targets]))
    rows = drawer(count, np.random.default_rng(seed % (1 << 128)))
    columns = np.array(rows, dtype=float).reshape(count, len(targets)).T
    return [
        (node, column if isinstance(value, Real) else column.astype(np.intp))
        for (node, value), column in zip(targets, columns, strict=True)
    ]
