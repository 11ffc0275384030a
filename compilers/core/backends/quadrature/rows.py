"""Rows of a continuous program's variables, drawn from the posterior and not from the points of its network."""

from __future__ import annotations

import math
import warnings

import numpy as np

from bnkit.errors import BnkitWarning, LimitError, UnsupportedError
from bnkit.model import Node
from bnkit.queries.lowering import lower
from bnkit.queries.syntax import Query

from ...driver.deepening import deepen
from ...driver.method import as_question
from ...evaluation.jobs import Job
from ...graph.values import Real
from ..questions import TraceQuery
from .sampling import Drawer
from .solution import Solution


def draw_columns(job: Job, query: Query, count: int, seed: int) -> list[tuple[Node, np.ndarray]]:
    """For each of the query's targets, floats if it is continuous, else indices among its node's states."""
    evidence_alone = query.evidence_alone()
    try:
        weighing = as_question(lambda own: own.answer(evidence_alone), evidence_alone)._replace(averaged=None)
        solution, _ = deepen(job, Solution(job.trace(), job.budget), weighing)
        lowered = TraceQuery(solution.trace, query, readings=True)
        targets = list({node.name: (node, value) for node, value in lowered.columns(lower(query))}.values())
        drawer = Drawer([*solution.events, *lowered.conditions], tuple([value for _, value in targets]))
        rows = drawer(count, np.random.default_rng(seed % (1 << 128)))
    except (LimitError, UnsupportedError) as error:
        message = f"no exact draws can be made: {error.message}; a query can still be estimated"
        raise type(error)(message, error.position) from None
    if solution.stopped.fault > -math.inf:
        warnings.warn("some runs end in an error; these rows are from the others", BnkitWarning, stacklevel=2)
    columns = np.array(rows, dtype=float).reshape(count, len(targets)).T
    return [
        (node, column if isinstance(value, Real) else column.astype(np.intp))
        for (node, value), column in zip(targets, columns, strict=True)
    ]
